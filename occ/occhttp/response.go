package occhttp

import (
	"net/http"
	"strconv"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/occoffer"
)

const (
	jsonType = "application/json"
	// revalidate is for what a caller sees: it is its own, and is current only if the ETag says so.
	revalidate = "private, no-cache"
)

// WriteRow answers a request of your own with a row, as [Mount] would: its listed
// columns and its ETag, 304 or 412 if a GET's preconditions say so, and 404 if the
// caller may not see it.
func WriteRow[Row, Key, DBTX any](w http.ResponseWriter, r *http.Request, o *occoffer.Offer[Row, Key, DBTX], row Row) {
	var state offer.State
	desk, err := offer.Open[Row, Key, DBTX](o)
	if err == nil {
		state, err = desk.Show(r.Context(), &row)
	}
	if err != nil {
		WriteError(w, r, err)
		return
	}
	w.Header().Set("Cache-Control", revalidate)
	writeRow(w, r, http.StatusOK, state)
}

func writeRow(w http.ResponseWriter, r *http.Request, status int, state offer.State) {
	tag := rowTag(*state.Version, state.Row)
	if (r.Method == http.MethodGet || r.Method == http.MethodHead) && notModified(w, r, *state.Version, tag) {
		return
	}
	w.Header().Set("ETag", tag)
	writeBody(w, status, state.Row)
}

func writeJSON(w http.ResponseWriter, v any) error {
	body, err := apijson.Encode(v)
	if err == nil {
		writeBody(w, http.StatusOK, body)
	}
	return err
}

func writeBody(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h.Set("Content-Type", jsonType)
	h.Set("Content-Length", strconv.Itoa(len(body)+1))
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) //nolint:gosec // JSON, under its own type; it fails only if the client has left
}
