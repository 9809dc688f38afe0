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
// of a row's lease, from [Table.Claim], may take it so from an owner whose lease ran out.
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

func (o Ownership[Row]) compile(_ *Row, t *row.Table) (r row.Rule, err error) {
	r = row.Rule{Name: cmp.Or(o.Name, "ownership"), ChecksActor: true}
	if o.Owner == nil {
		return r, errors.New("it needs an Owner function")
	}
	if len(o.Columns) > 0 && len(t.Columns) == 0 { // in Judge
		return r, errors.New("only its table knows its Columns: test it there")
	}
	owned, err := t.Indexes(o.Columns)
	r.Check = func(_ context.Context, _ any, w *row.Write) error {
		c, before, after := changeOf[Row](w), "", ""
		if c.Old != nil {
			before = o.Owner(*c.Old)
		}
		if c.New != nil {
			after = o.Owner(*c.New)
		}
		switch {
		case c.Override || c.Old == nil || c.New == nil:
		case before != after && after == c.Actor.ID && after != "" && slices.Contains(w.PreviousHolders, before):
			w.TookOverFrom = before
			return nil
		case before == after && len(owned) > 0 && !slices.ContainsFunc(t.Diff(w.Old, w.New), func(i int) bool { return slices.Contains(owned, i) }):
			return nil
		}
		return o.check(c, before, after)
	}
	return r, err
}

func (o Ownership[Row]) check(c Change[Row], before, after string) error {
	switch {
	case c.Override && (o.Supervisor == nil || !o.Supervisor(c.Actor)):
		return errors.New("only a supervisor may override")
	case c.Override:
		return nil
	case before != "" && before != c.Actor.ID:
		return errors.New("it has another owner, and only the owner may change it; choose other work, or wait until it is released")
	case before != "":
		return nil
	case after != "" && after != c.Actor.ID:
		return errors.New("an actor may claim it only for itself")
	case after == "" && c.Old != nil && (o.WhileFree == nil || !o.WhileFree(c)):
		return errors.New("it has no owner; claim it before you change it")
	}
	return nil
}
