package occreview

import (
	"errors"
	"net/http"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occauth"
)

// This file has what the tabs Activity and Contention share. They are for the person on call, who can
// read every write, revert it and evict its author. A reviewer as such can do none of that.

// The values of the parameter "tab". The reviews have none.
const (
	activityTab   = "activity"
	contentionTab = "contention"
)

// An onCallFunc says who sent a request, and reports whether they may use the tabs.
type onCallFunc func(*http.Request) (occauth.Caller, bool)

// onCallFunc returns nil if the tabs are off.
func (c Config) onCallFunc() (onCallFunc, error) {
	switch {
	case c.OnCallRole != "" && c.Authenticate == nil:
		return nil, errors.New("occreview: Config.OnCallRole needs Config.Authenticate: with Authorize, set AuthorizeOnCall")
	case c.AuthorizeOnCall != nil && c.Authenticate != nil:
		return nil, errors.New("occreview: Config.AuthorizeOnCall goes with Authorize: with Authenticate, set OnCallRole")
	case c.OnCallRole != "":
		return c.onCallByRole, nil
	case c.AuthorizeOnCall != nil:
		return c.onCallByFunc, nil
	}
	return nil, nil
}

func (c Config) onCallByRole(r *http.Request) (occauth.Caller, bool) {
	caller, err := c.Authenticate(r.Context(), r.Header)
	isKnown := err == nil && caller.Actor.ID != ""
	return caller, isKnown && slices.Contains(caller.Roles, c.OnCallRole)
}

func (c Config) onCallByFunc(r *http.Request) (occauth.Caller, bool) {
	c.Authorize = c.AuthorizeOnCall
	name, tenant, ok := c.reviewerOf(r)
	return occauth.Caller{Actor: occ.Actor{ID: name}, Tenant: tenant}, ok
}

// A navigation says which tabs the bar at the top offers.
type navigation struct {
	Current         string // a value of the parameter "tab"
	Reviews, OnCall bool
}

// navigation offers a person only what they may open.
func (req *request) navigation() navigation {
	nav := navigation{Current: req.query.Get("tab"), Reviews: true}
	if req.onCallOf != nil && !req.isCrossSite {
		_, nav.OnCall = req.onCallOf(req.http)
	}
	if nav.OnCall {
		_, _, nav.Reviews = req.reviewerOf(req.http)
	}
	return nav
}

// serveOnCall answers a request for one of the tabs.
func (req *request) serveOnCall(tab string) {
	isOn := req.onCallOf != nil && (tab == activityTab || tab == contentionTab)
	if !isOn {
		req.showMessage(http.StatusNotFound, "There is no such page", "The service has not turned it on, or the link is damaged.")
		return
	}
	if req.isCrossSite {
		req.forbidOnCall(tab, "This form came from another site", "Nothing was changed.")
		return
	}
	if !req.authorizeOnCall() {
		req.forbidOnCall(tab, "You may not do this", "Sign in as someone who is on call.")
		return
	}

	isPost := req.http.Method == http.MethodPost
	isPlan := tab == activityTab && req.query.Has("plan")
	switch {
	case isPost && isPlan:
		req.postRevert()
	case isPost && tab == contentionTab:
		req.postEvict()
	case req.http.Method != http.MethodGet && req.http.Method != http.MethodHead:
		req.refuseMethod(isPlan || tab == contentionTab)
	case isPlan:
		req.showPlan()
	case tab == activityTab:
		req.showActivity()
	default:
		req.showContention()
	}
}

// authorizeOnCall is authorize for the tabs. The person becomes the actor of the request's context.
func (req *request) authorizeOnCall() bool {
	caller, ok := req.onCallOf(req.http)
	if !ok {
		return false
	}
	ctx := occ.WithActor(req.ctx(), caller.Actor)
	if caller.Tenant != "" {
		ctx = occ.WithTenant(ctx, caller.Tenant)
	}
	if caller.Roles != nil {
		ctx = occ.WithRoles(ctx, caller.Roles...)
	}
	req.http = req.http.WithContext(ctx)
	req.reviewer = caller.Actor.ID
	return true
}

// forbidOnCall is forbid for a tab.
func (req *request) forbidOnCall(tab, title, advice string) {
	if req.http.Method == http.MethodPost {
		req.w.Header().Set("Refresh", "3; url="+link("tab", tab))
	}
	req.showMessage(http.StatusForbidden, title, advice)
}

// showOnCallError is showError for a tab.
func (req *request) showOnCallError(err error) {
	req.logError(err)
	req.showMessage(http.StatusInternalServerError, "This cannot be read just now", "Try again in a moment. The service's log says why.")
}

// A result is what has come of a revert or an eviction. It travels in a flash, so that no link can
// claim that one was made.
type result struct {
	Code resultCode
	// Reverted and Left count the operations of a revert.
	Reverted, Left int
}

type resultCode string

const (
	resultReverted    resultCode = "reverted"
	resultInterrupted resultCode = "interrupted"
	resultNewPlan     resultCode = "new plan"
	resultNoReason    resultCode = "no reason"
	resultEvicted     resultCode = "evicted"
	resultNewHolder   resultCode = "new holder"
	resultAmbiguous   resultCode = "ambiguous"
	resultLocked      resultCode = "locked"
	resultOutOfReach  resultCode = "out of reach"
	resultInDoubt     resultCode = "in doubt"
	resultBadForm     resultCode = "bad form"
	resultFailed      resultCode = "failed"
)

// A resultNotice is a result in words.
type resultNotice struct {
	notice
	Good bool
}

// notice returns nil if no form has led to the page.
func (r result) notice() *resultNotice {
	bad := func(title, advice string) *resultNotice { return &resultNotice{notice: notice{title, advice}} }
	reverted := count(r.Reverted, "operation") + " reverted"
	switch r.Code {
	case resultReverted:
		advice := "Each revert is a write in your name, and can itself be reverted."
		if r.Left > 0 {
			advice = count(r.Left, "operation") + " could not be. The plan below says why."
		}
		return &resultNotice{notice{reverted, advice}, true}
	case resultInterrupted:
		return bad(reverted+", and then it stopped", "The service's log says why. This plan has what is left, and it is safe to go on.")
	case resultNewPlan:
		return bad("The plan changed while you were looking", "Nothing was reverted. This is the new plan: look again before you go on.")
	case resultNoReason:
		return bad("Say why first", "Nothing was reverted. An override needs a reason, of at most 4,096 bytes.")
	case resultEvicted:
		return &resultNotice{notice{"Evicted", "The old holder cannot write what it was deciding. The row's history says that you did this."}, true}
	case resultNewHolder:
		return bad("That holder has gone", "Nobody was evicted. These are the holders now.")
	case resultAmbiguous:
		return bad("This page cannot tell that row from another", "Nobody was evicted. Both were taken at the same moment: evict it from code, by its key.")
	case resultLocked:
		return bad("A transaction has locked the row", "Nobody was evicted. Only the database can end that transaction.")
	case resultOutOfReach:
		return bad("This page cannot reach that row", "Evict it from a service that has its table, signed in for its tenant.")
	case resultInDoubt:
		return bad("The database did not answer", "If the holder is still listed, evict it again.")
	case resultBadForm:
		return bad("This form cannot be taken", "Nothing was changed. It is damaged, or your name is too long to record.")
	case resultFailed:
		return bad("That did not work", "Nothing was changed. Try again in a moment. The service's log says why.")
	}
	return nil
}
