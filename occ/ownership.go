package occ

import (
	"cmp"
	"errors"
)

// An Ownership is a [Rule] that gives a row one owner. While a row is owned, only
// its owner may change or delete it, which includes releasing it and handing it
// over. An actor claims a free row by writing its own ID as the owner.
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
}

func (o Ownership[Row]) compile(_ *Row, handle any) (rule, error) {
	r, _ := Check(cmp.Or(o.Name, "ownership"), o.check).compile(nil, handle)
	if o.Owner == nil {
		return r, errors.New("it needs an Owner function")
	}
	return r, nil
}

func (o Ownership[Row]) check(c Change[Row]) error {
	var before, after string
	if c.Old != nil {
		before = o.Owner(*c.Old)
	}
	if c.New != nil {
		after = o.Owner(*c.New)
	}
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
