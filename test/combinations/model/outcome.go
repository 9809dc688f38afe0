package model

import "fmt"

// A Result is how a call ended: well, or with one of the documented kinds of error.
type Result string

// The results.
const (
	Done           Result = "nil"
	Replayed       Result = "a replay"
	Refused        Result = "the decision's own error"
	Held           Result = "a HeldError"
	Rejected       Result = "a RejectedError"
	Conflict       Result = "ErrConflict"
	NotFound       Result = "ErrNotFound"
	Violation      Result = "ErrViolation"
	Duplicate      Result = "ErrDuplicate"
	Invalid        Result = "ErrInvalid"
	KeyReused      Result = "ErrKeyReused"
	ReviewClosed   Result = "ErrReviewClosed"
	NothingToClaim Result = "ErrNothingToClaim"
	PreviewChanged Result = "a PreviewChangedError"
	LeaseLost      Result = "ErrLeaseLost"
	Erased         Result = "ErrErased"
	UnknownHistory Result = "ErrUnknownHistory"
	// Denied is the database's error for an insert that row security forbids.
	Denied Result = "a refusal by row security"
	// Unexpected is any other error. No script has a fault or a timeout in it.
	Unexpected Result = "an unexpected error"
)

// An Outcome is all that a call gave back.
type Outcome struct {
	Result Result
	// Decision is the last that the call ran, or nil if it ran none.
	Decision *Decision
	// Stored is the row that an update or an insert of one row returned.
	Stored *Row
	// ReviewID names the review that holds the write.
	ReviewID string
	// SentBack names the review whose note the decision was given.
	SentBack string
	// Receipt is what a unit of work, or the replay of one or of an action, says of its commit.
	Receipt Receipt
	// Preview is that of Action.Preview, or the new one in a PreviewChangedError.
	Preview *Preview
	// IsStoredAnswer says that DB.Once has answered without running its function.
	IsStoredAnswer bool
	// Err is the call's error.
	Err error
}

// String describes the outcome for a report.
func (o Outcome) String() string {
	text := string(o.Result)
	if o.Err != nil {
		text += fmt.Sprintf(" (%v)", o.Err)
	}
	if o.Decision != nil && o.Decision.Saw != "" {
		text += fmt.Sprintf(", having seen {%s}", o.Decision.Saw)
	}
	if o.Stored != nil {
		text += fmt.Sprintf(", with the row %+v", *o.Stored)
	}
	if o.Preview != nil {
		text += fmt.Sprintf(", with the preview %+v", *o.Preview)
	}
	return text
}

// A Fault is something that occkit did and must not do.
type Fault struct {
	// Kind has no values in it, so it stays the same while a script is shrunk.
	Kind   string
	Detail string
}

func faultf(kind, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}
