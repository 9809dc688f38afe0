package occhttp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
	"github.com/occkit/occkit/occ/occoffer"
)

var wildcardSyntax = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// Mount serves an offer on an [http.ServeMux], under a path such as "/orders", wrapped
// in m. It has those of these routes that the offer allows:
//
//	GET    /orders                      find
//	POST   /orders                      create
//	GET    /orders/{key}                read, or wait for a later version
//	PATCH  /orders/{key}                change, under If-Match
//	DELETE /orders/{key}                delete, under If-Match
//	POST   /orders/{key}/{action}       run an action
//	GET    /orders/{key}/history        list the writes
//	GET    /orders/{key}/reviews/{id}   wait for a person's answer
//	POST   /orders/claim                and /orders/renew, /orders/release
//
// A key of several columns has a segment for each. Like [http.ServeMux.Handle], Mount
// panics if a route conflicts with one that mux has.
func Mount[Row, Key, DBTX any](
	m *Middleware, mux interface{ Handle(string, http.Handler) }, path string, o *occoffer.Offer[Row, Key, DBTX],
) error {
	if m == nil || mux == nil || !strings.HasPrefix(path, "/") || strings.HasSuffix(path, "/") {
		return errors.New(`occhttp: Mount needs a Middleware, a mux, and a path such as "/orders", with no slash at its end`)
	}
	desk, err := offer.Open[Row, Key, DBTX](o)
	if err != nil {
		return fmt.Errorf("occhttp: %w", err)
	}
	s := &resource[Row, Key, DBTX]{middleware: m, desk: desk, columns: o.Table.Columns(), mounted: true}
	row := path
	for i, f := range desk.Key {
		name := f.Name
		if !wildcardSyntax.MatchString(name) || strings.Contains(path, "{"+name+"}") {
			name = fmt.Sprint("occ_key", i+1)
		}
		s.wildcards, row = append(s.wildcards, name), row+"/{"+name+"}"
	}

	collection := methods{}
	routes := map[string]methods{
		row:                           s.rowMethods(),
		row + "/history":              {http.MethodGet: s.keyed(1, s.history)},
		row + "/reviews/{occ_review}": {http.MethodGet: s.review},
	}
	for _, op := range desk.Operations {
		switch op.Kind {
		case offer.Find:
			collection[http.MethodGet], routes[path] = s.find, collection
		case offer.Create:
			collection[http.MethodPost], routes[path] = s.create(op), collection
		case offer.Action:
			routes[row+"/"+op.Name] = methods{http.MethodPost: s.act(op)}
		case offer.Claim:
			// With their method, so that a row can still have the key "claim".
			for name, serve := range map[string]endpoint{"claim": s.claim(op), "renew": s.renew, "release": s.release} {
				routes["POST "+path+"/"+name] = methods{http.MethodPost: serve}
			}
		}
	}
	for pattern, route := range routes {
		mux.Handle(pattern, s.handler(route))
	}
	return nil
}

// An endpoint answers a request, or returns the error to answer it with.
type endpoint func(http.ResponseWriter, *http.Request) error

// methods are the endpoints of one path.
type methods map[string]endpoint

func (s *resource[Row, Key, DBTX]) handler(route methods) http.Handler {
	if get := route[http.MethodGet]; get != nil {
		route[http.MethodHead] = get
	}
	route[http.MethodOptions] = func(w http.ResponseWriter, _ *http.Request) error {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	allow := strings.Join(slices.Sorted(maps.Keys(route)), ", ")
	return s.middleware.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", revalidate)
		if route[http.MethodPatch] != nil {
			w.Header().Set("Accept-Patch", mergePatch)
		}
		serve := route[r.Method]
		if serve == nil || r.Method == http.MethodOptions {
			w.Header().Set("Allow", allow)
		}
		err := s.desk.CheckTenant(r.Context())
		if serve == nil {
			err = newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "The resource takes "+allow+".")
		}
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			WriteError(w, r, err)
		}
	}))
}

func (s *resource[Row, Key, DBTX]) find(w http.ResponseWriter, r *http.Request) error {
	q, finds := queryOf(r), s.desk.Of(offer.Find)
	name, page := q.text("find"), q.page()
	if q.err != nil {
		return q.err
	}
	var names []string
	for _, op := range finds {
		names = append(names, op.Name)
		if name != "" && name != op.Name {
			continue
		}
		given, err := op.Params.FromQuery(q.Values)
		if err != nil {
			return err
		}
		list, err := s.desk.Find(r.Context(), op, given, page)
		if err != nil {
			return err
		}
		return writeJSON(w, list)
	}
	return projection.Refuse(`"find" must be one of %q`, names)
}

func (s *resource[Row, Key, DBTX]) create(op *offer.Operation[Row, Key, DBTX]) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		given, err := s.middleware.readObject(w, r, jsonType)
		if err != nil {
			return err
		}
		res, err := s.desk.Create(r.Context(), op, given, "")
		if err != nil {
			return err
		}
		return s.written(w, r, http.StatusCreated, res)
	}
}

// location returns the path of a row that a request to its collection has made.
func (s *resource[Row, Key, DBTX]) location(r *http.Request, row *Row) (string, error) {
	path := pathOf(r, 0)
	parts, err := s.desk.KeyOf(row)
	for _, part := range parts {
		segment := string(part)
		_ = json.Unmarshal(part, &segment) // a number stays as it is
		if segment = url.PathEscape(segment); segment == "." || segment == ".." {
			segment = strings.ReplaceAll(segment, ".", "%2E")
		}
		path += "/" + segment
	}
	return path, err
}

func (s *resource[Row, Key, DBTX]) history(w http.ResponseWriter, r *http.Request, key Key) error {
	q := queryOf(r)
	page := q.page()
	if err := q.end(); err != nil {
		return err
	}
	history, err := s.desk.History(r.Context(), key, page)
	if err != nil {
		return err
	}
	return writeJSON(w, history)
}

// review does not read the row, which the approval may have deleted.
func (s *resource[Row, Key, DBTX]) review(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	patience := q.patience(s.desk.Patience, s.desk.MaxWait)
	if err := q.end(); err != nil {
		return err
	}
	review, err := s.desk.Review(r.Context(), r.PathValue("occ_review"), patience)
	if err != nil {
		return err
	}
	return writeJSON(w, review)
}
