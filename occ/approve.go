package occ

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/claims"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
	"github.com/occkit/occkit/occ/internal/validity"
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
	// the agent saw them, and in spite of which the person wants the proposal applied.
	Overwrite []string
}

// Approve applies a review's proposal, exactly as it was stored and at most once. It goes
// through the commit path as the agent's write, so the rules judge it and the effects run, and
// the request's idempotency key replays from then on.
//
// It returns [ErrConflict] if a row is no longer at the version that was shown, or if
// a column needs to be named in [Approval.Overwrite]. After that, or [ErrViolation], the
// review stays open.
func (db *DB) Approve(ctx context.Context, id string, a Approval) error {
	fences, err := db.fencesOf(ctx)
	if err != nil {
		return err
	}
	// The proposal has its own key, whatever request the reviewer's is.
	owners, s, r, err := db.openReview(db.apart(ctx), id, a.Reviewer)
	if err != nil {
		return err
	}
	if a.Reviewer == r.Actor {
		return failure.Invalid("review %s holds the reviewer's own write: another person must approve it", id)
	}
	p, err := r.Load(owners, s, db.table)
	if err != nil {
		return err
	}
	if t := tenancy.From(ctx); t.Operator && !r.Operator {
		r.Operator, r.Reason = true, strings.TrimPrefix(r.Reason+"; across tenants: "+t.Reason, "; ")
	}
	c := &call{db: db, op: Op(r.Operation)}
	if c.op != OpWork {
		c.ref, a.Versions = p.Items[0].Ref, []int64{a.Version}
	} else if len(a.Versions) != len(p.Items) {
		return failure.Invalid("review %s is of a work with %d rows: pass the version of each in Approval.Versions", id, len(p.Items))
	}
	err = c.run(owners, []Option{As(Actor{r.Actor, r.Model}), NoTurn()}, func(ctx context.Context) error {
		return c.approve(ctx, r, p, a, fences)
	})
	if err == nil {
		db.bells.Ring(bell{name: strings.ToLower(id)})
	} else if !errors.Is(err, ErrUnknownOutcome) {
		// It may have lost to another reviewer, or to the request sent again.
		if _, _, _, closed := db.openReview(ctx, id, a.Reviewer); errors.Is(closed, ErrReviewClosed) {
			return closed
		}
	}
	return err
}

func (c *call) approve(ctx context.Context, r *review.Review, p *review.Proposal, a Approval, fences []commit.Fence) error {
	changes := make([]row.Change, len(p.Items))
	for n := range p.Items {
		it := &p.Items[n]
		c.pinned, c.version = true, a.Versions[n]
		if err := c.checkShown(ctx, r, n, it, a); err != nil {
			return err
		}
		var err error
		if changes[n], err = it.Change(); err != nil {
			return err
		}
	}
	u := &commit.Unit{
		Changes: changes, IsWork: c.op == OpWork, Approved: true, AlwaysAudit: r.Operator, KeyTTL: c.db.config.reviewedKeyTTL(),
		Author: r.Author(),
		Fences: append(fences, commit.Fence{Query: r.Closing(review.Approved, a.Reviewer, ""), Lost: review.JustClosed(r.ID)}),
	}
	u.Author.Reviewer = a.Reviewer
	// A key that another request has taken meanwhile stays that one's.
	if k := p.Key; k != nil && (r.Fingerprint == nil || bytes.Equal(r.Fingerprint, review.HeldPrint(k.Fingerprint))) {
		k.Stored, k.Twins = c.session.KeyOfApproval(r.Owner(), k.Stored)
		if u.Key, k.Replaces = k, r.Fingerprint; k.Replaces != nil {
			u.Fences = append(u.Fences, commit.Fence{Query: func(ctx context.Context, store driver.Store) error {
				return store.DeleteKey(ctx, k.Stored, k.Replaces)
			}})
		}
	}
	_, err := c.send(ctx, u)
	if lost := c.conflictIn(err); lost != nil {
		c.version = lost.rows[0].Table.Version(lost.rows[0].Seen)
	}
	return err
}

// checkShown makes sure that the nth row of a review is as the person was shown it, and that
// they have confirmed all that has changed since the agent saw it.
func (c *call) checkShown(ctx context.Context, r *review.Review, n int, it *review.Item, a Approval) error {
	t := it.Ref.Table
	if it.Seen != nil && !it.Current.IsValid() {
		return it.NotFound()
	} else if it.Seen == nil && it.Current.IsValid() {
		return failure.New(ErrConflict, "%s has been made since the agent found it absent: reject the review", it.Ref)
	}
	columns := compare(r, n, it)
	if shown, now := a.Versions[n], t.Version(it.Current); shown != now {
		// It is as good as shown if only ignored columns have moved: ever, or since then.
		asShown := row.Change{Ref: it.Ref, Basis: row.VersionOnly, SeenVersion: shown}
		answer, err := validity.Check(ctx, &c.session, &asShown, it.Current)
		valid := answer.AllowsWriting(slices.Collect(maps.Keys(it.Values)))
		if err == nil && !valid && it.Version <= shown && shown < now {
			asSeen := it.AsDecided(r)
			answer, err = validity.Check(ctx, &c.session, &asSeen, it.Current)
			valid = answer.Valid()
		}
		if err != nil {
			return err
		}
		if !valid {
			return &conflict{call: c, rows: []commit.Conflict{{Change: row.Change{Ref: it.Ref}, Current: it.Current}}}
		}
	}
	var unconfirmed []string
	for _, column := range columns {
		if column.Confirm != "" && !slices.Contains(a.Overwrite, column.Confirm) {
			unconfirmed = append(unconfirmed, column.Confirm)
		}
	}
	if unconfirmed != nil {
		return failure.New(ErrConflict, "others have changed %q of %s since the agent decided: "+
			"reject the review, or name them in Approval.Overwrite", unconfirmed, it.Ref)
	}
	return nil
}

// Reject closes a review, and writes nothing else. The reason is required.
func (db *DB) Reject(ctx context.Context, id, reviewer, reason string) error {
	if ident.Blank(reason) {
		return failure.Invalid("a rejection needs a reason")
	}
	fences, err := db.fencesOf(ctx)
	if err != nil {
		return err
	}
	ctx, s, r, err := db.openReview(ctx, id, reviewer)
	if err != nil {
		return claims.NoteLoss(ctx, err)
	}
	switch closed, err := r.Close(ctx, s, review.Rejected, reviewer, reason, fences...); {
	case failure.InDoubt(err):
		return failure.New(ErrUnknownOutcome, "review %x may or may not be rejected: reject it again (%v)", r.ID, err)
	case err != nil:
		return claims.NoteLoss(ctx, err)
	case !closed:
		return review.JustClosed(r.ID)
	}
	db.bells.Ring(bell{name: strings.ToLower(id)})
	return nil
}

// openReview is findReview for one that a reviewer can settle.
func (db *DB) openReview(ctx context.Context, id, reviewer string) (context.Context, session.Session, *review.Review, error) {
	if reviewer == "" || (Actor{ID: reviewer}).validate() != nil {
		return ctx, session.Session{}, nil, failure.Invalid("a reviewer's ID must be 1 to 255 bytes of UTF-8, with no NUL")
	}
	ctx, s, r, err := db.findReview(ctx, id)
	if err == nil && r.State != review.Open {
		err = failure.New(ErrReviewClosed, "review %x is closed: it is %s", r.ID, r.State)
	}
	return ctx, s, r, err
}
