package occhttp

import (
	"cmp"
	"errors"
	"io"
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

// readBody reads a request's whole body, up to [Config.MaxBody].
func (m *Middleware) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > m.config.MaxBody {
		return nil, &http.MaxBytesError{Limit: m.config.MaxBody}
	}
	if r.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, m.config.MaxBody))
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	if err != nil && !isTooLarge {
		return nil, errBodyIncomplete
	}
	return body, err
}

// readObject reads a body that is a JSON object, of the given media type or of application/json.
//
// A POST may have no body, which counts as an empty object. From a browser it still needs the
// Content-Type: any site's form could send it without one, along with the user's cookies.
func (m *Middleware) readObject(w http.ResponseWriter, r *http.Request, mediaType string) (projection.Members, error) {
	body, err := m.readBody(w, r)
	if err != nil {
		return nil, err
	}
	isEmptyPost := len(body) == 0 && r.Method == http.MethodPost
	isFromBrowser := r.Header["Origin"] != nil
	needsType := !isEmptyPost || isFromBrowser

	sentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	hasType := sentType == mediaType || sentType == jsonType
	if needsType && !hasType {
		return nil, newProblem(codeUnsupportedMediaType, "Send the body with Content-Type: "+mediaType+".")
	}
	if isEmptyPost {
		return projection.Members{}, nil
	}
	members, err := projection.ParseObject(body)
	if err != nil {
		return nil, newProblem(codeBadBody, "The body cannot be read: "+err.Error()+".")
	}
	return members, nil
}

// requestPath returns the path that the client asked for, less its last trim segments.
func requestPath(r *http.Request, trim int) string {
	path := r.URL.EscapedPath()
	// http.StripPrefix cuts the URL, and leaves RequestURI whole.
	if original, err := url.ParseRequestURI(r.RequestURI); err == nil {
		path = original.EscapedPath()
	}
	segments := strings.Split(strings.TrimLeft(path, "/"), "/")
	kept := max(0, len(segments)-trim)
	return "/" + strings.Join(segments[:kept], "/")
}

// A query reads the parameters of a URL. Each take method removes one. They return no errors: the
// first is kept, for [query.finish] to return.
type query struct {
	remaining url.Values
	known     []string // the names that have been asked for
	err       error
}

func parseQuery(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := &query{remaining: values}
	if err != nil {
		q.fail(projection.Refuse("the URL's query cannot be read: percent-encode its values"))
	}
	return q
}

func (q *query) fail(err error) { q.err = cmp.Or(q.err, err) }

func (q *query) has(name string) bool { return q.remaining.Has(name) }

// takeText returns a parameter, or "" if it is absent.
func (q *query) takeText(name string) string {
	q.known = append(q.known, name)
	if len(q.remaining[name]) > 1 {
		q.fail(projection.Refuse("%q may be given only once", name))
	}
	text := q.remaining.Get(name)
	q.remaining.Del(name)
	return text
}

// takeInteger returns a parameter that is required.
func (q *query) takeInteger(name string) int64 {
	n, err := strconv.ParseInt(q.takeText(name), 10, 64)
	if err != nil {
		q.fail(projection.Refuse("%q must be an integer", name))
	}
	return n
}

// takePage reads "cursor" and "limit".
func (q *query) takePage() offer.Page {
	if !q.has("limit") {
		q.remaining.Set("limit", strconv.Itoa(offer.DefaultPageSize))
	}
	return offer.Page{Cursor: q.takeText("cursor"), Limit: q.takeInteger("limit")}
}

// takeTimeout reads "wait", which is in seconds.
func (q *query) takeTimeout(limits *offer.WaitLimiter, byDefault time.Duration) time.Duration {
	text := q.takeText("wait")
	if text == "" {
		return byDefault
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil {
		seconds = -1 // out of range, so that the error says what is allowed
	}
	timeout, err := limits.Timeout("wait", seconds)
	q.fail(err)
	return timeout
}

// finish returns the first error. It also refuses a parameter that nobody took, since that may
// be a misspelling of one that matters.
func (q *query) finish() error {
	if q.err != nil || len(q.remaining) == 0 {
		return q.err
	}
	unknown := slices.Sorted(maps.Keys(q.remaining))
	return projection.Refuse("there is no parameter %.64q in this URL's query: those are %q", unknown[0], q.known)
}
