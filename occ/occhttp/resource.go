package occhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
	"github.com/occkit/occkit/occ/occoffer"
)

// ResourceConfig lists the columns that a resource has. No other is ever shown or named.
type ResourceConfig struct {
	// Read names the columns that callers see. It is required.
	Read []string
	// Write names those of them that PATCH may change. With none, the resource is read-only.
	Write []string
}

// NewResource returns a handler for the rows of a table, wrapped in m. GET gives a
// row's listed columns as JSON, with an ETag. PATCH takes a JSON Merge Patch (RFC 7396)
// and needs If-Match. Every caller that m accepts can read every row of its tenant; the
// table's rules say who may write it. [Mount] offers more, and can show less.
//
// The route needs a wildcard for each column of the key, with the column's name, as
// in "/orders/{id}". It is read with [http.Request.PathValue].
func NewResource[Row, Key, DBTX any](m *Middleware, table *occ.Table[Row, Key, DBTX], config ResourceConfig) (http.Handler, error) {
	if m == nil {
		return nil, errors.New("occhttp: NewResource needs a Middleware")
	}
	desk, err := offer.Open[Row, Key, DBTX](&occoffer.Offer[Row, Key, DBTX]{Table: table, Read: config.Read, Write: config.Write})
	if err != nil {
		return nil, fmt.Errorf("occhttp: %w", err)
	}
	s := &resource[Row, Key, DBTX]{middleware: m, desk: desk, columns: table.Columns(), wildcards: projection.Names(desk.Key)}
	return s.handler(s.rowMethods()), nil
}

// A resource is a desk over HTTP.
type resource[Row, Key, DBTX any] struct {
	middleware *Middleware
	desk       *offer.Desk[Row, Key, DBTX]
	columns    []occ.Column
	wildcards  []string // one for each column of the key
	mounted    bool     // it has all its routes, and not only a row's
}

func (s *resource[Row, Key, DBTX]) rowMethods() methods {
	m := methods{http.MethodGet: s.keyed(0, s.get)}
	if len(s.desk.Write) > 0 {
		m[http.MethodPatch] = s.keyed(0, s.patch)
	}
	if s.desk.Deletes {
		m[http.MethodDelete] = s.keyed(0, s.delete)
	}
	return m
}

// keyed returns the endpoint of a path that goes on for depth segments after a row's.
func (s *resource[Row, Key, DBTX]) keyed(depth int, serve func(http.ResponseWriter, *http.Request, Key) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		segments := make([]string, len(s.wildcards))
		for i, name := range s.wildcards {
			if segments[i] = r.PathValue(name); segments[i] == "" {
				return fmt.Errorf("occhttp: the route of resource %s gives no path value %q: add the wildcard {%[2]s}", s.desk.Name, name)
			}
		}
		key, err := s.desk.KeyFromText(segments)
		if err != nil {
			return newProblem(http.StatusNotFound, "not_found", "There is no such resource: "+err.Error()+".")
		}
		if err = serve(w, r, key); errors.Is(err, occ.ErrNeedsReview) && s.mounted {
			writeError(w, r, err, pathOf(r, depth)+"/reviews/")
			return nil
		}
		return err
	}
}

func (s *resource[Row, Key, DBTX]) get(w http.ResponseWriter, r *http.Request, key Key) error {
	read := s.desk.Get
	if s.mounted {
		q := queryOf(r)
		if q.Has("after") || q.Has("wait") {
			after, patience := q.integer("after"), q.patience(s.desk.Patience, s.desk.MaxWait)
			if err := q.end(); err != nil {
				return err
			}
			read = func(ctx context.Context, key Key) (offer.State, error) { return s.desk.Wait(ctx, key, after, patience) }
		}
	}
	state, err := read(r.Context(), key)
	if err == nil {
		writeRow(w, r, http.StatusOK, state)
	}
	return err
}

const mergePatch = "application/merge-patch+json"

func (s *resource[Row, Key, DBTX]) patch(w http.ResponseWriter, r *http.Request, key Key) error {
	changes, err := s.middleware.readObject(w, r, mergePatch)
	if err != nil {
		return err
	}
	patch, err := s.desk.MergePatch(changes)
	if err != nil {
		return err
	}
	res, err := conditionally(r, s.columns, s.desk.Update, key, func(_ context.Context, row *Row) error { return s.desk.Apply(patch, row) }, nil)
	if err != nil {
		return err
	}
	return s.written(w, r, http.StatusOK, res)
}

func (s *resource[Row, Key, DBTX]) delete(w http.ResponseWriter, r *http.Request, key Key) error {
	res, err := conditionally(r, s.columns, s.desk.Delete, key, func(context.Context, *Row) error { return nil }, nil)
	if err == nil {
		markReplay(w, res.Replayed)
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// act needs no If-Match, since its decision is made here, on the row as it is.
func (s *resource[Row, Key, DBTX]) act(op *offer.Operation[Row, Key, DBTX]) endpoint {
	return s.keyed(1, func(w http.ResponseWriter, r *http.Request, key Key) error {
		input, err := s.middleware.readObject(w, r, jsonType)
		if err != nil {
			return err
		}
		decide, err := op.Decision(r.Context(), input)
		if err != nil {
			return err
		}
		if r.Header["If-Match"] == nil {
			r = r.Clone(r.Context())
			r.Header.Set("If-Match", "*")
		}
		res, err := conditionally(r, s.columns, s.desk.Update, key, decide, nil)
		if err != nil {
			return err
		}
		return s.written(w, r, http.StatusOK, res)
	})
}

// written tags a row with its own version. On a replay that may be later than the write's.
func (s *resource[Row, Key, DBTX]) written(w http.ResponseWriter, r *http.Request, status int, res occ.Result[Row]) error {
	state, err := s.desk.Written(r.Context(), res)
	if err != nil {
		return err
	}
	markReplay(w, res.Replayed)
	if state.Row == nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if status == http.StatusCreated {
		location, err := s.location(r, &res.Row)
		if err != nil {
			return err
		}
		w.Header().Set("Location", location)
	}
	writeRow(w, r, status, state)
	return nil
}

func markReplay(w http.ResponseWriter, replayed bool) {
	if replayed {
		w.Header().Set(replayedHeader, "true")
	}
}
