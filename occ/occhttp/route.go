package occhttp

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/internal/openapi"
	"github.com/occkit/occkit/occ/internal/projection"
)

// An endpoint answers a request, or returns the error to answer it with.
type endpoint func(http.ResponseWriter, *http.Request) error

// An operation is an endpoint, with its description for an OpenAPI document.
type operation struct {
	serve    endpoint
	describe func(describer) *openapi.Operation
}

// A route has the operations of one path, by method.
type route map[string]operation

// A mount is what the routes of one offer, action or resource have in common.
type mount struct {
	middleware  *Middleware
	path        string // such as "/orders"; empty for a resource, whose route is the service's
	key         []keyWildcard
	checkTenant func(context.Context) error
}

// A keyWildcard is the part of a pattern that holds one column of a row's key.
type keyWildcard struct {
	name     string
	column   projection.Field
	isListed bool
}

// A routeHandler serves a route, and lets an [OpenAPI] see what that is.
type routeHandler struct {
	http.Handler
	route route
	mount mount
}

// handler returns the handler of a route, inside the middleware.
func (m mount) handler(operations route) http.Handler {
	return m.handlerWithKey(operations, m.middleware.idempotencyKey)
}

// handlerWithKey is handler, with the function that finds a request's idempotency key.
func (m mount) handlerWithKey(operations route, keyOf func(*http.Request) (string, error)) http.Handler {
	return &routeHandler{Handler: m.middleware.wrap(dispatcher(operations, m.checkTenant), keyOf), route: operations, mount: m}
}

// dispatcher passes a request to the endpoint for its method. It adds HEAD and OPTIONS. No endpoint
// runs unless checkTenant accepts the request's context.
func dispatcher(operations route, checkTenant func(context.Context) error) http.Handler {
	endpoints := map[string]endpoint{http.MethodOptions: noContent}
	for method, op := range operations {
		endpoints[method] = op.serve
	}
	if get := endpoints[http.MethodGet]; get != nil {
		endpoints[http.MethodHead] = get
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(endpoints)), ", ")

	dispatch := func(w http.ResponseWriter, r *http.Request) error {
		serve := endpoints[r.Method]
		if serve == nil || r.Method == http.MethodOptions {
			w.Header().Set("Allow", allowed)
		}
		if serve == nil {
			return newProblem(codeMethodNotAllowed, "The resource takes "+allowed+".")
		}
		if err := checkTenant(r.Context()); err != nil {
			return err
		}
		return serve(w, r)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", privateRevalidate)
		if endpoints[http.MethodPatch] != nil {
			w.Header().Set("Accept-Patch", mergePatchType)
		}
		if err := dispatch(w, r); err != nil {
			WriteError(w, r, err)
		}
	})
}

func noContent(w http.ResponseWriter, _ *http.Request) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}
