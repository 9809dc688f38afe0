package occreview

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/preview"
)

// approve handles the form that approves a review. It adds to the flash what the next page
// needs if the form is refused.
func (req *request) approve(id string, form url.Values, f *flash) refusal {
	r, err := req.readReview(req.ctx(), id)
	if err != nil {
		return req.refusalFor(err)
	}
	f.Typed = req.masks.changedFields(r, f.Typed)
	if r.State != occ.ReviewOpen {
		return refusedClosed
	}
	if r.Actor.ID == req.reviewer {
		return refusedOwnWrite
	}
	if len(f.Draft) > maxNoteBytes {
		return refusedLongNote
	}

	if f.Typed.digest() != form.Get("previewed") {
		return refusedNotPreviewed
	}
	r, unfit, err := req.applyEdit(r, f.Typed)
	if err != nil {
		return req.refusalFor(err)
	}
	if unfit != nil {
		return refusedNotPreviewed
	}

	approval, ok := approvalOf(r, req.reviewer, form)
	if !ok {
		return refusedDamagedForm
	}
	approval.Note = f.Draft
	if why := req.checkConsent(r, form); why != notRefused {
		return why
	}

	err = req.db.Approve(req.ctx(), id, approval)
	if violation, ok := errors.AsType[*occ.ViolationError](err); ok {
		f.Broken = brokenRulesOf(violation, req.masks.hideReasonsOf(r, withAllRows))
		return refusedByRules
	}
	return req.refusalFor(err)
}

// checkConsent refuses the approval of a review that has an obstacle, or a box that is not ticked.
//
// That the rows have changed refuses nothing by itself. Whether it matters is for occ to say: a
// table may ignore a column such as a heartbeat, and an action may still have the same effect.
func (req *request) checkConsent(r occ.Review, form url.Values) refusal {
	isBlocked := r.Obstacle != ""
	isTicked := allTicked(checkboxes(r.Op, req.masks.rows(r, reviewURL{})), form)
	if !isBlocked && isTicked {
		return notRefused
	}

	// If the rows have changed, the obstacle or the box may be news to the reviewer.
	current := shownStateOf(r)
	shown := form.Get(current.Field)
	isAction := r.Action != ""
	switch {
	case isAction && !preview.SameRun(shown, current.Value):
		return refusedNewPreview
	case !isAction && shown != current.Value:
		return refusedRowMoved
	case isBlocked:
		return refusedObstacle
	}
	return refusedUnticked
}

// A shownState is the hidden field by which an approval says what the reviewer was shown.
type shownState struct{ Field, Value string }

func shownStateOf(r occ.Review) shownState {
	if r.Action != "" {
		return shownState{Field: "preview", Value: r.Approval("").Preview}
	}
	return shownState{Field: "version", Value: encodeVersions(r)}
}

// encodeVersions spells the versions that the page shows, for a hidden field of the form.
//
// A unit of work may have thousands of rows, and a version 16 digits. So each of its rows is
// spelled as the distance from the version that the agent saw, such as "0.0.2".
func encodeVersions(r occ.Review) string {
	if r.Op != occ.OpWork {
		return strconv.FormatInt(r.Version, 10)
	}
	distances := make([]string, len(r.Rows))
	for i, row := range r.Rows {
		distances[i] = strconv.FormatInt(row.Version-row.SeenVersion, 10)
	}
	return strings.Join(distances, ".")
}

// decodeVersions undoes encodeVersions. It reports false if the text does not fit the review.
func decodeVersions(r occ.Review, encoded string) ([]int64, bool) {
	numbers := strings.Split(encoded, ".")
	if len(numbers) != len(r.Rows) {
		return nil, false
	}
	versions := make([]int64, len(numbers))
	for i, number := range numbers {
		version, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return nil, false
		}
		if r.Op == occ.OpWork {
			version += r.Rows[i].SeenVersion
		}
		versions[i] = version
	}
	return versions, true
}

// approvalOf returns the approval of what a form says was shown, rather than of the review as it is
// now. It confirms every overwrite, so the caller must check that all boxes are ticked.
func approvalOf(r occ.Review, reviewer string, form url.Values) (occ.Approval, bool) {
	approval := r.Approval(reviewer)
	approval.Preview = ""
	// The version of its row says which preview an action of one row had, unless it is edited.
	needsPreview := r.Op == occ.OpWork || len(r.Edits) > 0
	if r.Action != "" && (needsPreview || form.Has("preview")) {
		approval.Preview = form.Get("preview")
		return approval, approval.Preview != ""
	}

	versions, ok := decodeVersions(r, form.Get("version"))
	if !ok {
		return occ.Approval{}, false
	}
	if r.Op == occ.OpWork {
		approval.Versions = versions
	} else {
		approval.Version = versions[0]
	}
	for _, row := range r.Rows {
		for _, c := range row.Columns {
			if c.Confirm != "" {
				approval.Overwrite = append(approval.Overwrite, c.Confirm)
			}
		}
	}
	return approval, true
}
