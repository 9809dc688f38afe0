package review

import (
	"bytes"
	"context"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Request is the call that an open review has interrupted. Its approval completes that call: it
// writes as the call's agent, and commits the call's idempotency key.
type Request struct {
	review *Review
	key    *commit.Key // may be nil
}

// Author returns the author of the approved write: the review's agent, with its reviewer.
func (request Request) Author(reviewer string) row.Author {
	author := request.review.Author()
	author.Reviewer = reviewer
	author.Action, author.Edits = request.review.Action, request.review.Edits
	return author
}

// Attach makes a unit the approval of the review. The unit may then pass the gates, closes the review
// with the reviewer's note, and commits the request's key.
func (request Request) Attach(s session.Session, u *commit.Unit, note string) {
	r := request.review
	u.Approved = true
	if r.Action != "" {
		u.Author.Links.Review = r.ID
	}
	u.AlwaysAudit = u.AlwaysAudit || r.Operator
	u.Fences = append(u.Fences, commit.Fence{Query: r.Closing(Approved, u.Author.Reviewer, note), Lost: JustClosed(r.ID)})
	if request.key == nil {
		return
	}
	isReserved := bytes.Equal(r.Fingerprint, ReservationFingerprint(request.key.Fingerprint))
	if r.Fingerprint != nil && !isReserved { // another request has taken the key meanwhile, and keeps it
		return
	}

	key := *request.key
	key.Stored, key.Copies = s.KeyOfApproval(r.Owner(), key.Stored)
	u.Key = &key
	if len(r.Edits) > 0 {
		u.Author.Links.Keys = append([][]byte{key.Stored}, key.Copies...)
	}
	if isReserved {
		key.Replaces = r.Fingerprint
		deleteReservation := func(ctx context.Context, store driver.Store) error {
			return store.DeleteKey(ctx, key.Stored, key.Replaces)
		}
		u.Fences = append(u.Fences, commit.Fence{Query: deleteReservation})
	}
}

// RestorePreviousHolders tells the changes of an approval whose leases on their rows had run out when
// the agent wrote. Its right to take a row from those outlasts its own lease.
func (r *Review) RestorePreviousHolders(changes []row.Change) {
	for _, of := range r.Rows {
		if of.Lapsed == nil {
			continue
		}
		for i := range changes {
			ch := &changes[i]
			if ch.Op == row.Update && ch.Table.Name == of.Table && ch.Text == of.Text {
				ch.PreviousHolders = of.Lapsed
			}
		}
	}
}
