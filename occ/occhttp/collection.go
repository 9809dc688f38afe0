package occhttp

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

// find lists rows. The URL's query names the find and the page, and the rest of it has the
// find's own parameters.
func (res *resource[Row, Key, DBTX]) find(w http.ResponseWriter, r *http.Request) error {
	q := parseQuery(r)
	name := q.takeText("find")
	page := q.takePage()
	if q.err != nil {
		return q.err
	}
	op, err := res.findNamed(name)
	if err != nil {
		return err
	}
	params, err := op.Params.FromQuery(q.remaining)
	if err != nil {
		return err
	}
	list, err := res.table.Find(r.Context(), op, params, page)
	if err != nil {
		return err
	}
	return writeJSON(w, list)
}

// findNamed returns one of the offer's finds. With an empty name, that is the first.
func (res *resource[Row, Key, DBTX]) findNamed(name string) (*offer.Operation[Row, Key, DBTX], error) {
	var names []string
	for _, op := range res.table.OperationsOf(offer.KindFind) {
		if name == "" || name == op.Name {
			return op, nil
		}
		names = append(names, op.Name)
	}
	return nil, projection.Refuse(`"find" must be one of %q`, names)
}

func (res *resource[Row, Key, DBTX]) create(op *offer.Operation[Row, Key, DBTX]) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		params, err := res.middleware.readObject(w, r, jsonType)
		if err != nil {
			return err
		}
		result, err := res.table.Create(r.Context(), op, params, "")
		if err != nil {
			return err
		}
		return res.writeResult(w, r, http.StatusCreated, result)
	}
}

// locationOf returns the path of a row, for a request to the row's collection.
func (res *resource[Row, Key, DBTX]) locationOf(r *http.Request, row *Row) (string, error) {
	key, err := res.table.View.KeyPartsOf(row)
	if err != nil {
		return "", err
	}
	path := requestPath(r, 0)
	for _, part := range key {
		path += "/" + pathSegment(part)
	}
	return path, nil
}

// pathSegment returns the value of a key's column as it is written in a path.
func pathSegment(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // unquotes a string, and leaves a number as it is
	if text == "." || text == ".." { // a client would resolve these as it does in a file's path
		return strings.ReplaceAll(text, ".", "%2E")
	}
	return url.PathEscape(text)
}
