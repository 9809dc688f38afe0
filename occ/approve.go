package occ

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// An Approval is a person's consent to a [Review].
type Approval struct {
	// Reviewer is the person's ID, which the audit trail records beside the agent's.
	Reviewer string
	// Version is the [Review.Version] that the person was shown.
	Version int64
	// Overwrite names the columns that others have changed since the agent saw them,
	// and that the person wants the proposal to overwrite all the same.
	Overwrite []string
}

// Approve applies a review's proposal, exactly as it was stored and at most once. It
// goes through the table's commit path, so the rules judge it, as the agent's write,
// and the request's idempotency key replays from then on.
//
// It returns [ErrConflict] if the row is no longer at the version that was shown, or if
// a column needs to be named in [Approval.Overwrite]. After that, or [ErrViolation], the
// review stays open.
func (db *DB) Approve(ctx context.Context, id string, a Approval) error {
	row, err := db.openedBy(ctx, id, a.Reviewer)
	if err != nil {
		return err
	}
	p, err := db.loadProposal(ctx, row)
	if err != nil {
		return err
	}
	options := []Option{As(Actor{row.Actor, row.Model}), IfVersion(a.Version)}
	if p.Override {
		options = append(options, Override(p.Reason))
	}
	c := &call{db: db, op: p.op, ref: p.Ref}
	// The proposal has its own key, whatever request the reviewer's is.
	err = c.run(db.withoutClaim(ctx), options, func(c *call, ctx context.Context) error { return c.approve(ctx, row, p, a) })
	if err != nil && !errors.Is(err, ErrUnknownOutcome) {
		// It may have lost to another reviewer, or to the request sent again.
		if _, closed := db.openedBy(ctx, id, a.Reviewer); errors.Is(closed, ErrReviewClosed) {
			return closed
		}
	}
	return err
}

func (c *call) approve(ctx context.Context, row driver.Review, p *proposal, a Approval) error {
	t := p.table
	if !p.current.IsValid() {
		return p.notFound()
	}
	if t.versionOf(p.current) != a.Version {
		return &stale{call: c, change: change{Ref: p.Ref}, current: p.current}
	}
	var unconfirmed []string
	for _, column := range p.compare() {
		if column.Writes && column.Moved && !slices.Contains(a.Overwrite, column.Name) {
			unconfirmed = append(unconfirmed, column.Name)
		}
	}
	if unconfirmed != nil {
		return failure(ErrConflict, "others have changed %q of %s since the agent decided: "+
			"reject the review, or name them in Approval.Overwrite", unconfirmed, p.Ref)
	}

	ch := change{Ref: p.Ref, op: p.op, seen: p.current, proposed: t.clone(p.current)}
	for i, v := range p.proposed {
		ch.proposed.Field(i).Set(v)
	}
	if err := ch.compare(); err != nil {
		return err
	}
	c.attempts, c.reason = int(row.Attempts), p.Reason
	m := c.newCommit(&decision{Context: ctx, call: c}, []change{ch})
	m.careful, m.approves = true, &approval{row.ID, a.Reviewer}
	if len(row.IdemKey) > 0 {
		m.key = &receipt{row.IdemKey, string(p.GivenKey), p.Fingerprint}
	}
	m.ensureKey()
	return m.settle(ctx, m.send(ctx))
}

// An approval is the closing of a review, inside the commit that applies it.
type approval struct {
	id       []byte
	reviewer string
}

func (a *approval) close(ctx context.Context, store driver.Store) error {
	if a == nil {
		return nil
	}
	closed, err := store.CloseReview(ctx, string(ReviewApproved), a.reviewer, "", a.id)
	if err == nil && closed == 0 {
		return justClosed(a.id)
	}
	return err
}

// Reject closes a review, and writes nothing else. The reason is required.
func (db *DB) Reject(ctx context.Context, id, reviewer, reason string) error {
	if strings.TrimSpace(reason) == "" {
		return invalid("a rejection needs a reason")
	}
	row, err := db.openedBy(ctx, id, reviewer)
	if err != nil {
		return err
	}
	closed, err := query(ctx, db, driver.Write, func(s driver.Store) (int64, error) {
		return s.CloseReview(ctx, string(ReviewRejected), reviewer, storable(reason), row.ID)
	})
	switch {
	case inDoubt(err):
		return failure(ErrUnknownOutcome, "review %x may or may not be rejected: reject it again (%v)", row.ID, err)
	case err == nil && closed == 0:
		return justClosed(row.ID)
	}
	return err
}

func justClosed(id []byte) error {
	return failure(ErrReviewClosed, "review %x has just been closed", id)
}

// openedBy returns a review that a reviewer can settle.
func (db *DB) openedBy(ctx context.Context, id, reviewer string) (driver.Review, error) {
	if reviewer == "" || (Actor{ID: reviewer}).validate() != nil {
		return driver.Review{}, invalid("a reviewer's ID must be 1 to 255 bytes of UTF-8, with no NUL")
	}
	row, err := db.findReview(ctx, id)
	if err == nil && ReviewState(row.State) != ReviewOpen {
		err = failure(ErrReviewClosed, "review %x is closed: it is %s", row.ID, row.State)
	}
	return row, err
}
