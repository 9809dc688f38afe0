package revert

import (
	"cmp"
	"context"
	"slices"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// The limits of a plan, which holds its entries in memory.
const (
	MaxEntries = 50_000
	// MaxBytes counts their audited values and their reasons.
	MaxBytes = 64 << 20
)

const (
	// entriesPerQuery is the most entries that are read at a time. Each may have a whole row.
	entriesPerQuery = 256
	// The entries of a commit have ids near each other, between which come those of the commits beside it.
	// The search for them widens by a factor, a few times.
	nearIDs, widening, widenings = 64, 64, 2
)

var errTooLarge = failure.Invalid("a plan holds at most %d writes, with %d MiB of audited values and reasons: "+
	"revert a shorter time first, starting with the latest", MaxEntries, MaxBytes>>20)

// A selection gathers the commits that a query selects.
type selection struct {
	Source
	byCommit map[string]*selected
	// entries and bytes are what it holds so far.
	entries, bytes int
}

// A selected is a commit whose entries are being gathered.
type selected struct {
	Operation
	// found has the ids of the entries so far, hidden ones too.
	found []int64
	// wanted says that the query selects one of its writes, and hasHidden that the caller cannot see one.
	wanted, hasHidden bool
	// hasUnlogged says that it also changed a row with no entry, and isPruned that some of its entries are gone.
	hasUnlogged, isPruned bool
	// problem is the first reason why its entries cannot be reverted.
	problem *Verdict
}

// selectOperations returns the commits that have a write which a query selects, newest first. Each is Ready,
// unless its own entries rule a revert out.
func selectOperations(ctx context.Context, src Source, q auditlog.Query) ([]*Operation, error) {
	search := auditlog.NewSearch(src.Session, q)
	tooLarge, err := search.Exceeds(ctx, MaxEntries)
	if err != nil {
		return nil, err
	}
	if tooLarge {
		return nil, errTooLarge
	}
	sel := &selection{Source: src, byCommit: map[string]*selected{}}
	if err := sel.read(ctx, search); err != nil {
		return nil, err
	}

	var wanted []*selected
	for _, op := range sel.byCommit {
		if op.wanted && !sel.revertsAnother(op) {
			wanted = append(wanted, op)
		}
	}
	operations := make([]*Operation, len(wanted))
	for i, op := range wanted {
		if err := sel.complete(ctx, op); err != nil {
			return nil, err
		}
		operations[i] = op.finish()
	}
	slices.SortFunc(operations, func(a, b *Operation) int { return cmp.Compare(b.Entries[0].ID, a.Entries[0].ID) })
	return operations, nil
}

// revertsAnother reports whether a commit is the revert of another that is selected. To undo both would
// only come to the same.
func (sel *selection) revertsAnother(op *selected) bool {
	other := sel.byCommit[op.Entries[0].Reverts]
	return other != nil && other.wanted
}

// read adds all the entries that a search finds.
func (sel *selection) read(ctx context.Context, search *auditlog.Search) error {
	for !search.Done() {
		entries, err := search.Next(ctx, entriesPerQuery)
		if err != nil {
			return err
		}
		filter := sel.NewFilter() // for each page, since it keeps the rows that it has read
		floor := auditlog.LowestID(entries)
		for i := range entries {
			if err := sel.add(ctx, filter, &entries[i], floor); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sel *selection) add(ctx context.Context, filter *tenancy.Filter, e *auditlog.Entry, floor int64) error {
	op := sel.byCommit[e.CommitID()]
	if op == nil {
		op = &selected{Operation: Operation{Commit: e.CommitID()}}
		sel.byCommit[op.Commit] = op
	}
	at, isKnown := slices.BinarySearchFunc(op.found, e.ID, func(a, b int64) int { return cmp.Compare(b, a) })
	if isKnown {
		return nil
	}
	op.found = slices.Insert(op.found, at, e.ID)

	shown, err := filter.ShowsEntry(ctx, e.ForFilter(), floor)
	if err != nil {
		return err
	}
	if shown {
		op.add(e, sel.Table(e.TableName))
		sel.bytes += shownBytes(e)
	} else if changesValues(e) {
		op.hasHidden = true
	}
	sel.entries++
	if sel.entries > MaxEntries || sel.bytes > MaxBytes {
		return errTooLarge
	}
	return nil
}

func shownBytes(e *auditlog.Entry) int {
	size := len(e.Reason)
	for _, value := range e.Old {
		size += len(value)
	}
	for _, value := range e.New {
		size += len(value)
	}
	for _, edit := range e.Edits {
		size += len(edit.From) + len(edit.To)
	}
	return size
}

// add adds an entry that the caller may see. Its table may be nil.
func (op *selected) add(e *auditlog.Entry, t *row.Table) {
	light := *e
	light.Kept = nil
	light.ChangedValues = ""
	op.Entries = append(op.Entries, light)

	if e.Commit != nil {
		op.hasUnlogged = op.hasUnlogged || e.Commit.Unlogged
		op.hasHidden = op.hasHidden || e.Commit.AcrossTenants
	}
	isWrite := changesValues(e)
	op.wanted = op.wanted || isWrite
	if !isWrite && !e.AskedToTouch { // its guard rule will touch it again
		return
	}
	ref, problem := rowOf(e, t, isWrite)
	if problem != nil {
		op.problem = cmp.Or(op.problem, problem)
		return
	}
	op.Writes = append(op.Writes, Write{Row: ref, ID: e.ID})
	if isWrite {
		op.noteCaveats(e, t)
	}
}

// rowOf returns the row of an entry, or why a revert cannot write it.
func rowOf(e *auditlog.Entry, t *row.Table, isWrite bool) (row.Ref, *Verdict) {
	switch {
	case t == nil:
		return row.Ref{}, verdict(NotKept, "the table %s is not defined on this DB", e.TableName)
	case isWrite && !t.Revertible:
		return row.Ref{}, verdict(NotKept, "the table %s is not Revertible", t.Name)
	}
	ref, found := t.RefOfRecord(e.Key, e.RowKey)
	switch {
	case !found:
		return ref, verdict(NotKept, "the key of its row of %s was not kept", t.Name)
	case isWrite && e.Kept == nil:
		return ref, notKept(ref, e)
	}
	return ref, nil
}

func notKept(ref row.Ref, e *auditlog.Entry) *Verdict {
	if e.Erased {
		return verdict(NotKept, "the records of %s have been erased", ref)
	}
	return verdict(NotKept, "the values of %s were not kept", ref)
}

// noteCaveats notes what a write may have done beyond its row.
func (op *selected) noteCaveats(e *auditlog.Entry, t *row.Table) {
	if e.Commit != nil && e.Commit.Exec {
		op.addCaveat("what its Exec did is not undone")
	}
	if e.Commit != nil && e.Commit.InCallersTx {
		op.addCaveat("it was part of the service's own transaction, whose other statements are not undone")
	}
	if len(t.Effects) > 0 {
		op.addCaveat("what the effects of " + t.Name + " did is not undone, and they run for the revert too")
	}
	if t.Catalog.HasKnownTriggers {
		op.addCaveat("what the triggers of " + t.Name + " did is not undone, and they run for the revert too")
	}
	if t.Guarded() {
		op.addCaveat("the guarded rules of " + t.Name + " are asked only when it is reverted")
	}
}

func (op *Operation) addCaveat(caveat string) {
	if !slices.Contains(op.Caveats, caveat) {
		op.Caveats = append(op.Caveats, caveat)
	}
}

// complete adds the entries of a commit that the query has not selected.
func (sel *selection) complete(ctx context.Context, op *selected) error {
	known := op.Entries[0]
	if known.Commit == nil {
		return nil
	}
	extent, err := auditlog.ExtentOf(ctx, sel.Session, &known)
	if err != nil {
		return err
	}
	distance := int64(extent.Entries + nearIDs)
	for range widenings + 1 {
		if len(op.found) >= extent.Entries {
			break
		}
		for _, actor := range extent.Actors {
			search := auditlog.CommitSearch(sel.Session, known.OpID, actor, extent.IDs, distance)
			if err := sel.read(ctx, search); err != nil {
				return err
			}
		}
		distance *= widening
	}
	op.hasHidden = op.hasHidden || extent.HasOtherScopes
	startMayBePruned, err := extent.StartMayBePruned(ctx, sel.Session)
	op.isPruned = startMayBePruned || len(op.found) < extent.Entries
	return err
}

// finish returns the operation, once all its entries have been added.
func (op *selected) finish() *Operation {
	slices.SortFunc(op.Entries, func(a, b auditlog.Entry) int { return cmp.Compare(b.ID, a.ID) })
	slices.SortFunc(op.Writes, func(a, b Write) int { return cmp.Compare(b.ID, a.ID) })
	op.Verdict = *op.verdict()
	if op.Status != Ready {
		op.Caveats = nil
	}
	return &op.Operation
}

func (op *selected) verdict() *Verdict {
	switch {
	case op.problem != nil:
		return op.problem
	case op.Entries[0].Commit == nil:
		return verdict(NotKept, "its values were not kept")
	case op.hasUnlogged:
		return verdict(NotKept, "it also wrote a table that has no audit trail")
	case op.hasHidden:
		return verdict(Hidden, "it also wrote a row that the caller cannot read")
	case op.isPruned:
		return verdict(Pruned, "some of its entries have been pruned")
	}
	return &Verdict{Status: Ready}
}
