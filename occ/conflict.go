package occ

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/trail"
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

	rows *commit.Conflict
}

// Error describes the conflict.
func (e *ConflictError) Error() string {
	var b strings.Builder
	name := "a row of " + e.Table
	if e.rows != nil {
		name = e.rows.String()
	}
	fmt.Fprintf(&b, "occ: conflict on %s: expected version %d, found %d", name, e.Expected, e.Found)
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
		return pointer[Row](e.rows.Seen), pointer[Row](e.rows.Proposed), pointer[Row](e.rows.Current)
	}
	return nil, nil, nil
}

// A loss is the end of an attempt whose rows had moved. It never leaves its call as an error.
type loss struct {
	call     *call
	rows     []commit.Conflict
	unit     *commit.Unit // nil if the attempt did not come to one
	read     []row.Change // by a work
	foreseen bool         // it rested on a write that had yet to land

	byID map[row.ID]*row.Change // of rows, once that is needed
}

func (l *loss) Error() string { return "occ: a row has moved" }
func (l *loss) Unwrap() error { return ErrConflict }

// lost returns the loss that err reports, or nil.
func (c *call) lost(err error) *loss {
	if l, ok := errors.AsType[*loss](err); ok && l.call == c {
		return l
	}
	return nil
}

// noteOn tells a change of the next attempt when its row was last seen at an earlier version.
// There may be no loss.
func (l *loss) noteOn(ch *row.Change) {
	if l == nil {
		return
	}
	if l.byID == nil {
		l.byID = map[row.ID]*row.Change{}
		for i := range l.rows {
			l.byID[l.rows[i].ID] = &l.rows[i].Change
		}
	}
	earlier := l.byID[ch.ID]
	if earlier != nil && earlier.Basis == row.Stored && ch.Table.Version(earlier.Seen) < ch.Table.Version(ch.Seen) {
		ch.WrittenAfter = earlier.ReadAt
	}
}

// contested returns what to take turns on: the rows that moved, and then others that a
// work has read, which may be next.
func (l *loss) contested() (changes []*row.Change) {
	for i := range l.rows {
		changes = append(changes, &l.rows[i].Change)
	}
	for i := 0; i < len(l.read) && len(changes) < len(l.rows)+spareTurns; i++ {
		if l.read[i].Seen.IsValid() {
			changes = append(changes, &l.read[i])
		}
	}
	return changes
}

// giveUp ends a call whose last attempt has lost.
func (c *call) giveUp(ctx context.Context, lost *loss) error {
	if err := c.checkKey(ctx); err != nil {
		return err
	}
	l := lost.rows[0]
	t := l.Table
	if !l.Current.IsValid() {
		var read driver.Statement
		if c.session.Joined {
			read.Lock = driver.Shared // a plain read might show the caller's snapshot
		}
		var err error
		if l.Current, err = c.session.Get(ctx, l.Ref, read); err != nil {
			return err
		}
	}
	if !l.Current.IsValid() && c.op != OpWork {
		return l.NotFound()
	}
	l.Ref = l.Found(l.Current)
	e := &ConflictError{
		Table: t.Name, Key: l.Text, rows: &l,
		Expected: t.Version(l.Seen), Found: t.Version(l.Current), Changed: t.Names(t.Diff(l.Seen, l.Current)),
	}
	if c.pinned {
		e.Expected = c.version
	}
	if t.Audit && (l.Current.IsValid() || !t.Catalog.Secured) {
		// Who won is a courtesy: without it, the conflict is still the right answer.
		s := c.session.Owning(t, l.Current)
		if winner, _ := trail.Winner(ctx, s, l.Ref, e.Found); winner != nil {
			e.Winner = new(entryOf(s, *winner))
		}
	}
	if c.db.config.OnReview != nil && !c.pinned && !c.locking && !c.db.joined {
		c.refer(ctx, lost, e)
	}
	return e
}

func writes(u *commit.Unit) bool {
	return slices.ContainsFunc(u.Changes, func(ch row.Change) bool { return ch.Writes() })
}
