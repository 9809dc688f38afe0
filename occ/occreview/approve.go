package occreview

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ"
)

// approve handles the form that approves a review. It adds any broken rules to the flash.
func (req *request) approve(id string, form url.Values, f *flash) refusal {
	r, err := req.db.Review(req.ctx(), id)
	if err != nil {
		return req.refusalFor(err)
	}
	if r.State != occ.ReviewOpen {
		return refusedClosed
	}
	if r.Actor.ID == req.reviewer {
		return refusedOwnWrite
	}
	approval, ok := approvalOf(r, req.reviewer, form.Get("version"))
	if !ok {
		return refusedDamagedForm
	}

	// Changed versions alone refuse nothing here. Whether they matter is for occ to say,
	// since a table may ignore a column such as a heartbeat.
	isBlocked := r.Obstacle != ""
	isTicked := allTicked(checkboxes(r.Op, req.masks.rows(r)), form)
	hasMoved := encodeVersions(r) != form.Get("version")
	switch {
	case hasMoved && (isBlocked || !isTicked): // the obstacle or the box may be news to the reviewer
		return refusedRowMoved
	case isBlocked:
		return refusedObstacle
	case !isTicked:
		return refusedUnticked
	}

	err = req.db.Approve(req.ctx(), id, approval)
	if violation, ok := errors.AsType[*occ.ViolationError](err); ok {
		f.addRules(violation, req.masks.hideReasonsOf(r, true))
		return refusedByRules
	}
	return req.refusalFor(err)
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

// approvalOf returns the approval of a review at the versions in a form. It confirms every
// overwrite, so the caller must check that all boxes are ticked.
func approvalOf(r occ.Review, reviewer, encodedVersions string) (occ.Approval, bool) {
	versions, ok := decodeVersions(r, encodedVersions)
	if !ok {
		return occ.Approval{}, false
	}
	approval := occ.Approval{Reviewer: reviewer}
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
