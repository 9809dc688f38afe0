package occhttp

import (
	"net/http"
	"strconv"

	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/occoffer"
)

const (
	jsonType       = "application/json"
	problemType    = "application/problem+json"
	mergePatchType = "application/merge-patch+json"

	// privateRevalidate is the Cache-Control of a row. What one caller sees is not for another,
	// and a copy is current only if its ETag still matches.
	privateRevalidate = "private, no-cache"
)

// WriteRow answers a request of your own with a row, as [Mount] would: its listed
// columns and its ETag, 304 or 412 if a GET's preconditions say so, and 404 if the
// caller may not see it.
func WriteRow[Row, Key, DBTX any](w http.ResponseWriter, r *http.Request, o *occoffer.Offer[Row, Key, DBTX], row Row) {
	table, err := offer.Open[Row, Key, DBTX](o)
	if err != nil {
		WriteError(w, r, err)
		return
	}
	shown, err := table.Show(r.Context(), &row)
	if err != nil {
		WriteError(w, r, err)
		return
	}
	w.Header().Set("Cache-Control", privateRevalidate)
	writeRow(w, r, http.StatusOK, shown)
}

func writeRow(w http.ResponseWriter, r *http.Request, status int, shown offer.ShownRow) {
	version := int64(*shown.Version)
	tag := rowTag(version, shown.Row)
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	if isRead && answerByPreconditions(w, r, version, tag) {
		return
	}
	w.Header().Set("ETag", tag)
	writeBody(w, status, shown.Row)
}

func writeJSON(w http.ResponseWriter, value any) error {
	body, err := apijson.Encode(value)
	if err != nil {
		return err
	}
	writeBody(w, http.StatusOK, body)
	return nil
}

func writeBody(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h.Set("Content-Type", jsonType)
	h.Set("Content-Length", strconv.Itoa(len(body)+1))
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) //nolint:gosec // JSON, under its own type; it fails only if the client has left
}
