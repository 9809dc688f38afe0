package occreview

import (
	"encoding/hex"
	"errors"
	"net/url"
	"slices"

	"github.com/occkit/occkit/occ"
)

// maxBulk limits the reviews that one form closes. It is all that a page of the list can select.
const maxBulk = pageSize

// A bulkOutcome is what has come of a form for several reviews.
type bulkOutcome struct {
	Closed   int  // how many it has closed
	SentBack bool // it sent them back, rather than rejecting them
	Failures []bulkFailure
	// Selected has the reviews that stay selected, for another try.
	Selected []string
}

// A bulkFailure is a review that the form did not close.
type bulkFailure struct {
	ID  string
	Why refusal
}

// postBulk handles the form that rejects or sends back the selected reviews, and redirects to the list.
func (req *request) postBulk() {
	form, why := req.parseForm()
	f := flash{Draft: noteOf(form)}
	if why == notRefused {
		f.Bulk, why = req.declineAll(form, f.Draft)
	}
	hasUseForDraft := why != notRefused && (why != refusedSome || f.Bulk.Selected != nil)
	if !hasUseForDraft {
		f.Draft = ""
	}
	req.redirect(req.filter.Link("flash", req.setFlash("", f), "refused", string(why)))
}

// declineAll closes each selected review by itself, so that one which fails holds up no other.
func (req *request) declineAll(form url.Values, reason string) (bulkOutcome, refusal) {
	ids := slices.Compact(slices.Sorted(slices.Values(form["selected"])))
	decline, ok := req.declineFunc(form)
	switch {
	case !ok || slices.ContainsFunc(ids, isMalformedID):
		return bulkOutcome{}, refusedDamagedForm
	case len(ids) == 0:
		return bulkOutcome{}, refusedNoneSelected
	case len(ids) > maxBulk:
		return bulkOutcome{}, refusedTooMany
	}
	if problem := checkReason(reason); problem != notRefused {
		return bulkOutcome{Selected: ids}, problem
	}

	outcome := bulkOutcome{SentBack: form.Get("action") == "send-back"}
	for _, id := range ids {
		err := decline(req.ctx(), id, req.reviewer, reason)
		if err == nil {
			outcome.Closed++
			continue
		}
		why := refusedMissing
		if !errors.Is(err, occ.ErrNotFound) {
			why = req.refusalFor(err)
		}
		outcome.Failures = append(outcome.Failures, bulkFailure{ID: id, Why: why})
		if why != refusedClosed && why != refusedMissing {
			outcome.Selected = append(outcome.Selected, id)
		}
	}
	if outcome.Failures != nil {
		return outcome, refusedSome
	}
	return outcome, notRefused
}

func isMalformedID(id string) bool {
	const idBytes = 16
	raw, err := hex.DecodeString(id)
	return err != nil || len(raw) != idBytes
}

// A bulkReport is a bulkOutcome as the list shows it.
type bulkReport struct {
	Closed   int
	SentBack bool
	Failures []failureReport
}

type failureReport struct {
	ID      string
	Heading *heading // nil if the review cannot be read
	Why     string
}

// bulkReport returns nil if no form has tried to close anything.
func (req *request) bulkReport(outcome bulkOutcome) *bulkReport {
	if outcome.Closed == 0 && outcome.Failures == nil {
		return nil
	}
	report := &bulkReport{Closed: outcome.Closed, SentBack: outcome.SentBack}
	for _, failure := range outcome.Failures[:min(len(outcome.Failures), maxBulk)] {
		shown := failureReport{ID: failure.ID, Why: failure.explain()}
		if r, _ := req.readHeading(req.ctx(), failure.ID); r.ID != "" {
			shown.Heading = new(req.heading(r, withSomeRows))
		}
		report.Failures = append(report.Failures, shown)
	}
	return report
}

func (f bulkFailure) explain() string {
	switch f.Why {
	case refusedClosed:
		return "it was already closed"
	case refusedMissing:
		return "there is no such review"
	case refusedInDoubt:
		return "the database did not answer, so it may still be open"
	}
	return "that did not work, and the service's log says why"
}
