package occhttp_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/openapitest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/occhttp"
)

// An api is a shop behind the middleware, with its orders as a resource.
type api struct {
	*fixture.Shop
	t          *testing.T
	middleware *occhttp.Middleware
	mux        *http.ServeMux
}

func bearer(r *http.Request) (occ.Actor, error) {
	return occ.Actor{ID: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}, nil
}

func newAPI(t *testing.T, server dbtest.Server, config occhttp.Config) *api {
	t.Helper()
	a := &api{Shop: fixture.Open(t, server), t: t, mux: http.NewServeMux()}
	config.Caller = bearer
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	var err error
	a.middleware, err = occhttp.New(a.DB, config)
	fixture.Must(t, err)
	orders, err := occhttp.NewResource(a.middleware, a.Orders, occhttp.ResourceConfig{Read: fixture.Read, Write: fixture.Write})
	fixture.Must(t, err)
	openapitest.Checking(t, a.mux).Handle("/orders/{id}", orders)
	return a
}

func eachAPI(t *testing.T, test func(t *testing.T, a *api)) {
	t.Helper()
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) { test(t, newAPI(t, s, occhttp.Config{})) })
}

// handle serves /do.
func (a *api) handle(h http.HandlerFunc) { a.mux.Handle("/do", a.middleware.Handler(h)) }

// request is from alice, unless a header such as "If-Match: *" says otherwise.
func (a *api) request(method, target, body string, headers ...string) *http.Request {
	r := httptest.NewRequestWithContext(a.t.Context(), method, target, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer alice")
	r.Header.Set("Content-Type", "application/merge-patch+json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return r
}

func (a *api) serve(r *http.Request) answer {
	w := httptest.NewRecorder()
	a.mux.ServeHTTP(w, r)
	return answer{w, a.t}
}

func (a *api) get(headers ...string) answer {
	return a.serve(a.request(http.MethodGet, "/orders/101", "", headers...))
}

func (a *api) patch(body string, headers ...string) answer {
	return a.serve(a.request(http.MethodPatch, "/orders/101", body, headers...))
}

// post sends /do a request with the key "k".
func (a *api) post(headers ...string) answer {
	return a.serve(a.request(http.MethodPost, "/do", "payload", append([]string{"Idempotency-Key: k"}, headers...)...))
}

// add is a write that shows how often it was applied.
func (a *api) add(ctx context.Context, cents int64, options ...occ.Option) error {
	_, err := a.Orders.Update(ctx, 101, func(_ context.Context, o *fixture.Order) error {
		o.Cents += cents
		return nil
	}, options...)
	return err
}

func (a *api) wantOrder(cents, version int64) {
	a.t.Helper()
	if o := a.Order(a.t); o.Cents != cents || o.Version != version {
		a.t.Errorf("the order has %d cents at version %d; want %d at %d", o.Cents, o.Version, cents, version)
	}
}

type answer struct {
	*httptest.ResponseRecorder
	t *testing.T
}

// is checks the status and parts of the body, and that nothing hidden is in it.
func (w answer) is(status int, parts ...string) answer {
	w.t.Helper()
	body := w.Body.String()
	if w.Code != status || strings.Contains(body, "risk") {
		w.t.Fatalf("got %d %.300s; want %d", w.Code, body, status)
	}
	for _, part := range parts {
		if !strings.Contains(body, part) {
			w.t.Errorf("the body %.300s lacks %s", body, part)
		}
	}
	return w
}

func (w answer) has(name, value string) answer {
	w.t.Helper()
	if got := w.Header().Get(name); got != value {
		w.t.Errorf("%s is %q; want %q", name, got, value)
	}
	return w
}

// at checks the version in the ETag.
func (w answer) at(version int64) answer {
	w.t.Helper()
	if tag := w.Header().Get("ETag"); !strings.HasPrefix(tag, fmt.Sprintf(`"%d-`, version)) {
		w.t.Errorf("the ETag is %s; want one of version %d", tag, version)
	}
	return w
}

const replayed = "Idempotent-Replayed"
