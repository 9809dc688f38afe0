// Package occhttp brings optimistic locking to HTTP, where a client reads in one request and
// writes in another, and repeats a request whose answer it missed. A row's version becomes its
// ETag, a write needs If-Match, and an Idempotency-Key makes a repeat harmless. Its handlers are
// those of net/http, so any router will do.
//
// A [Middleware] says who the caller is, and answers a repeated Idempotency-Key with
// the first response. [Mount] serves an [occoffer.Offer]: a table's rows, to find, create,
// change, claim and wait for. [MountAction] serves an action of many rows, and
// [NewResource] serves GET and PATCH alone. Handlers of your own get the same rows from
// [WriteRow], the same preconditions from [Update] and [Delete], and the same errors from
// [WriteError]. An [OpenAPI] describes what is mounted.
package occhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/occauth"
)

// Config holds the settings of a [Middleware]. It needs Authenticate or Caller.
type Config struct {
	// Authenticate says who sent a request, with their tenant and roles. The same function serves
	// MCP and the review page. An error or an empty ID is answered with 401.
	Authenticate occauth.Func

	// Caller, Tenant and Roles are for a service that needs more of a request than its header.
	// Caller says who sent it. An error or an empty ID is answered with 401.
	// The actor makes the request's writes, and owns its idempotency key.
	Caller func(*http.Request) (occ.Actor, error)
	// Tenant says whose data a request is about, for [occ.WithTenant]. Take it from the
	// credentials that Caller has checked. An error or an empty name is answered with 401.
	Tenant func(*http.Request) (string, error)
	// Roles says what the caller may do, for [occ.WithRoles].
	Roles func(*http.Request) []string

	// RequireKey answers a POST or PATCH that has no Idempotency-Key with 400.
	RequireKey bool
	// ReplayHeaders names response headers to store and replay, beside those that
	// describe the content, such as Content-Type, ETag and Location.
	ReplayHeaders []string

	// MaxBody is the most bytes in the body of a request that has an
	// Idempotency-Key, or that goes to a table's route. The default is 1 MiB.
	MaxBody int64
	// MaxStored is the most bytes in a response body that is kept for replay. The
	// default is 1 MiB, and the most is 8 MiB.
	MaxStored int64

	// Logger gets the errors behind 5xx answers. The default is [slog.Default].
	Logger *slog.Logger
}

const (
	defaultMaxBody   = 1 << 20
	defaultMaxStored = 1 << 20
	// maxStoredLimit is the highest that Config.MaxStored may be set: half of the 16 MiB that
	// MariaDB allows a statement by default.
	maxStoredLimit = 8 << 20
)

// A Middleware identifies callers, and makes their requests safe to repeat.
type Middleware struct {
	db              *occ.DB
	config          Config
	replayedHeaders []string // in their canonical form
}

// New returns a middleware that keeps its keys and responses in db.
func New(db *occ.DB, config Config) (*Middleware, error) {
	identifiesInParts := config.Caller != nil || config.Tenant != nil || config.Roles != nil
	switch {
	case db == nil:
		return nil, errors.New("occhttp: New needs a DB")
	case config.Authenticate != nil && identifiesInParts:
		return nil, errors.New("occhttp: Config.Authenticate takes the place of Caller, Tenant and Roles: leave those out")
	case config.Authenticate == nil && config.Caller == nil:
		return nil, errors.New("occhttp: set Config.Caller or Config.Authenticate, to say who sent a request: there is no anonymous default")
	case config.MaxBody < 0:
		return nil, errors.New("occhttp: Config.MaxBody must not be negative")
	case config.MaxStored < 0 || config.MaxStored > maxStoredLimit:
		return nil, fmt.Errorf("occhttp: Config.MaxStored must be from 0 to %d, to fit a statement on every engine", maxStoredLimit)
	}
	config.MaxBody = cmp.Or(config.MaxBody, defaultMaxBody)
	config.MaxStored = cmp.Or(config.MaxStored, defaultMaxStored)
	m := &Middleware{db: db, config: config}
	for _, name := range slices.Concat(contentHeaders, config.ReplayHeaders) {
		m.replayedHeaders = append(m.replayedHeaders, http.CanonicalHeaderKey(name))
	}
	if slices.Contains(m.replayedHeaders, "Set-Cookie") {
		return nil, errors.New("occhttp: a cookie is never replayed: take Set-Cookie out of Config.ReplayHeaders")
	}
	return m, nil
}

// A requestState is what the middleware leaves on a request's context for the handlers inside it.
// A request can pass through several middlewares, as when a resource is inside a wrapped router.
type requestState struct {
	logger *slog.Logger
	// idempotencyKey is the request's, or empty. Only the outermost middleware holds it.
	idempotencyKey string
	// skipStore is shared by all the middlewares. A handler sets it to keep its response from
	// being stored under the key.
	skipStore *bool
}

type requestStateKey struct{}

// stateOf returns the zero state for a request that has passed through no middleware.
func stateOf(r *http.Request) requestState {
	state, _ := r.Context().Value(requestStateKey{}).(requestState)
	return state
}

// Handler wraps next, which finds the caller in [occ.ActorFrom] and [occ.TenantFrom].
// If the request has the header Occ-Lease, that lease fences the writes that next makes.
//
// A request with an Idempotency-Key runs inside [occ.DB.Once], unless its method is
// a safe one such as GET. A repeat gets the first response, with the header
// Idempotent-Replayed. It gets 409 while the first still runs, and 422 if it is not
// the same request.
//
// An answer that may change (401, 403, 408, 409, 425, 429, 5xx) is not stored, so
// a repeat runs next again, as it does after a panic or a crash. The occ writes that
// next makes with the request's context are still applied once; if it makes several,
// it names each with [occ.Step]. Anything else that it does may be done twice.
func (m *Middleware) Handler(next http.Handler) http.Handler { return m.wrap(next, m.idempotencyKey) }

// wrap is [Middleware.Handler], with the function that finds a request's idempotency key.
func (m *Middleware) wrap(next http.Handler, keyOf func(*http.Request) (string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, err := m.identify(r)
		if err != nil {
			if w.Header().Get("WWW-Authenticate") == "" {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			WriteError(w, r, err)
			return
		}
		key, err := keyOf(r)
		if err != nil {
			WriteError(w, r, err)
			return
		}
		ctx, err = withLease(ctx, r)
		if err != nil {
			WriteError(w, r, err)
			return
		}

		outer := stateOf(r)
		state := requestState{
			logger:         m.config.Logger,
			idempotencyKey: cmp.Or(outer.idempotencyKey, key),
			skipStore:      cmp.Or(outer.skipStore, new(bool)),
		}
		r = r.WithContext(context.WithValue(ctx, requestStateKey{}, state))

		// If an outer middleware holds the key, this one would find it in flight.
		if key == "" || outer.idempotencyKey != "" {
			next.ServeHTTP(w, r)
			return
		}
		m.serveOnce(w, r, key, next)
	})
}

// identify returns a request's context, with its actor, tenant and roles.
func (m *Middleware) identify(r *http.Request) (context.Context, error) {
	if m.config.Authenticate != nil {
		caller, err := m.config.Authenticate(r.Context(), r.Header)
		return offer.WithCaller(r.Context(), caller, err)
	}
	credentials := offer.Credentials{Caller: func() (occ.Actor, error) { return m.config.Caller(r) }}
	if m.config.Tenant != nil {
		credentials.Tenant = func() (string, error) { return m.config.Tenant(r) }
	}
	if m.config.Roles != nil {
		credentials.Roles = func() []string { return m.config.Roles(r) }
	}
	return credentials.Authenticate(r.Context())
}

// idempotencyKey returns a request's key, or "" if it has none or its method changes nothing.
func (m *Middleware) idempotencyKey(r *http.Request) (string, error) {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return "", nil
	}
	if lines := r.Header.Values(idempotencyKeyHeader); len(lines) > 0 {
		return parseKey(lines)
	}
	if m.config.RequireKey && isUnsafeToRepeat(r.Method) {
		return "", errKeyRequired
	}
	return "", nil
}
