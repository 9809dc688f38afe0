package occ

import (
	"context"
	"fmt"

	"github.com/occkit/occkit/occ/internal/row"
)

// RequireApproval returns a gate: a rule that holds a write for a person if needs says so. A write that
// breaks no other rule is then rolled back and stored as a [Review], and the error is a
// [*HeldError]. [Override] does not lift it. The DB must have a [Config.OnReview]. Like a [Check],
// needs runs inside the commit, and must not query.
//
// An insert, and a work with an insert or an [Exec], can wait only as part of an [Action]. A write in
// your own transaction cannot wait at all. Those are refused with [ErrInvalid].
func RequireApproval[Row any](name string, needs func(Change[Row]) bool) Rule[Row] {
	return ruleFunc[Row](func(*row.Table) (row.Rule, error) {
		r := row.Rule{Name: name, Gate: func(w *row.Write) bool { return needs(changeOf[Row](w)) }}
		if needs == nil {
			return r, errNilFunc
		}
		return r, nil
	})
}

// AskForApproval has a decision's write held for a person, as by [RequireApproval], and gives
// its reason as [Explain] does. It panics unless ctx is that of a decision that is still
// running, since the write would otherwise be committed unapproved.
func AskForApproval(ctx context.Context, reason string) {
	d := decisionFrom(ctx)
	if d == nil || d.over.Load() {
		panic("occ: AskForApproval must be called during a decision, with the context that the decision was given")
	}
	d.reason.Store(&reason)
	d.asks.Store(true)
}

// A HeldError says that a write waits for a person. It matches [ErrNeedsReview].
type HeldError struct {
	ReviewID string
	// Rules names the rules that asked. It is empty if only the decision did.
	Rules []string
	// SentBack is as in [Attempt]: the request has been held anew.
	SentBack *SentBack
}

// Error names the review.
func (e *HeldError) Error() string {
	return fmt.Sprintf("occ: %s, and the write waits in review %s", asking(e.Rules), e.ReviewID)
}

// Unwrap returns ErrNeedsReview.
func (e *HeldError) Unwrap() error { return ErrNeedsReview }

func asking(rules []string) string {
	if len(rules) == 0 {
		return "the decision asks for a person's approval"
	}
	return fmt.Sprintf("a person's approval is required by %q", rules)
}

// A RejectedError answers a held request that is sent again with its key after a person has
// rejected it. It matches [ErrReviewClosed].
type RejectedError struct{ ReviewID, Reviewer, Reason string }

// Error leaves out the reason, which may quote a value.
func (e *RejectedError) Error() string {
	return fmt.Sprintf("occ: %q rejected this request in review %s: to ask anew, use another idempotency key", e.Reviewer, e.ReviewID)
}

// Unwrap returns ErrReviewClosed.
func (e *RejectedError) Unwrap() error { return ErrReviewClosed }
