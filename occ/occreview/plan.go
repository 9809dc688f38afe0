package occreview

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/contention"
)

const (
	// planPageSize is how many operations of a plan one page shows, and maxPlanRows how many rows of each.
	planPageSize = 50
	maxPlanRows  = 8
	// maxCaveats limits the caveats that are listed, of which a plan may have one for each row.
	maxCaveats = 8
)

// A planPage is the data of plan.html.
type planPage struct {
	Search search
	Result *resultNotice
	Draft  string

	// Ready, NeedsOverride, Done and Blocked count the plan's operations.
	Ready, NeedsOverride, Done, Blocked int
	// Overridden names the rules that give way only to an override, and Caveats says what is not undone.
	Overridden, Caveats []string
	MoreCaveats         int
	PrunedBefore        time.Time

	// Digest and Until let the form make the same plan again, and see that it is the same.
	Digest, Until string

	// ShowsBlocked is set if the list has the operations that cannot be reverted, and not the others.
	ShowsBlocked bool
	Operations   []plannedOperation
	// Previous and Next are the offsets of the pages beside this one, or empty.
	Previous, Next string
}

// A plannedOperation is one operation of a plan, as the page shows it.
type plannedOperation struct {
	Commit string
	Time   time.Time
	Actor  occ.Actor
	Status occ.RevertStatus
	// Undoes says what a revert does to each row, and MoreRows counts those that are left out.
	Undoes   []undo
	MoreRows int

	// Obstacle says why it cannot be reverted. Blocker, Columns, Rules and Refusal say more, where they can.
	Obstacle       string
	Blocker        *write
	Columns, Rules []string
	Refusal        string
}

// An undo is the opposite of one write.
type undo struct {
	rowName
	Changes []change
}

// obstacles has the words for each status of an operation that cannot be reverted. The plan's own may
// name a hidden key.
var obstacles = map[occ.RevertStatus]string{
	occ.RevertChanged:    "Changed since",
	occ.RevertRecreated:  "Another row has its key now",
	occ.RevertReferenced: "Other rows refer to it now",
	occ.RevertPruned:     "Part of its history has been pruned",
	occ.RevertNotKept:    "The values that it replaced were not kept",
	occ.RevertHidden:     "It has a row that you cannot see",
	occ.RevertRefused:    "The revert is refused",
}

func isRevertible(op occ.RevertOperation) bool {
	return op.Status == occ.RevertReady || op.Status == occ.RevertNeedsOverride
}

func isBlocked(op occ.RevertOperation) bool {
	isDone := op.Status == occ.RevertDone || op.Status == occ.RevertAlreadyDone
	return !isRevertible(op) && !isDone
}

func (req *request) planRevert(s search) (occ.RevertPlan, error) {
	ctx, q, err := req.historyQuery(s)
	if err != nil {
		return occ.RevertPlan{}, err
	}
	return req.db.PlanRevert(ctx, q)
}

func (req *request) showPlan() {
	s := searchOf(req.query)
	plan, err := req.planRevert(s)
	if err != nil {
		req.showPlanError(err)
		return
	}

	flash := req.feedback(activityTab).flash
	page := req.masks.summarize(plan)
	page.Search, page.Result, page.Draft = s, flash.Result.notice(), flash.Draft
	page.Until = s.Until
	if s.Until == "" && len(plan.Operations) > 0 { // or each new write that matches would make it another plan
		page.Until = lastWriteOf(plan).Add(time.Microsecond).Format(secondsLayout + ".000000")
	}

	page.ShowsBlocked = req.query.Get("show") == "blocked" || page.Ready+page.NeedsOverride == 0
	isListed := isRevertible
	if page.ShowsBlocked {
		isListed = isBlocked
	}
	listed := slices.DeleteFunc(slices.Clone(plan.Operations), func(op occ.RevertOperation) bool { return !isListed(op) })
	offset, _ := strconv.Atoi(req.query.Get("from")) // a damaged one leads to the first page
	if offset < 0 || offset >= len(listed) {
		offset = 0
	}
	end := min(offset+planPageSize, len(listed))
	for _, op := range listed[offset:end] {
		page.Operations = append(page.Operations, req.masks.plannedOperation(op))
	}
	if offset > 0 {
		page.Previous = strconv.Itoa(max(offset-planPageSize, 0))
	}
	if end < len(listed) {
		page.Next = strconv.Itoa(end)
	}
	req.render(http.StatusOK, "plan.html", "Plan of a revert", page)
}

func (req *request) showPlanError(err error) {
	if problem := req.explainSearchError(err); problem != "" {
		req.showMessage(http.StatusBadRequest, "This cannot be planned", problem)
		return
	}
	req.showOnCallError(err)
}

// summarize returns what the page says of a plan as a whole.
func (all masks) summarize(plan occ.RevertPlan) planPage {
	page := planPage{
		Ready:         plan.Count(occ.RevertReady),
		NeedsOverride: plan.Count(occ.RevertNeedsOverride),
		Done:          plan.Count(occ.RevertAlreadyDone),
		PrunedBefore:  plan.PrunedBefore,
		Digest:        plan.Digest(),
	}
	page.Blocked = len(plan.Operations) - page.Ready - page.NeedsOverride - page.Done
	rules, caveats := map[string]int{}, map[string]int{}
	for _, op := range plan.Operations {
		if op.Status == occ.RevertNeedsOverride {
			countEach(rules, op.Rules)
		}
		if isRevertible(op) {
			countEach(caveats, op.Caveats)
		}
	}
	if all.hideAnyKey() { // a caveat names a row only by an integer key
		before := len(caveats)
		maps.DeleteFunc(caveats, func(caveat string, _ int) bool { return strings.ContainsAny(caveat, "0123456789") })
		page.MoreCaveats = before - len(caveats)
	}
	page.Overridden = contention.MostFrequent(rules)
	page.Caveats = contention.MostFrequent(caveats)[:min(len(caveats), maxCaveats)]
	page.MoreCaveats += len(caveats) - len(page.Caveats)
	return page
}

func countEach(counts map[string]int, names []string) {
	for _, name := range names {
		counts[name]++
	}
}

func lastWriteOf(plan occ.RevertPlan) (last time.Time) {
	for _, op := range plan.Operations {
		for _, e := range op.Entries {
			if e.Time.After(last) {
				last = e.Time
			}
		}
	}
	return last
}

func (all masks) plannedOperation(op occ.RevertOperation) plannedOperation {
	shown := plannedOperation{Commit: op.Commit, Time: op.Time, Actor: op.Actor, Status: op.Status, Columns: op.Columns, Rules: op.Rules}
	for _, e := range op.Entries {
		switch {
		case e.Op == occ.OpTouch: // which has changed no value
		case len(shown.Undoes) == maxPlanRows:
			shown.MoreRows++
		default:
			shown.Undoes = append(shown.Undoes, all.undo(e))
		}
	}
	if !isBlocked(op) {
		return shown
	}

	shown.Obstacle = obstacles[op.Status]
	if op.Blocker != nil {
		shown.Blocker = new(all.write(*op.Blocker))
	}
	violation, isViolation := errors.AsType[*occ.ViolationError](op.Err)
	if isViolation && !all.hideAnyReason() {
		shown.Refusal = violation.Violations[0].Err.Error()
	}
	return shown
}

func (all masks) undo(e occ.Entry) undo {
	switch e.Op {
	case occ.OpInsert:
		return undo{rowName: all.rowName(e.Table, e.Key, occ.OpDelete)}
	case occ.OpDelete:
		e.Op = occ.OpInsert
	}
	e.Old, e.New = e.New, e.Old
	return undo{all.rowName(e.Table, e.Key, e.Op), all.entry(e.Table, e).Changes}
}

// postRevert handles the form of a plan, and redirects to that plan as it is afterwards.
func (req *request) postRevert() {
	s := searchOf(req.query)
	form, why := req.parseForm()
	f := flash{Result: result{Code: resultBadForm}}
	if why == notRefused {
		pinned := s
		pinned.Until = form.Get("until")
		f.Result = req.revert(pinned, form.Get("digest"), form.Has("override"), noteOf(form))
	}
	if f.Result.Code != resultReverted {
		f.Draft = noteOf(form)
	}
	req.redirect(s.Link("plan", "1", "flash", req.setFlash(activityTab, f)))
}

// revert makes a plan again, and applies it if it is the one that was shown.
func (req *request) revert(s search, digest string, overrides bool, reason string) result {
	var options []occ.Option
	if overrides {
		if checkReason(reason) != notRefused {
			return result{Code: resultNoReason}
		}
		options = append(options, occ.Override(reason))
	}
	plan, err := req.planRevert(s)
	if err != nil {
		req.logError(err)
		return result{Code: resultFailed}
	}
	if plan.Digest() != digest {
		return result{Code: resultNewPlan}
	}

	report, err := req.db.Revert(req.actingFor(s.Tenant), plan, options...)
	r := result{Code: resultReverted, Reverted: report.Count(occ.RevertDone)}
	r.Left = len(report.Operations) - r.Reverted - report.Count(occ.RevertAlreadyDone)
	if err != nil {
		req.logError(err)
		r.Code = resultInterrupted
	}
	return r
}
