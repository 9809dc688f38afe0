package occreview

import "github.com/occkit/occkit/occ"

// A refusal names why a form did not settle its review. It travels in the URL that the
// post redirects to, so that any replica can word it.
type refusal string

const (
	notRefused refusal = ""

	refusedClosed       refusal = "closed"
	refusedRowMoved     refusal = "moved"
	refusedObstacle     refusal = "obstacle"
	refusedOwnWrite     refusal = "own"
	refusedUnticked     refusal = "unticked"
	refusedNoReason     refusal = "no-reason"
	refusedLongNote     refusal = "long-reason"
	refusedNewPreview   refusal = "preview"
	refusedNotPreviewed refusal = "edited"
	refusedNoneSelected refusal = "none"
	refusedTooMany      refusal = "many"
	refusedSome         refusal = "some"
	refusedMissing      refusal = "missing"
	refusedByRules      refusal = "rules"
	refusedUnstorable   refusal = "unstorable"
	refusedInDoubt      refusal = "doubt"
	refusedFailed       refusal = "failed"
	refusedBadName      refusal = "name"
	refusedDamagedForm  refusal = "damaged"
	refusedLargeForm    refusal = "large"
	refusedCrossSite    refusal = "site"
	refusedForbidden    refusal = "forbidden"
)

// A notice tells the reviewer what is wrong, and what to do about it.
type notice struct{ Title, Advice string }

var notices = map[refusal]notice{
	refusedRowMoved:     {"The row changed while you were looking", "Nothing was written. This is its new state: look again before you decide."},
	refusedObstacle:     {"Not approved", "Nothing was written."},
	refusedOwnWrite:     {"Not approved", "Nobody approves their own write."},
	refusedUnticked:     {"Not approved yet", "Tick each box to agree to it, or else send the proposal back or reject it."},
	refusedNoReason:     {"Say why first", "A rejection needs a reason, and so does sending back."},
	refusedLongNote:     {"This is too long", "Shorten the reason or note. It can hold 4,096 bytes, which is about 700 words of English."},
	refusedNewPreview:   {"The effect changed while you were looking", "Nothing was written. This is what the action would do now: look again before you decide."},
	refusedNotPreviewed: {"Not approved yet", "You have changed the input since its last preview. Look at what it would do now, and then approve."},
	refusedNoneSelected: {"No review is selected", "Tick the box beside each review that you mean."},
	refusedTooMany:      {"Too many are selected", "Nothing was changed. One form closes at most 25 reviews."},
	refusedSome:         {"Not all of them were closed", "Those that are still open stay in the list."},
	refusedByRules:      {"The table's rules refuse this write", "Nothing was written, and the review is still open."},
	refusedUnstorable:   {"This cannot be stored", "Nothing was written. A value may break one of the database's constraints: the service's log says which."},
	refusedInDoubt:      {"The database did not answer", "The review is still open, so settle it again. It cannot be applied twice."},
	refusedFailed:       {"That did not work", "Nothing was written. Try again in a moment. The service's log says why."},
	refusedBadName:      {"Your name cannot be recorded", "Nothing was changed. The service has to sign you in under a name of at most 255 bytes of UTF-8."},
	refusedDamagedForm:  {"This form is damaged", "Nothing was changed. Settle the review again."},
	refusedLargeForm:    {"This form is too large", "Nothing was changed. A form holds at most 256 KiB."},
	refusedCrossSite:    {"This form came from another site", "Nothing was changed. Open the review here, and settle it again."},
	refusedForbidden:    {"You may not do this", "Sign in as someone who may settle reviews."},
}

// editLost tells a reviewer that the page no longer has their edit.
var editLost = notice{
	"Your edit is no longer here",
	"It has expired, or was too long to keep. This is the agent's own input again.",
}

// A place is where on a page a refusal is shown. One that is about a field is shown beside
// it, since on a phone the top of the page is far away.
type place string

const (
	atTop        place = "top"
	atNote       place = "note"
	atCheckboxes place = "checkboxes"
)

// An alert is a refusal as a page shows it. It has the focus, so the browser scrolls to it.
type alert struct {
	notice
	Place  place
	Broken brokenRules
	// DraftTruncated is as in [flash].
	DraftTruncated bool
}

// At reports whether there is an alert, and it belongs at a place.
func (a *alert) At(p place) bool { return a != nil && a.Place == p }

// alert words a refusal. It returns nil if there is none.
func (fb feedback) alert() *alert {
	words, ok := notices[fb.refusal]
	if !ok {
		return nil
	}
	a := &alert{notice: words, Place: atTop, Broken: fb.flash.Broken, DraftTruncated: fb.flash.DraftTruncated}
	switch fb.refusal {
	case refusedNoReason, refusedLongNote, refusedNoneSelected:
		a.Place = atNote
	case refusedUnticked:
		a.Place = atCheckboxes
	}
	return a
}

// reviewAlert words the refusal of a review's form. A browser comes back to its URL by its
// history, so a refusal that no longer fits the review's state gives nil.
func (req *request) reviewAlert(r occ.Review, fb feedback) *alert {
	if r.State != occ.ReviewOpen {
		if fb.refusal != refusedClosed {
			return nil
		}
		return &alert{notice: req.alreadyClosed(r), Place: atTop}
	}
	a := fb.alert()
	if fb.refusal == refusedRowMoved && r.Op == occ.OpWork {
		a.notice = notice{"A row changed while you were looking", "Nothing was written. These are the rows now: look again before you decide."}
	}
	return a
}

func (req *request) alreadyClosed(r occ.Review) notice {
	const firstStands = "Your first answer stands, and nothing more was done."
	switch {
	case r.Reviewer != req.reviewer:
		return notice{"This review was already closed", "Your answer changed nothing."}
	case r.State == occ.ReviewSentBack:
		return notice{"You have already sent this back", firstStands}
	}
	return notice{"You have already " + stateName(r.State) + " this", firstStands}
}
