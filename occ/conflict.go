package occ

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// A ConflictError says which row moved under a decision, and who moved it. It
// matches [ErrConflict], and also [ErrNeedsReview] if it has a ReviewID.
// [ConflictRows] gives the rows themselves.
type ConflictError struct {
	Table string
	Key   string // as in [Entry.Key]
	// Expected is the version that was decided on, and Found is the row's now. A row
	// that does not exist has version 0.
	Expected, Found int64
	// Changed names the columns that differ between the two, if both were read.
	Changed []string
	// Winner is the write that made version Found. It is nil if that write did not
	// go through occ, or if the table has no audit trail.
	Winner *Entry
	// ReviewID names the review that holds the last proposal, if one was stored.
	ReviewID string

	rows *stale
}

// Error describes the conflict.
func (e *ConflictError) Error() string {
	var b strings.Builder
	row := "a row of " + e.Table
	if e.rows != nil {
		row = e.rows.String()
	}
	fmt.Fprintf(&b, "occ: conflict on %s: expected version %d, found %d", row, e.Expected, e.Found)
	if e.Winner != nil && e.Winner.Actor.ID != "" {
		fmt.Fprintf(&b, ", written by %q", e.Winner.Actor.ID)
	}
	if e.ReviewID != "" {
		return b.String() + "; the proposal waits in review " + e.ReviewID
	}
	return b.String() + "; read it and decide again"
}

// Is reports whether the error counts as target.
func (e *ConflictError) Is(target error) bool {
	return target == ErrConflict || target == ErrNeedsReview && e.ReviewID != ""
}

// ConflictRows returns the row of a [ConflictError]: as the decision saw it, as it
// proposed it, and as it is now. Each is nil if there is no such row, or if err is no
// conflict on a Row. A stale [IfVersion] has only the current row.
func ConflictRows[Row any](err error) (seen, proposed, current *Row) {
	if e, ok := errors.AsType[*ConflictError](err); ok && e.rows != nil {
		return pointer[Row](e.rows.seen), pointer[Row](e.rows.proposed), pointer[Row](e.rows.current)
	}
	return nil, nil, nil
}

// A stale is the loss of one attempt. It never leaves its call as an error.
type stale struct {
	change
	call     *call
	decision *decision     // nil if none ran
	current  reflect.Value // if it is known
}

func (s *stale) Error() string { return "occ: a row has moved" }
func (s *stale) Unwrap() error { return ErrConflict }

func (s *send) stale(ch *change, current reflect.Value) error {
	return &stale{change: *ch, call: s.call, decision: s.decision, current: current}
}

// lost returns the loss that err reports, or nil.
func (c *call) lost(err error) *stale {
	if s, ok := errors.AsType[*stale](err); ok && s.call == c {
		return s
	}
	return nil
}

// giveUp ends a call whose last attempt has lost.
func (c *call) giveUp(ctx context.Context, lost *stale) error {
	if err := c.checkKey(ctx); err != nil {
		return err
	}
	t := lost.table
	if !lost.current.IsValid() {
		var read driver.Statement
		if c.db.joined {
			read.Lock = driver.Shared // a plain read might show the caller's snapshot
		}
		var err error
		if lost.current, err = c.db.fetch(ctx, lost.Ref, read); err != nil {
			return err
		}
		if lost.seen.IsValid() && t.unmoved(lost.seen, lost.current) {
			return lost.skipped()
		}
	}
	if !lost.current.IsValid() && c.op != OpWork {
		return lost.notFound()
	}

	e := &ConflictError{
		Table: t.name, Key: lost.text, rows: lost,
		Expected: t.versionOf(lost.seen), Found: t.versionOf(lost.current),
		Changed: t.changedBetween(lost.seen, lost.current),
	}
	if c.pinned && !lost.seen.IsValid() {
		e.Expected = c.version
	}
	if t.audit {
		ref := lost.Ref
		if lost.current.IsValid() {
			ref = t.refOf(lost.current)
		}
		// Who won is a courtesy: without it, the conflict is still the right answer.
		h, _ := c.db.History(ctx, HistoryQuery{Table: t.name, Key: ref.text})
		for _, entry := range h.Entries {
			if entry.VersionAfter == e.Found && entry.Op != OpOutside {
				e.Winner = &entry
				break
			}
		}
	}
	if c.db.config.OnReview != nil && !c.pinned && !c.locking && !c.db.joined {
		c.review = c.openReview(ctx, lost, e)
	}
	return e
}
