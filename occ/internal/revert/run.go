package revert

import (
	"context"
	"slices"

	"github.com/occkit/occkit/occ/internal/row"
)

// A run takes some operations in turn, newest first, to plan or to apply their reverts.
type run struct {
	Source
	// trails has the rows that are still needed.
	trails map[rowName]*trail
	// carried weighs those of them that an operation has used already.
	carried carriedBytes
	undone  *undoneCommits
	// referrers has those that have been read so far.
	referrers map[*row.Table]referrers
}

// undoneCommits are those that a run has reverted or, in a plan, would have.
type undoneCommits struct {
	// order numbers them from 1.
	order map[string]int
	// logged counts those whose reverts are in the audit log. In a plan there are none.
	logged int
}

func (u *undoneCommits) add(commit string) { u.order[commit] = len(u.order) + 1 }

type rowName struct {
	table *row.Table
	key   string
}

func nameOf(ref row.Ref) rowName { return rowName{ref.Table, ref.Text} }

func newRun(src Source) *run {
	return &run{
		Source:    src,
		trails:    map[rowName]*trail{},
		carried:   carriedBytes{byTrail: map[*trail]int{}},
		undone:    &undoneCommits{order: map[string]int{}},
		referrers: map[*row.Table]referrers{},
	}
}

// each calls visit for some operations in their order, with their trails loaded.
func (r *run) each(ctx context.Context, operations []*Operation, visit func(*Operation) error) error {
	for _, op := range operations {
		r.expect(op)
	}
	for size := firstBatch; len(operations) > 0; {
		batch := operations[:min(size, len(operations))]
		operations = operations[len(batch):]
		unloaded := slices.DeleteFunc(r.trailsOf(batch...), (*trail).isLoaded)
		if err := load(ctx, r.Session, unloaded); err != nil {
			return err
		}
		size = nextBatch(len(batch), unloaded)
		for _, op := range batch {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := visit(op); err != nil {
				return err
			}
			r.release(op)
		}
	}
	return nil
}

// expect notes the rows that an operation will need.
func (r *run) expect(op *Operation) {
	for _, w := range op.Writes {
		tr := r.trails[nameOf(w.Row)]
		if tr == nil {
			tr = &trail{ref: w.Row, undone: r.undone, lowest: w.ID}
			r.trails[nameOf(w.Row)] = tr
		}
		tr.lowest = min(tr.lowest, w.ID)
		tr.remaining++
	}
}

// release forgets those of an operation's rows that no older one needs.
func (r *run) release(op *Operation) {
	for _, w := range op.Writes {
		tr := r.trails[nameOf(w.Row)]
		tr.remaining--
		r.carried.update(tr)
		if tr.remaining == 0 {
			delete(r.trails, nameOf(w.Row))
		}
	}
}

// trailsOf returns the trails of some operations, each once, and in the order in which rows are locked.
func (r *run) trailsOf(operations ...*Operation) (trails []*trail) {
	for _, op := range operations {
		for _, w := range op.Writes {
			trails = append(trails, r.trails[nameOf(w.Row)])
		}
	}
	slices.SortFunc(trails, func(a, b *trail) int { return a.ref.Compare(b.ref.ID) })
	return slices.Compact(trails)
}

// settle gives an operation its verdict. That names the write in the way only if the caller may see it.
func (r *run) settle(ctx context.Context, op *Operation, v *Verdict) error {
	op.Verdict = *v
	if v.Blocker == nil || v.Blocker.Operation == opOutside {
		return nil
	}
	mayBeHidden := v.Blocker.Inherited || r.Table(v.Blocker.TableName).Catalog.HasRowSecurity
	if !mayBeHidden {
		return nil
	}
	shown, err := r.NewFilter().ShowsEntry(ctx, v.Blocker.ForFilter(), v.Blocker.ID)
	if !shown {
		op.Blocker = nil
	}
	return err
}
