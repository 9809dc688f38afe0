package occ

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/turns"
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

// A conflict is the end of an attempt whose rows had changed. It never leaves its call as an error.
type conflict struct {
	call *call
	rows []commit.Conflict
	// unit is nil if the attempt did not come to one.
	unit *commit.Unit
	// read is all that a work has read.
	read []row.Change

	byID map[row.ID]*row.Change // of rows, once that is needed
	// unexplained has, for each row whose new state is not known yet, the function to give that to.
	unexplained map[row.ID]func(current reflect.Value)
}

func (cf *conflict) Error() string { return "occ: a row has changed since it was read" }
func (cf *conflict) Unwrap() error { return ErrConflict }

// conflictIn returns the call's own conflict that err reports, or nil.
func (c *call) conflictIn(err error) *conflict {
	if cf, ok := errors.AsType[*conflict](err); ok && cf.call == c {
		return cf
	}
	return nil
}

// isOfGuard reports whether the first row of a conflict is only a guard of those that the call has decided on.
func (cf *conflict) isOfGuard() bool {
	isFirst := func(ch row.Change) bool { return ch.ID == cf.rows[0].ID }
	return cf.unit != nil && !slices.ContainsFunc(cf.unit.Changes, isFirst)
}

// changedColumns names what has changed in the first row of a work's conflict, which may be nil.
func (cf *conflict) changedColumns() (names []string) {
	if cf == nil {
		return nil
	}
	first := &cf.rows[0]
	t := first.Table
	for _, name := range t.Names(t.Diff(first.Seen, first.Current)) {
		names = append(names, t.Name+"."+name)
	}
	return names
}

// noteOn tells a change of the next attempt when its row was last seen at an earlier version. The
// conflict may be nil.
func (cf *conflict) noteOn(ch *row.Change) {
	if cf == nil {
		return
	}
	cf.explain(ch.ID, ch.Seen)
	if cf.byID == nil {
		cf.byID = map[row.ID]*row.Change{}
		for i := range cf.rows {
			cf.byID[cf.rows[i].ID] = &cf.rows[i].Change
		}
	}
	earlier := cf.byID[ch.ID]
	if earlier != nil && earlier.Basis == row.Stored && ch.Table.Version(earlier.Seen) < ch.Table.Version(ch.Seen) {
		ch.WrittenAfter = earlier.ReadAt
	}
}

// contested returns what to take turns on: the rows that changed, and then others that a work has
// read, which may be next.
func (cf *conflict) contested() (changes []row.Change) {
	for _, r := range cf.rows {
		changes = append(changes, r.Change)
	}
	for _, ch := range cf.read {
		if len(changes) >= len(cf.rows)+turns.SpareTurns {
			break
		}
		if ch.Seen.IsValid() {
			changes = append(changes, ch)
		}
	}
	return changes
}

// reportConflict ends a call whose last attempt has had a conflict.
func (c *call) reportConflict(ctx context.Context, last *conflict) error {
	if err := c.request.Check(ctx, c.session); err != nil {
		return err
	}
	first := last.rows[0]
	if !first.Current.IsValid() {
		var read driver.Statement
		if c.session.Joined {
			read.Lock = driver.Shared // a plain read might show the caller's snapshot
		}
		var err error
		if first.Current, err = c.session.Get(ctx, first.Ref, read); err != nil {
			return err
		}
	}
	last.explain(first.ID, first.Current)
	isCallsOneRow := c.op != OpWork && !last.isOfGuard()
	if !first.Current.IsValid() && isCallsOneRow {
		return first.NotFound()
	}
	first.Ref = first.WithStoredKey(first.Current)

	e := conflictError(&first)
	if c.hasVersion && !last.isOfGuard() {
		e.Expected = c.version
	}
	e.Winner = winnerOf(ctx, c.session, &first)
	if c.mayEscalate() {
		return c.escalate(ctx, last, e)
	}
	return e
}

// mayEscalate reports whether the call goes to a person once its attempts have run out.
func (c *call) mayEscalate() bool {
	decidesOnce := c.hasVersion || c.locking || c.db.joined
	isForReviewer := c.approval != nil || c.action.isPreview()
	return c.db.config.OnReview != nil && !decidesOnce && !isForReviewer
}

func conflictError(r *commit.Conflict) *ConflictError {
	t := r.Table
	return &ConflictError{
		Table:    t.Name,
		Key:      r.Text,
		Expected: t.Version(r.Seen),
		Found:    t.Version(r.Current),
		Changed:  t.Names(t.Diff(r.Seen, r.Current)),
		rows:     r,
	}
}

// winnerOf returns the write that made a conflict's current row, or nil. That is a courtesy: if the
// audit trail cannot be read, the conflict is still the right answer.
func winnerOf(ctx context.Context, s session.Session, r *commit.Conflict) *Entry {
	t := r.Table
	if !t.Audit || !s.MayShowWinner(t, r.Current) {
		return nil
	}
	s = s.Owning(t, r.Current)
	winner, _ := auditlog.Winner(ctx, s, r.Ref, t.Version(r.Current))
	if winner == nil {
		return nil
	}
	return new(entryOf(s, *winner))
}

func writes(u *commit.Unit) bool {
	return slices.ContainsFunc(u.Changes, func(ch row.Change) bool { return ch.Op != row.Read })
}
