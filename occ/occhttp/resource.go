package occhttp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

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
	offered, err := offer.Open[Row, Key, DBTX](&occoffer.Offer[Row, Key, DBTX]{Table: table, Read: config.Read, Write: config.Write})
	if err != nil {
		return nil, fmt.Errorf("occhttp: %w", err)
	}
	res := &resource[Row, Key, DBTX]{middleware: m, table: offered, wildcards: projection.Names(offered.View.Key)}
	operations := route{http.MethodGet: {res.withKey(res.get), res.describeGet}}
	if len(offered.View.Write) > 0 {
		operations[http.MethodPatch] = operation{res.withKey(res.patch), res.describePatch}
	}
	return res.mountAt("").handler(operations), nil
}

// A resource has the endpoints of an offered table.
type resource[Row, Key, DBTX any] struct {
	middleware *Middleware
	table      *offer.Table[Row, Key, DBTX]
	wildcards  []string // the names of the path values, one for each column of the key
}

func (res *resource[Row, Key, DBTX]) mountAt(path string) mount {
	mounted := mount{middleware: res.middleware, path: path, checkTenant: res.table.CheckTenant}
	for i, column := range res.table.View.Key {
		mounted.key = append(mounted.key, keyWildcard{name: res.wildcards[i], column: column, isListed: res.table.View.Lists(column.Name)})
	}
	return mounted
}

// withKey returns an endpoint that reads a row's key from the path, and passes it to serve.
func (res *resource[Row, Key, DBTX]) withKey(serve func(http.ResponseWriter, *http.Request, Key) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		var segments []string
		for _, name := range res.wildcards {
			segment := r.PathValue(name)
			if segment == "" {
				return fmt.Errorf("occhttp: the route of resource %s gives no path value %q: add the wildcard {%[2]s}", res.table.Name, name)
			}
			segments = append(segments, segment)
		}
		key, err := res.table.View.KeyFromText(segments)
		if err != nil {
			return newProblem(offer.CodeNotFound, "There is no such resource: "+err.Error()+".")
		}
		return serve(w, r, key)
	}
}

func (res *resource[Row, Key, DBTX]) get(w http.ResponseWriter, r *http.Request, key Key) error {
	shown, err := res.table.Get(r.Context(), key)
	if err != nil {
		return err
	}
	writeRow(w, r, http.StatusOK, shown)
	return nil
}

// getOrWait is get, unless the URL's query names a version for the row to pass.
func (res *resource[Row, Key, DBTX]) getOrWait(w http.ResponseWriter, r *http.Request, key Key) error {
	q := parseQuery(r)
	if !q.has("after") && !q.has("wait") {
		return res.get(w, r, key)
	}
	version := q.takeInteger("after")
	timeout := q.takeTimeout(res.table.Waits, res.table.Waits.MaxWait)
	if err := q.finish(); err != nil {
		return err
	}
	shown, err := res.table.Wait(r.Context(), key, version, timeout)
	if err != nil {
		return err
	}
	writeRow(w, r, http.StatusOK, shown)
	return nil
}

func (res *resource[Row, Key, DBTX]) history(w http.ResponseWriter, r *http.Request, key Key) error {
	q := parseQuery(r)
	page := q.takePage()
	if err := q.finish(); err != nil {
		return err
	}
	history, err := res.table.History(r.Context(), key, page)
	if err != nil {
		return err
	}
	return writeJSON(w, history)
}

func (res *resource[Row, Key, DBTX]) patch(w http.ResponseWriter, r *http.Request, key Key) error {
	changes, err := res.middleware.readObject(w, r, mergePatchType)
	if err != nil {
		return err
	}
	patch, err := res.table.View.MergePatch(changes)
	if err != nil {
		return err
	}
	result, err := writeIfMatch(r, res.table.Version, res.table.Update, key, res.table.View.Decision(patch), nil)
	if err != nil {
		return err
	}
	return res.writeResult(w, r, http.StatusOK, result)
}

func (res *resource[Row, Key, DBTX]) delete(w http.ResponseWriter, r *http.Request, key Key) error {
	result, err := writeIfMatch(r, res.table.Version, res.table.Delete, key, nil, nil)
	if err != nil {
		return err
	}
	markReplay(w, result.Replayed)
	return noContent(w, r)
}

// action returns the endpoint of an action. If-Match is optional there, since the decision is made
// by the service, on the row as it is.
func (res *resource[Row, Key, DBTX]) action(op *offer.Operation[Row, Key, DBTX]) endpoint {
	return res.withKey(func(w http.ResponseWriter, r *http.Request, key Key) error {
		input, err := res.middleware.readObject(w, r, jsonType)
		if err != nil {
			return err
		}
		write, decide, err := res.table.Action(r.Context(), op, input)
		if err != nil {
			return err
		}
		if r.Header["If-Match"] == nil {
			r = r.Clone(r.Context())
			r.Header.Set("If-Match", "*")
		}
		result, err := writeIfMatch(r, res.table.Version, write, key, decide, nil)
		if err != nil {
			return err
		}
		markEdited(w, op.ShowEdited(result.Edited))
		return res.writeResult(w, r, http.StatusOK, result)
	})
}

// writeResult answers a write with its row, or with 204 if there is none to show. The ETag has the
// row's own version, which on a replay may be later than the one that the write committed.
func (res *resource[Row, Key, DBTX]) writeResult(w http.ResponseWriter, r *http.Request, status int, result occ.Result[Row]) error {
	shown, err := res.table.ShowResult(r.Context(), result)
	if err != nil {
		return err
	}
	markReplay(w, result.Replayed)
	if shown.Row == nil {
		return noContent(w, r)
	}
	if status == http.StatusCreated {
		location, err := res.locationOf(r, &result.Row)
		if err != nil {
			return err
		}
		w.Header().Set("Location", location)
	}
	writeRow(w, r, status, shown)
	return nil
}

func markReplay(w http.ResponseWriter, replayed bool) {
	if replayed {
		w.Header().Set(replayedHeader, "true")
	}
}

const (
	editedHeader   = "Occ-Edited"
	editedByHeader = "Occ-Edited-By"
)

// markEdited says in headers that a reviewer has changed an action's input, since the body is the row
// alone. The values are in the answer about the review, as they may be too large for a header.
func markEdited(w http.ResponseWriter, edited *offer.Edited) {
	if edited == nil {
		return
	}
	w.Header().Set(editedByHeader, url.PathEscape(edited.Reviewer))
	for _, edit := range edited.Edits {
		w.Header().Add(editedHeader, url.PathEscape(edit.Field))
	}
}
