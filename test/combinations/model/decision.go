package model

import (
	"fmt"
	"slices"
)

// A Source is where a decision gets its rows: from occkit, or from the model.
type Source struct {
	Get func(Ref) (row Row, found bool)
	// SumOfItems is the service's own query, which sees the items of every tenant.
	SumOfItems func(account Ref) int64
}

// A Decision is one run of an operation's function: what it read, and what it wants written.
type Decision struct {
	Changes []*Change
	// Saw spells out every value that the decision depends on. Two runs that saw the same
	// decide the same.
	Saw string
	// Refused says that it ends the call with an error of the service's own.
	Refused bool

	// paidIn is the money that the service believes to have come in, if this is committed.
	paidIn int64
	// reverts is the id of the commit that it undoes, if it is a revert.
	reverts string

	state  *State
	step   Step
	source Source
}

// A Change is one row of a decision. It writes nothing if the decision left the row alone.
type Change struct {
	Ref Ref
	// Row is the row as the decision left it.
	Row                     Row
	Found, Inserts, Deletes bool

	// seen is the row as it was read, and guardSeen is an item's account at that moment.
	seen, guardSeen record
}

// Decide runs a step's decision. It does not change the state.
func (s *State) Decide(step Step, source Source) *Decision {
	d := &Decision{state: s, step: step, source: source}
	step.Operation.decide(d, step)
	return d
}

// get returns a row of the operation's table for the decision to change, or nil if there is none.
func (d *Decision) get(id int64) *Row {
	ref := d.state.Ref(d.step.Caller, d.step.Operation.Table, id)
	// The counts of writes are taken first, since the source may pause after its read.
	seen := d.state.rows[ref]
	guardSeen := d.state.rows[guardOf(ref, seen.Row)]
	row, found := d.source.Get(ref)
	seen.Row = row

	c := &Change{Ref: ref, Row: row, Found: found, seen: seen, guardSeen: guardSeen}
	d.Changes = append(d.Changes, c)
	if !found {
		d.Saw += fmt.Sprintf("no %s; ", ref)
		return nil
	}
	d.Saw += row.Name
	for _, f := range d.dependencies() {
		d.Saw += fmt.Sprintf(" %s=%v", fieldNames[f], row.get(f))
	}
	d.Saw += "; "
	return &c.Row
}

func (d *Decision) sumOfItems(account int64) int64 {
	sum := d.source.SumOfItems(d.state.Ref(d.step.Caller, Accounts, account))
	d.Saw += fmt.Sprintf("items add up to %d; ", sum)
	return sum
}

// insert adds a row of the caller's own. An operator adds one for Alice.
func (d *Decision) insert(table string, row Row) {
	owner := d.step.Caller
	if owner.IsOperator() {
		owner = alice
	}
	row.Name = fmt.Sprintf("#%s%d", d.step.Caller.User, d.step.Label)
	row.Tenant = owner.Tenant
	row.Owner = owner.User

	ref := d.state.Ref(d.step.Caller, table, row.ID)
	d.Changes = append(d.Changes, &Change{Ref: ref, Row: row, Inserts: true})
}

// dependencies returns the fields that must hold still, in each row, for the decision to stand.
func (d *Decision) dependencies() []field {
	uses := d.step.Operation.uses
	if d.step.With.Has(DependsOn) {
		return uses
	}
	var fields []field
	for f := range fieldCount {
		if !d.state.ignores(f) || slices.Contains(uses, f) {
			fields = append(fields, f)
		}
	}
	return fields
}

// DependsOn returns the names that the operation gives to DependsOn.
func (a *Operation) DependsOn() []string {
	var names []string
	for _, f := range a.uses {
		names = append(names, fieldNames[f])
	}
	return names
}

// written returns the fields that an update changes.
func (c *Change) written() []field {
	return differences(c.seen.Row, c.Row)
}

// Writes reports whether the change does more than read.
func (c *Change) Writes() bool {
	return c.Inserts || c.Deletes || len(c.written()) > 0
}

func (d *Decision) writes() bool {
	return slices.ContainsFunc(d.Changes, (*Change).Writes)
}

// A staleness says how a decision has aged. A greater one is worse.
type staleness int

const (
	// fresh means that nothing has happened that the decision depends on. It must stand.
	fresh staleness = iota
	// doubtful means that occkit may take it either way, as when a value has changed and changed back.
	doubtful
	// stale means that something has changed that the decision depends on.
	stale
	// gone means that a row has been deleted, whether or not another has its key now.
	gone
)

// stalenessOf judges a decision on the rows as they are now.
func (s *State) stalenessOf(d *Decision) staleness {
	worst := fresh
	for _, c := range d.Changes {
		worst = max(worst, s.stalenessOfRow(d, c))
	}
	return worst
}

func (s *State) stalenessOfRow(d *Decision, c *Change) staleness {
	now := s.rows[c.Ref]
	switch {
	case c.Inserts:
		return fresh
	case !c.Found && now.Name != "" && s.canRead(d.step.Caller, c.Ref, now.Row):
		return stale
	case !c.Found:
		return fresh
	case !now.isSameRow(c.seen):
		return gone
	}

	worst := fresh
	for _, f := range d.dependencies() {
		if now.get(f) != c.seen.get(f) {
			return stale
		}
		if now.writes[f] != c.seen.writes[f] {
			worst = doubtful
		}
	}
	switch {
	case now.touches == c.seen.touches:
		return worst
	case d.step.With.Has(DependsOn):
		return doubtful // the manual does not say whether a touch counts
	default:
		return stale
	}
}
