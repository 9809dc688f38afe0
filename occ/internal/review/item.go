package review

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/number"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/validity"
)

// A Proposal is an open review's values, beside its rows as they are now.
type Proposal struct {
	Request
	Items []Item
	// Obstacle says why the review can no longer be approved, or is empty.
	Obstacle Obstacle

	// obstructed is the row that the obstacle is about.
	obstructed *Item
}

// An Item is one row of a Proposal.
type Item struct {
	row.Ref
	// Current is the row now. There is none if it is gone, or if another has taken its key.
	Current reflect.Value
	// Columns compares each column but the version.
	Columns []Column

	// decided is the change as the agent made it, fitted to the table as that is now.
	decided row.Change
	// seen has the columns of decided.Seen that the agent did see.
	seen map[int]reflect.Value
	// readAt is a time before Current was read.
	readAt time.Time
	// answer is what has become of the decision, and touched whether a touch may be part of that.
	answer  validity.Answer
	touched bool
	// result is the row as approval would leave it, unless it deletes it. Overwritten lists the
	// columns in which that undoes another writer's change.
	result      reflect.Value
	overwritten []int
}

// Tables holds the definitions of a DB's tables, by their names.
type Tables map[string]*row.Table

func (tables Tables) haveGuardedRule() bool {
	for _, t := range tables {
		if t.Guarded() {
			return true
		}
	}
	return false
}

// Load returns an open review's proposal, judged on its rows as they are now.
func (r *Review) Load(ctx context.Context, s session.Session, tables Tables) (*Proposal, error) {
	stored, err := r.proposal(ctx, s)
	if err != nil {
		return nil, err
	}
	refs, err := r.refs(stored, tables)
	if err != nil {
		return nil, err
	}
	readAt := time.Now()
	rows, err := s.GetAll(ctx, refs)
	if err != nil {
		return nil, err
	}

	p := &Proposal{Request: Request{review: r, key: stored.keyOf(r)}, Items: make([]Item, len(refs))}
	for n := range p.Items {
		it := &p.Items[n]
		*it = Item{Ref: refs[n].WithStoredKey(rows[n]), Current: rows[n], readAt: readAt}
		if err := it.restore(r, r.Rows[n], stored.Rows[n]); err != nil {
			return nil, fmt.Errorf("occ: review %x: %w: send the review back, or reject it", r.ID, err)
		}
		if it.answer, err = validity.Check(ctx, &s, &it.decided, it.Current); err != nil {
			return nil, err
		}
		it.touched = mayHaveBeenTouched(it.answer.Writes, stored, tables)
		anotherRowHasKey := it.decided.Seen.IsValid() && it.answer.Identity == auditlog.OtherRow
		if anotherRowHasKey {
			it.Current = reflect.Value{}
		}
		it.apply()
	}
	p.judge()
	return p, nil
}

// mayHaveBeenTouched reports whether some writes to a row may have stood for a change to other rows,
// which that one guards. The row's own values would not show it.
func mayHaveBeenTouched(writes validity.Writes, stored storedProposal, tables Tables) bool {
	// The release that stored the review did not mark updates that were touches too, and may still be running.
	mayBeUnmarked := writes.Updated && !stored.MarksTouches
	mayBeUnlogged := writes.Unexplained && tables.haveGuardedRule()
	return writes.Touched || mayBeUnmarked || mayBeUnlogged
}

// refs returns the rows of a review.
func (r *Review) refs(stored storedProposal, tables Tables) ([]row.Ref, error) {
	refs := make([]row.Ref, len(r.Rows))
	for n, heading := range r.Rows {
		t := tables[heading.Table]
		if t == nil {
			return nil, fmt.Errorf("occ: review %x is of table %s, which this DB does not define: construct the table first", r.ID, heading.Table)
		}
		var err error
		if refs[n], err = t.DecodeKey(stored.Rows[n].Key); err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// restore rebuilds in it.decided the change that the agent made, for the table as that is now: a
// migration may have added, renamed or dropped columns since.
func (it *Item) restore(r *Review, listed Row, stored storedRow) error {
	t := it.Table
	ch := &it.decided
	*ch = row.Change{
		Ref: it.Ref, Op: listed.Op, Basis: row.Reviewed, PreviousHolders: listed.Lapsed,
		Touches: stored.Touches || listed.Op == row.Touch,
		ReadAt:  time.UnixMicro(r.CreatedAt - listed.Age),
	}
	if stored.Seen == nil { // the row was absent
		return nil
	}
	// The row may since have been deleted and its key used again. To rule that out, validity.Check needs a
	// time at which no transaction can have been doing so.
	switch {
	case r.Held: // the commit that a gate rolled back had the row locked
		ch.WrittenAfter = ch.ReadAt
	case stored.WrittenAge != 0:
		ch.WrittenAfter = time.UnixMicro(r.CreatedAt - stored.WrittenAge)
	}

	proposed, err := decodeProposed(t, stored.Proposed)
	if err != nil {
		return err
	}
	sameVersion := it.Current.IsValid() && t.Version(it.Current) == listed.Version
	if it.seen, err = decodeSeen(t, stored.Seen, it.Current, sameVersion); err != nil {
		return err
	}

	// The agent never saw a column that is newer than the review. That is filled in from the current row,
	// so that it does not count as changed. But a delete would discard whatever has been written there
	// since, so for a delete it is left zero, and any other value counts as a change.
	filler := it.Current
	deletesUnseenWrites := ch.Op == row.Delete && !sameVersion
	if !filler.IsValid() || deletesUnseenWrites {
		filler = reflect.New(t.RowType).Elem()
	}
	ch.Seen = withColumns(t.WithVersion(filler, listed.Version), it.seen)
	if ch.Op != row.Delete {
		ch.Proposed = withColumns(ch.Seen, proposed)
		ch.Columns = slices.Sorted(maps.Keys(proposed))
	}
	ch.Depends = stored.DependsOn.parts(t)
	for _, i := range ch.Columns {
		if slices.Contains(stored.Replaces, t.Columns[i].Name) {
			ch.Replace(i)
		}
	}
	return nil
}

// withColumns returns a shallow copy of a row, with other values in some columns.
func withColumns(r reflect.Value, values map[int]reflect.Value) reflect.Value {
	r = govalue.Addressable(r)
	for i, v := range values {
		r.Field(i).Set(v)
	}
	return r
}

// apply works out what approval would make of the current row.
func (it *Item) apply() {
	ch := &it.decided
	if !ch.Proposed.IsValid() || !it.Current.IsValid() {
		return
	}
	it.result = it.Table.Clone(it.Current)
	for _, i := range ch.Columns {
		written := ch.Proposed.Field(i)
		overwrites := slices.Contains(it.answer.Changed, i)
		if overwrites && it.Table.Columns[i].JSON && !slices.Contains(ch.Replaces, i) {
			written, overwrites = mergeMembers(ch.Seen.Field(i), written, it.Current.Field(i))
		}
		it.result.Field(i).Set(written)
		if overwrites {
			it.overwritten = append(it.overwritten, i)
		}
	}
}

// isValid reports whether nothing that the decision depends on has changed.
func (it *Item) isValid() bool { return it.answer.Valid() && !it.touched }

// numbersWritten returns where approval would write a number in a column: one that the agent
// changed, or one that it would put back.
func (it *Item) numbersWritten(i int) []jsondoc.Path {
	ch := &it.decided
	if !slices.Contains(ch.Columns, i) {
		return nil
	}
	return slices.Concat(
		number.Changed(it.Table, i, ch.Seen.Field(i), ch.Proposed.Field(i)),
		number.Changed(it.Table, i, it.Current.Field(i), it.result.Field(i)),
	)
}

// writesNumber reports whether approval would write a number. A delete does away with all of a
// row's, and with whatever the row stands for as a guard.
func (it *Item) writesNumber() bool {
	writesOne := func(i int) bool { return len(it.numbersWritten(i)) > 0 }
	return it.decided.Op == row.Delete || slices.ContainsFunc(it.decided.Columns, writesOne)
}

// numberHasChanged reports whether another writer has changed a number in a column, which the
// decision read or which approval would write.
func (it *Item) numberHasChanged(i int) bool {
	ch := &it.decided
	matters := it.numbersWritten(i)
	if ch.Depends == nil && !it.Table.Ignores(i) {
		matters = append(matters, nil)
	}
	for _, part := range ch.Depends {
		if part.Column == i {
			matters = append(matters, part.Path)
		}
	}
	return number.Overlap(number.Changed(it.Table, i, ch.Seen.Field(i), it.Current.Field(i)), matters)
}

// change returns what approval does to the row as it is now.
func (it *Item) change() (row.Change, error) {
	decided := &it.decided
	ch := row.Change{
		Ref: it.Ref, Op: decided.Op, Seen: it.Current, ReadAt: it.readAt, Proposed: it.Table.Clone(it.result),
		Touches: decided.Touches, Depends: decided.Depends, Replaces: decided.Replaces, PreviousHolders: decided.PreviousHolders,
	}
	return ch, ch.Compare()
}

// gates names the gates that the proposal meets, on the row as it is now.
func (it *Item) gates(author row.Author) (names []string) {
	if !it.Current.IsValid() || !it.decided.Seen.IsValid() {
		return nil
	}
	ch, err := it.change()
	if err != nil {
		return nil
	}
	return gatesOf(&ch, author)
}

func gatesOf(ch *row.Change, author row.Author) (names []string) {
	if !ch.SubjectToRules() {
		return nil
	}
	write := &row.Write{Author: &author, Table: ch.Table, Old: ch.Seen, New: ch.Proposed}
	for _, r := range ch.Table.Rules {
		if r.Gate != nil && r.Gate(write) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Gates names the rules that held the write, and then any other gate that approval would pass.
func (p *Proposal) Gates() []string {
	names := slices.Clone(p.review.Rules)
	for n := range p.Items {
		for _, name := range p.Items[n].gates(p.review.Author()) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// IsStale reports whether something that the decision depends on has changed.
func (p *Proposal) IsStale() bool {
	return slices.ContainsFunc(p.Items, func(it Item) bool { return !it.isValid() })
}

// isAlreadySet reports whether a column has the value that approval would write.
func (it *Item) isAlreadySet(i int) bool {
	result, current := it.result.Field(i), it.Current.Field(i)
	if it.Table.Columns[i].JSON {
		return jsondoc.Alike(result, current)
	}
	return govalue.Same(result, current)
}
