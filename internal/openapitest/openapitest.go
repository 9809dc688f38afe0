// Package openapitest holds the responses of a test's HTTP routes to their OpenAPI document.
//
// A test mounts its offers on [Checking] in the place of its mux. Whatever else the test is about,
// it then fails if a response has a status, a header or a body that the document does not describe.
// The document is read from its JSON, as a client would read it.
package openapitest

import (
	"bytes"
	"cmp"
	"net/http"
	"sync"
	"testing"

	"github.com/occkit/occkit/occ/occhttp"
)

// Checking returns a document whose routes are served by mux, and whose responses are checked.
func Checking(t testing.TB, mux interface{ Handle(string, http.Handler) }) *occhttp.OpenAPI {
	checker := &checker{t: t, mux: mux}
	checker.source = occhttp.NewOpenAPI(checker, occhttp.OpenAPIConfig{})
	return checker.source
}

type checker struct {
	t      testing.TB
	mux    interface{ Handle(string, http.Handler) }
	source *occhttp.OpenAPI

	mu     sync.Mutex
	parsed *document // nil until a response comes, and again after a route is added
}

func (c *checker) Handle(pattern string, next http.Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parsed = nil
	c.mux.Handle(pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		res := &response{ResponseWriter: w}
		next.ServeHTTP(res, r)
		if err := c.check(r, res); err != nil {
			c.t.Errorf("%s %s gives %d %.300s, and by the OpenAPI document: %v", r.Method, r.URL, res.status, &res.body, err)
		}
	}))
}

func (c *checker) check(r *http.Request, res *response) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.parsed == nil {
		data, err := c.source.MarshalJSON()
		if err != nil {
			return err
		}
		if c.parsed, err = parse(data); err != nil {
			return err
		}
	}
	return c.parsed.check(r, res)
}

// A response keeps a copy of what is written to it.
type response struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (res *response) WriteHeader(status int) {
	res.status = cmp.Or(res.status, status)
	res.ResponseWriter.WriteHeader(status)
}

func (res *response) Write(data []byte) (int, error) {
	res.status = cmp.Or(res.status, http.StatusOK)
	res.body.Write(data)
	return res.ResponseWriter.Write(data)
}
