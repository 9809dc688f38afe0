package occhttp

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// An endpoint answers a request, or returns the error to answer it with.
type endpoint func(http.ResponseWriter, *http.Request) error

// A route has the endpoints of one path, by method.
type route map[string]endpoint

// handlerOf returns the handler of a route, to be wrapped in a [Middleware]. It adds HEAD and
// OPTIONS. No endpoint runs unless checkTenant accepts the request's context.
func handlerOf(endpoints route, checkTenant func(context.Context) error) http.Handler {
	if get := endpoints[http.MethodGet]; get != nil {
		endpoints[http.MethodHead] = get
	}
	endpoints[http.MethodOptions] = noContent
	allowed := strings.Join(slices.Sorted(maps.Keys(endpoints)), ", ")

	dispatch := func(w http.ResponseWriter, r *http.Request) error {
		serve := endpoints[r.Method]
		if serve == nil || r.Method == http.MethodOptions {
			w.Header().Set("Allow", allowed)
		}
		if serve == nil {
			return newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "The resource takes "+allowed+".")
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
