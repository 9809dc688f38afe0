package occreview

import (
	"slices"

	"github.com/occkit/occkit/occ"
)

// A refusal names why a form did not settle its review. It travels in the URL that the
// post redirects to, so that any replica can word it.
type refusal string

const (
	notRefused refusal = ""

	refusedClosed      refusal = "closed"
	refusedRowMoved    refusal = "moved"
	refusedObstacle    refusal = "obstacle"
	refusedOwnWrite    refusal = "own"
	refusedUnticked    refusal = "unticked"
	refusedNoReason    refusal = "no-reason"
	refusedLongReason  refusal = "long-reason"
	refusedByRules     refusal = "rules"
	refusedUnstorable  refusal = "unstorable"
	refusedInDoubt     refusal = "doubt"
	refusedFailed      refusal = "failed"
	refusedBadName     refusal = "name"
	refusedDamagedForm refusal = "damaged"
	refusedLargeForm   refusal = "large"
	refusedCrossSite   refusal = "site"
	refusedForbidden   refusal = "forbidden"
)

// A notice tells the reviewer what is wrong, and what to do about it.
type notice struct{ Title, Advice string }

var notices = map[refusal]notice{
	refusedRowMoved:    {"The row changed while you were looking", "Nothing was written. This is its new state: look again before you decide."},
	refusedObstacle:    {"Not approved", "Nothing was written."},
	refusedOwnWrite:    {"Not approved", "Nobody approves their own write."},
	refusedUnticked:    {"Not approved yet", "Tick each box under “Approve” to agree to it, or reject the proposal."},
	refusedNoReason:    {"Not rejected yet", "A rejection needs a reason."},
	refusedLongReason:  {"Not rejected yet", "Shorten the reason. It can hold 4,096 bytes, which is about 700 words of English."},
	refusedByRules:     {"The table's rules refuse this write", "Nothing was written, and the review is still open."},
	refusedUnstorable:  {"This cannot be stored", "Nothing was written. A value may break one of the database's constraints: the service's log says which."},
	refusedInDoubt:     {"The database did not answer", "The review is still open, so settle it again. It cannot be applied twice."},
	refusedFailed:      {"That did not work", "Nothing was written. Try again in a moment. The service's log says why."},
	refusedBadName:     {"Your name cannot be recorded", "Nothing was changed. The service has to sign you in under a name of at most 255 bytes of UTF-8."},
	refusedDamagedForm: {"This form is damaged", "Nothing was changed. Settle the review again."},
	refusedLargeForm:   {"This form is too large", "Nothing was changed. A form holds at most 256 KiB."},
	refusedCrossSite:   {"This form came from another site", "Nothing was changed. Open the review here, and settle it again."},
	refusedForbidden:   {"You may not do this", "Sign in as someone who may settle reviews."},
}

// refusalNotice words the refusal that the URL names. A browser comes back to such a URL by
// its history, so a refusal that no longer fits the review's state gives the zero notice.
func (req *request) refusalNotice(r occ.Review) notice {
	why := refusal(req.query.Get("refused"))
	if r.State == occ.ReviewOpen {
		if why == refusedRowMoved && r.Op == occ.OpWork {
			return notice{"A row changed while you were looking", "Nothing was written. These are the rows now: look again before you decide."}
		}
		return notices[why]
	}
	if why != refusedClosed {
		return notice{}
	}
	if r.Reviewer == req.reviewer {
		return notice{"You have already " + string(r.State) + " this", "Your first answer stands, and nothing more was done."}
	}
	return notice{"This review was already closed", "Your answer changed nothing."}
}

// obstacleNotice says why a review can no longer be approved, or returns nil if it can.
func obstacleNotice(r occ.Review, rows []row) *notice {
	const (
		title  = "This can no longer be approved"
		wayOut = " Reject it, so that the agent can decide again."
	)
	createdOrDeleted := slices.ContainsFunc(rows, row.CreatedOrDeleted)
	effect := "writes a number"
	if slices.ContainsFunc(rows, func(r row) bool { return r.Op == occ.OpDelete }) {
		effect = "deletes the row"
	}
	switch {
	case r.Obstacle == "":
		return nil
	case createdOrDeleted && r.Op == occ.OpWork:
		return &notice{"A row has been deleted or created since", "The proposal rests on all of its rows, so it can no longer be approved."}
	case createdOrDeleted:
		return &notice{"The row has been deleted", "There is nothing left to approve."}
	case r.Obstacle == occ.ObstacleRowReplaced:
		return &notice{title, "A row may have been deleted and made again since the agent read it." + wayOut}
	case r.Obstacle == occ.ObstacleRowsChanged:
		return &notice{title, "The agent decided on these rows together, and one of them has changed since." + wayOut}
	case r.Obstacle == occ.ObstacleNumberChanged:
		return &notice{title, "A number has changed since the agent read it, and the proposal " + effect + " on the strength of the old one." + wayOut}
	}
	return &notice{title, "The rows that belong to this one may have changed since the agent read it, and the proposal " + effect + "." + wayOut}
}
