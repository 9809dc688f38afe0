package occhttp

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/occoffer"
)

// MountAction serves an action of many rows on an [http.ServeMux], under a path of its own such as
// "/refund", wrapped in m:
//
//	POST /refund               run it
//	POST /refund/preview       see what it would write, without writing
//	GET  /refund/reviews/{id}  wait for a person's answer
//
// The body is the action's input, whose fields are named as for [occoffer.AddCreate].
//
// Give it the offer of each table that callers may see; there must be at least one. The action does
// not find a row that one of them hides, and an answer has only their rows and their listed columns.
// A table with no offer is never shown, but none of its rows is hidden from the action either.
func MountAction[Input any](
	m *Middleware, mux interface{ Handle(string, http.Handler) }, path string, action *occ.Action[Input], offers ...occoffer.AnyOffer,
) error {
	if m == nil || mux == nil || !isMountPath(path) {
		return errors.New(`occhttp: MountAction needs a Middleware, a mux, and a path such as "/refund", with no slash at its end`)
	}
	offered, err := offer.NewAction(action, offers)
	if err != nil {
		return fmt.Errorf("occhttp: %w", err)
	}
	endpoints := actionEndpoints{middleware: m, action: offered}
	run := route{http.MethodPost: {withReviewURL(0, endpoints.run), endpoints.describeRun}}
	preview := route{http.MethodPost: {endpoints.preview, endpoints.describePreview}}

	mounted := mount{middleware: m, path: path, checkTenant: offered.CheckTenant}
	mux.Handle(path, mounted.handler(run))
	mux.Handle(path+"/preview", mounted.handlerWithKey(preview, noIdempotencyKey))
	mux.Handle(path+reviewPath, mounted.handler(reviewRoute(offered.Reviews())))
	return nil
}

// noIdempotencyKey is for a POST that writes nothing. It needs no key, and must not use up one that
// a client sends with it and then with the write.
func noIdempotencyKey(*http.Request) (string, error) { return "", nil }

type actionEndpoints struct {
	middleware *Middleware
	action     *offer.Action
}

// errNoOneVersion refuses a precondition that would otherwise be ignored, whose sender relies on it.
var errNoOneVersion = newProblem(codeBadHeader,
	"This action works on several rows, so If-Match and If-None-Match do not apply. Send it without them.")

func (e actionEndpoints) run(w http.ResponseWriter, r *http.Request) error {
	if r.Header["If-Match"] != nil || r.Header["If-None-Match"] != nil {
		return errNoOneVersion
	}
	// A query such as ?preview=true must not pass unnoticed, and run the action for real.
	if err := parseQuery(r).finish(); err != nil {
		return err
	}
	input, err := e.middleware.readObject(w, r, jsonType)
	if err != nil {
		return err
	}
	result, err := e.action.Run(r.Context(), input, "")
	if err != nil {
		return err
	}
	markReplay(w, result.Replayed)
	markEdited(w, result.Edited)
	return writeJSON(w, result)
}

func (e actionEndpoints) preview(w http.ResponseWriter, r *http.Request) error {
	doNotStore(w, r) // an outer middleware may hold a key all the same
	input, err := e.middleware.readObject(w, r, jsonType)
	if err != nil {
		return err
	}
	preview, err := e.action.Preview(r.Context(), input)
	if err != nil {
		return err
	}
	return writeJSON(w, preview)
}
