package occreview

import (
	"net/url"
	"slices"

	"github.com/occkit/occkit/occ"
)

// A refusal names why a form did not settle its review. It travels in the URL that the
// post redirects to, so that any replica can word it.
type refusal string

const (
	accepted refusal = ""

	alreadyClosed refusal = "closed"
	rowMoved      refusal = "moved"
	obstructed    refusal = "obstacle"
	ownWrite      refusal = "own"
	unticked      refusal = "unticked"
	noReason      refusal = "no-reason"
	longReason    refusal = "long-reason"
	ruleBroken    refusal = "rules"
	unstorable    refusal = "unstorable"
	inDoubt       refusal = "doubt"
	failed        refusal = "failed"
	badName       refusal = "name"
	damaged       refusal = "damaged"
	tooLarge      refusal = "large"
	crossSite     refusal = "site"
	forbidden     refusal = "forbidden"
)

// A notice is a refusal in words.
type notice struct{ Title, Advice string }

var notices = map[refusal]notice{
	rowMoved:   {"The row changed while you were looking", "Nothing was written. This is its new state: look again before you decide."},
	obstructed: {"Not approved", "Nothing was written."},
	ownWrite:   {"Not approved", "Nobody approves their own write."},
	unticked:   {"Not approved yet", "Tick each box under “Approve” to agree to it, or reject the proposal."},
	noReason:   {"Not rejected yet", "A rejection needs a reason."},
	longReason: {"Not rejected yet", "Shorten the reason. It can hold 4,096 bytes, which is about 700 words of English."},
	ruleBroken: {"The table's rules refuse this write", "Nothing was written, and the review is still open."},
	unstorable: {"This cannot be stored", "Nothing was written. A value may break one of the database's constraints: the service's log says which."},
	inDoubt:    {"The database did not answer", "The review is still open, so settle it again. It cannot be applied twice."},
	failed:     {"That did not work", "Nothing was written. Try again in a moment. The service's log says why."},
	badName:    {"Your name cannot be recorded", "Nothing was changed. The service has to sign you in under a name of at most 255 bytes of UTF-8."},
	damaged:    {"This form is damaged", "Nothing was changed. Settle the review again."},
	tooLarge:   {"This form is too large", "Nothing was changed. A form holds at most 256 KiB."},
	crossSite:  {"This form came from another site", "Nothing was changed. Open the review here, and settle it again."},
	forbidden:  {"You may not do this", "Sign in as someone who may settle reviews."},
}

// notice words the refusal in a URL, unless the review has moved on since: a browser
// comes back to such a URL by its history.
func (x *exchange) notice(query url.Values, r occ.Review) notice {
	switch why := refusal(query.Get("refused")); {
	case r.State == occ.ReviewOpen && why == rowMoved && r.Op == occ.OpWork:
		return notice{"A row changed while you were looking", "Nothing was written. These are the rows now: look again before you decide."}
	case r.State == occ.ReviewOpen:
		return notices[why]
	case why != alreadyClosed:
		return notice{}
	case r.Reviewer == x.reviewer:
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
	lapsed := slices.ContainsFunc(rows, row.Lapsed)
	effect := "writes a number"
	if slices.ContainsFunc(rows, func(r row) bool { return r.Op == occ.OpDelete }) {
		effect = "deletes the row"
	}
	switch {
	case r.Obstacle == "":
		return nil
	case lapsed && r.Op == occ.OpWork:
		return &notice{"A row has been deleted or created since", "The proposal rests on all of its rows, so it can no longer be approved."}
	case lapsed:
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
