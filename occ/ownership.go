package occ

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/occkit/occkit/occ/internal/row"
)

// An Ownership is a [Rule] that gives a row one owner. While a row is owned, only
// its owner may change or delete it, which includes releasing it and handing it
// over. An actor claims a free row by writing its own ID as the owner. The holder
// of a row's lease, from [Table.Claim], may also claim it from an owner whose lease ran out.
type Ownership[Row any] struct {
	// Name names the rule in a refusal. The default is "ownership".
	Name string
	// Owner reads the owner's [Actor.ID] from a row. It is empty if the row is free.
	Owner func(Row) string
	// Supervisor reports whether an actor may use [Override]. If it is nil, none may.
	Supervisor func(Actor) bool
	// WhileFree reports whether a free row may be changed or deleted without a claim.
	// If it is nil it may not, which is what refuses the late write of an agent whose
	// row a supervisor has freed.
	WhileFree func(Change[Row]) bool
	// Columns, if it is not empty, limits the rule to those columns and the owner: anyone
	// may update the others.
	Columns []string
}

func (o Ownership[Row]) compile(_ *Row, t *row.Table) (row.Rule, error) {
	rule := row.Rule{Name: cmp.Or(o.Name, "ownership"), ChecksActor: true}
	if o.Owner == nil {
		return rule, errors.New("it needs an Owner function")
	}
	hasNoTable := len(t.Columns) == 0 // as in Judge
	if len(o.Columns) > 0 && hasNoTable {
		return rule, errors.New("only its table knows its Columns: test it there")
	}
	protected, err := t.Indexes(o.Columns)
	rule.Check = func(_ context.Context, _ any, w *row.Write) error { return o.checkWrite(t, protected, w) }
	return rule, err
}

// checkWrite applies the rule to a write. Protected lists the indexes of o.Columns.
func (o Ownership[Row]) checkWrite(t *row.Table, protected []int, w *row.Write) error {
	c := changeOf[Row](w)
	before := o.ownerOf(c.Old)
	after := o.ownerOf(c.New)
	if c.Override {
		return o.checkOverride(c.Actor)
	}
	if c.Old == nil || c.New == nil { // an insert or a delete
		return o.checkActor(c, before, after)
	}

	actorTakesIt := after != before && after != "" && after == c.Actor.ID
	ownersLeaseRanOut := slices.Contains(w.PreviousHolders, before)
	if actorTakesIt && ownersLeaseRanOut {
		w.TookOverFrom = before
		return nil
	}
	if before == after && len(protected) > 0 {
		isProtected := func(column int) bool { return slices.Contains(protected, column) }
		if !slices.ContainsFunc(t.Diff(w.Old, w.New), isProtected) {
			return nil
		}
	}
	return o.checkActor(c, before, after)
}

// ownerOf returns the owner of a row. It is empty if the row is free, or nil.
func (o Ownership[Row]) ownerOf(r *Row) string {
	if r == nil {
		return ""
	}
	return o.Owner(*r)
}

func (o Ownership[Row]) checkOverride(actor Actor) error {
	if o.Supervisor == nil || !o.Supervisor(actor) {
		return errors.New("only a supervisor may override")
	}
	return nil
}

// checkActor says whether the actor may make a change, given the row's owner before and after it.
func (o Ownership[Row]) checkActor(c Change[Row], before, after string) error {
	switch {
	case before != "" && before != c.Actor.ID:
		return errors.New("it has another owner, and only the owner may change it; choose other work, or wait until it is released")
	case before != "": // the actor owns it
		return nil
	case after != "" && after != c.Actor.ID:
		return errors.New("an actor may claim it only for itself")
	case after != "": // the actor claims it
		return nil
	case c.Old == nil: // it is inserted free
		return nil
	case o.WhileFree == nil || !o.WhileFree(c):
		return errors.New("it has no owner; claim it before you change it")
	}
	return nil
}
