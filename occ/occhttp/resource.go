package occhttp

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/view"
)

// ResourceConfig lists the columns that a resource has. No other is ever shown or named.
type ResourceConfig struct {
	// Read names the columns that callers see. It is required.
	Read []string
	// Write names those of them that PATCH may change. With none, the resource is read-only.
	Write []string
}

const mergePatch = "application/merge-patch+json"

// NewResource returns a handler for the rows of a table, wrapped in m. GET gives a
// row's listed columns as JSON, with its version in the ETag. PATCH takes a JSON Merge
// Patch (RFC 7396) and needs If-Match. Every caller that m accepts can read every
// row; the table's rules say who may write it.
//
// The route needs a wildcard for each column of the key, with the column's name, as
// in "/orders/{id}". It is read with [http.Request.PathValue].
func NewResource[Row, Key, DBTX any](m *Middleware, table *occ.Table[Row, Key, DBTX], config ResourceConfig) (http.Handler, error) {
	if m == nil || table == nil {
		return nil, errors.New("occhttp: NewResource needs a Middleware and a table")
	}
	v, err := view.New[Row, Key](table.Columns(), config.Read, config.Write)
	if err != nil {
		return nil, fmt.Errorf("occhttp: resource %s: %w", table.Name(), err)
	}
	return m.Handler(&resource[Row, Key, DBTX]{m, table, v}), nil
}

type resource[Row, Key, DBTX any] struct {
	middleware *Middleware
	table      *occ.Table[Row, Key, DBTX]
	view       *view.View[Row, Key]
}

func (s *resource[Row, Key, DBTX]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	allow, writable := "GET, HEAD, OPTIONS", len(s.view.Write) > 0
	if writable {
		allow += ", PATCH"
		w.Header().Set("Accept-Patch", mergePatch)
	}
	// What a caller sees is its own, and is current only if the ETag says so.
	w.Header().Set("Cache-Control", "private, no-cache")

	var err error
	switch {
	case r.Method == http.MethodGet, r.Method == http.MethodHead:
		err = s.get(w, r)
	case r.Method == http.MethodPatch && writable:
		err = s.patch(w, r)
	case r.Method == http.MethodOptions:
		w.Header().Set("Allow", allow)
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Allow", allow)
		err = newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "The resource takes "+allow+".")
	}
	if err != nil {
		WriteError(w, r, err)
	}
}

func (s *resource[Row, Key, DBTX]) key(r *http.Request) (key Key, err error) {
	segments := view.Names(s.view.Key)
	for i, name := range segments {
		if segments[i] = r.PathValue(name); segments[i] == "" {
			return key, fmt.Errorf("occhttp: the route of resource %s gives no path value %q: add the wildcard {%[2]s}", s.table.Name(), name)
		}
	}
	if key, err = s.view.KeyFromText(segments); err != nil {
		return key, newProblem(http.StatusNotFound, "not_found", "There is no such resource: "+err.Error()+".")
	}
	return key, nil
}

func (s *resource[Row, Key, DBTX]) get(w http.ResponseWriter, r *http.Request) error {
	key, err := s.key(r)
	if err != nil {
		return err
	}
	row, err := s.table.Get(r.Context(), key)
	if err != nil || NotModified(w, r, view.Version(s.table.Columns(), &row)) {
		return err
	}
	return s.show(w, &row)
}

func (s *resource[Row, Key, DBTX]) patch(w http.ResponseWriter, r *http.Request) error {
	key, err := s.key(r)
	if err != nil {
		return err
	}
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != mergePatch && media != "application/json" {
		return newProblem(http.StatusUnsupportedMediaType, "unsupported_media_type", "Send the patch with Content-Type: "+mergePatch+".")
	}
	body, err := s.middleware.readBody(w, r)
	if err != nil {
		return err
	}
	patch, err := view.Object(body)
	if err != nil {
		return newProblem(http.StatusBadRequest, "bad_body", "The body is no merge patch: "+err.Error()+".")
	}
	if err := s.view.Check(patch); err != nil {
		return err
	}
	res, err := Update(r, s.table, key, func(_ context.Context, row *Row) error { return s.view.Apply(patch, row) })
	if err != nil {
		return err
	}
	if res.Replayed {
		w.Header().Set(replayedHeader, "true")
	}
	if view.Gone(res) {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return s.show(w, &res.Row)
}

// show tags a row with its own version. On a replay that may be later than the write's.
func (s *resource[Row, Key, DBTX]) show(w http.ResponseWriter, row *Row) error {
	body, err := s.view.Show(row)
	if err != nil {
		return fmt.Errorf("occhttp: resource %s: %w", s.table.Name(), err)
	}
	body = append(body, '\n')
	h := w.Header()
	h.Set("ETag", ETag(view.Version(s.table.Columns(), row)))
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(body) // it fails only if the client has left
	return nil
}
