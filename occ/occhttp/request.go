package occhttp

import (
	"cmp"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
)

// readObject reads a body that is a JSON object, of a media type or of plain JSON's. A
// POST may have no body, but from a browser it still needs the type: any site's form
// could send it without, along with the user's cookies.
func (m *Middleware) readObject(w http.ResponseWriter, r *http.Request, media string) (projection.Members, error) {
	body, err := m.readBody(w, r)
	if err != nil {
		return nil, err
	}
	empty := len(body) == 0 && r.Method == http.MethodPost
	sent, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	needsType := !empty || r.Header["Origin"] != nil
	if needsType && sent != media && sent != jsonType {
		return nil, newProblem(http.StatusUnsupportedMediaType, "unsupported_media_type", "Send the body with Content-Type: "+media+".")
	}
	if empty {
		return projection.Members{}, nil
	}
	members, err := projection.Object(body)
	if err != nil {
		return nil, newProblem(http.StatusBadRequest, "bad_body", "The body cannot be read: "+err.Error()+".")
	}
	return members, nil
}

// pathOf returns the path that the client asked for, less its last few segments.
func pathOf(r *http.Request, less int) string {
	path := r.URL.EscapedPath()
	// http.StripPrefix cuts the URL, and leaves RequestURI whole.
	if u, err := url.ParseRequestURI(r.RequestURI); err == nil {
		path = u.EscapedPath()
	}
	segments := strings.Split(strings.TrimLeft(path, "/"), "/")
	return "/" + strings.Join(segments[:max(0, len(segments)-less)], "/")
}

// A query is what is left of a URL's query. Its methods each take a parameter out, and
// the first error is kept.
type query struct {
	url.Values
	known []string
	err   error
}

func queryOf(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = projection.Refuse("the URL's query cannot be read: percent-encode its values")
	}
	return &query{Values: values, err: err}
}

func (q *query) text(name string) string {
	q.known = append(q.known, name)
	if len(q.Values[name]) > 1 {
		q.err = cmp.Or(q.err, projection.Refuse("%q may be given only once", name))
	}
	defer q.Del(name)
	return q.Get(name)
}

func (q *query) integer(name string) int64 {
	n, err := strconv.ParseInt(q.text(name), 10, 64)
	if err != nil {
		q.err = cmp.Or(q.err, projection.Refuse("%q must be an integer", name))
	}
	return n
}

func (q *query) page() offer.Page {
	if !q.Has("limit") {
		q.Set("limit", strconv.Itoa(offer.DefaultPage))
	}
	return offer.Page{Cursor: q.text("cursor"), Limit: q.integer("limit")}
}

// patience reads "wait", in seconds.
func (q *query) patience(check func(string, float64) (time.Duration, error), otherwise time.Duration) time.Duration {
	text := q.text("wait")
	if text == "" {
		return otherwise
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil {
		seconds = -1
	}
	patience, err := check("wait", seconds)
	q.err = cmp.Or(q.err, err)
	return patience
}

// end refuses a parameter that nobody took, since it may be a slip for one that matters.
func (q *query) end() error {
	if names := slices.Sorted(maps.Keys(q.Values)); q.err == nil && len(names) > 0 {
		return projection.Refuse("there is no parameter %.64q in this URL's query: those are %q", names[0], q.known)
	}
	return q.err
}
