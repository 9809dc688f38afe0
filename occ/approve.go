package occ

import (
	"context"
	"errors"
	"strings"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// An Approval is a person's consent to a [Review].
type Approval struct {
	// Reviewer is the person's ID, which the audit trail records beside the agent's. It must
	// not be the agent's own.
	Reviewer string
	// Version is the [Review.Version] that the person was shown. For a work, Versions has
	// each [ReviewRow.Version] instead, in order.
	Version  int64
	Versions []int64
	// Overwrite holds each [ReviewColumn.Confirm]: the columns that others have changed since
	// the agent saw them, and in spite of which the person wants the proposal applied. It never
	// gets past a [Review.Obstacle].
	Overwrite []string
}

// Approve applies a review's proposal, at most once. It goes through the commit path as the agent's
// write, so the rules judge it and the effects run, and the request's idempotency key replays from
// then on. A change to a document is merged, by member, with those that others have made.
//
// It returns [ErrConflict] if the review has a [Review.Obstacle], if a row is no longer as it was
// shown, or if a column needs to be named in [Approval.Overwrite]. After that, or [ErrViolation],
// the review stays open.
func (db *DB) Approve(ctx context.Context, id string, a Approval) error {
	fences, err := db.fencesOf(ctx)
	if err != nil {
		return err
	}
	// The proposal has its own key, whatever request the reviewer's is.
	owners, s, r, err := db.openReview(db.withoutRequestAndClaims(ctx), id, a.Reviewer)
	if err != nil {
		return err
	}
	if a.Reviewer == r.Actor {
		return failure.Invalid("review %s holds the reviewer's own write: another person must approve it", id)
	}
	p, err := r.Load(owners, s, db.definitions())
	if err != nil {
		return err
	}
	if t := tenancy.From(ctx); t.Operator {
		r.ApproveAcrossTenants("across tenants: " + t.Reason)
	}

	c := &call{db: db, op: Op(r.Operation)}
	if c.op != OpWork {
		c.ref = p.Items[0].Ref
		a.Versions = []int64{a.Version}
	}
	if len(a.Versions) != len(p.Items) {
		return failure.Invalid("review %s is of a work with %d rows: pass the version of each in Approval.Versions", id, len(p.Items))
	}
	err = c.run(owners, []Option{As(Actor{r.Actor, r.Model}), NoTurn()}, func(ctx context.Context) error {
		return c.approve(ctx, p, a, fences)
	})
	if err == nil {
		db.notifier.Notify(notificationKey{name: strings.ToLower(id)})
	} else if !errors.Is(err, ErrUnknownOutcome) {
		// It may have lost to another reviewer, or to the request sent again.
		if _, _, _, closed := db.openReview(ctx, id, a.Reviewer); errors.Is(closed, ErrReviewClosed) {
			return closed
		}
	}
	return err
}

// approve is the one attempt of an approval, in which the review's verdict stands for a decision.
// The fences are those of the reviewer's own leases.
func (c *call) approve(ctx context.Context, p *review.Proposal, a Approval, fences []commit.Fence) error {
	c.hasVersion = true // a conflict is final, and opens no other review
	verdict, err := p.Decide(ctx, c.session, review.Consent{Versions: a.Versions, Overwrite: a.Overwrite})
	if err != nil {
		return err
	}
	if it := verdict.Moved; it != nil {
		c.version = verdict.ShownVersion
		return &conflict{call: c, rows: []commit.Conflict{{Change: row.Change{Ref: it.Ref}, Current: it.Current}}}
	}

	u, err := c.unit(ctx, p.Author(a.Reviewer), verdict.Changes)
	if err != nil {
		return err
	}
	u.KeyTTL = c.db.config.reviewedKeyTTL()
	u.Fences = append(u.Fences, fences...)
	p.Attach(c.session, u)
	_, err = c.send(ctx, u)
	if lost := c.conflictIn(err); lost != nil {
		c.version = lost.rows[0].Table.Version(lost.rows[0].Seen)
	}
	return err
}
