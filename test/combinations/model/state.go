package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The numbers in the service's rules.
const (
	MaxAmount       = 150 // of an account, under [Checks]
	MaxSumOfItems   = 150 // of an account, under [Guards]
	LargeWithdrawal = 40  // the least that the gate holds, under [Gates]

	openingAmount = 100
)

// A State is all that a service has stored at one moment.
type State struct {
	Features Features

	rows map[Ref]record
	// money is what the accounts hold by the service's own count, from the calls that succeeded.
	money  int64
	outbox []string

	// named has every row that there has ever been, by its name.
	named   map[string]subject
	history []entry
	reviews []review
	keys    map[key]request
	leases  map[leaseKey]lease
	// waits holds the reviews that were stored under a claim.
	waits []wait
	// paused holds the calls that are interrupted, outermost first.
	paused []pausedCall
	// evictedClaims holds the labels of the claims that have lost their lease.
	evictedClaims []int

	// commits holds all that has been written, oldest first.
	commits []commit
	// restorations counts how often each row has come back from a delete, by its name.
	restorations map[string]int
}

// A record is a row, with counts that tell whether it has been written between two moments.
type record struct {
	Row
	writes [fieldCount]int
	// touches counts the writes to the items that the row guards, and its evictions.
	touches   int
	evictions int
	// plainWrites counts the writes that left no audit entry, as they went round occkit.
	plainWrites int
	// restorations counts how often a revert has brought the row back. To a decision, it is then another row.
	restorations int
}

func (r record) isSameRow(other record) bool {
	return r.Name == other.Name && r.restorations == other.restorations
}

// NewState returns the state that every script starts from.
func NewState(features Features) *State {
	s := &State{
		Features: features,
		rows:     map[Ref]record{},
		named:    map[string]subject{},
		keys:     map[key]request{},
		leases:   map[leaseKey]lease{},

		restorations: map[string]int{},
	}
	add := func(owner Caller, table string, row Row) {
		row.Name = fmt.Sprintf("#%s_%s%d", owner.User, table, row.ID)
		row.Tenant = owner.Tenant
		row.Owner = owner.User
		s.write(&Change{Ref: s.Ref(owner, table, row.ID), Row: row, Inserts: true})
	}
	add(alice, Accounts, Row{ID: 1, Amount: openingAmount})
	add(alice, Accounts, Row{ID: 2, Amount: openingAmount})
	add(carol, Accounts, Row{ID: 3, Amount: openingAmount})
	add(alice, Items, Row{ID: 1, Parent: 1, Amount: 20})
	if features.Has(Schemas) {
		add(carol, Accounts, Row{ID: 1, Amount: openingAmount})
	}
	s.money = sumOfAccounts(s.Rows())
	return s
}

// Clone returns a copy that later steps do not change.
func (s *State) Clone() *State {
	c := *s
	c.rows = maps.Clone(s.rows)
	c.outbox = slices.Clone(s.outbox)
	c.named = maps.Clone(s.named)
	c.history = slices.Clone(s.history)
	c.reviews = slices.Clone(s.reviews)
	c.keys = maps.Clone(s.keys)
	c.leases = maps.Clone(s.leases)
	c.waits = slices.Clone(s.waits)
	c.paused = slices.Clone(s.paused)
	c.evictedClaims = slices.Clone(s.evictedClaims)
	c.commits = slices.Clone(s.commits)
	c.restorations = maps.Clone(s.restorations)
	return &c
}

// Ref returns the row that a caller means by a key.
func (s *State) Ref(caller Caller, table string, id int64) Ref {
	ref := Ref{Table: table, ID: id}
	if s.Features.Has(Schemas) {
		ref.Schema = caller.Tenant
	}
	return ref
}

// TenantOf returns the tenant that a caller names on its context.
func (s *State) TenantOf(caller Caller) string {
	if s.Features.Has(NoTenant) {
		return ""
	}
	return caller.Tenant
}

// Rows returns the rows of all tables.
func (s *State) Rows() map[Ref]Row {
	rows := map[Ref]Row{}
	for ref, r := range s.rows {
		rows[ref] = r.Row
	}
	return rows
}

func (s *State) ignores(f field) bool {
	return f == beat && s.Features.Has(Ignore)
}

// write stores a change as the database would, with no rule and no record. An update changes
// only the fields that its decision changed.
func (s *State) write(c *Change) {
	switch {
	case c.Inserts:
		s.rows[c.Ref] = record{Row: c.Row, restorations: s.restorations[c.Row.Name]}
		s.named[c.Row.Name] = subject{c.Ref, c.Row}
	case c.Deletes:
		delete(s.rows, c.Ref)
	default:
		r := s.rows[c.Ref]
		for _, f := range c.written() {
			r.copyField(f, c.Row)
			r.writes[f]++
		}
		if s.Features.Has(Triggers) {
			r.Note = strings.ToUpper(r.Note)
		}
		s.rows[c.Ref] = r
	}
}

// sumOfItems adds up those of an account's items that a query can see.
func (s *State) sumOfItems(account Ref, visible func(Row) bool) int64 {
	var sum int64
	for ref, r := range s.rows {
		if ref.Table == Items && guardOf(ref, r.Row) == account && visible(r.Row) {
			sum += r.Amount
		}
	}
	return sum
}

func guardOf(ref Ref, item Row) Ref {
	return Ref{Schema: ref.Schema, Table: Accounts, ID: item.Parent}
}

func sumOfAccounts(rows map[Ref]Row) int64 {
	var sum int64
	for ref, row := range rows {
		if ref.Table == Accounts {
			sum += row.Amount
		}
	}
	return sum
}

// OutboxLine is what the effect writes for a change. A row that does not exist is the zero Row.
func OutboxLine(actor string, before, after Row) string {
	return fmt.Sprintf("%s: %s %d to %s %d", actor, before.Name, before.Amount, after.Name, after.Amount)
}

// CheckStored compares the state with what the database holds.
func (s *State) CheckStored(rows map[Ref]Row, outbox []string) *Fault {
	if sum := sumOfAccounts(rows); sum != s.money {
		return faultf("money was not conserved", "the accounts hold %d, and %d was paid in", sum, s.money)
	}
	for _, ref := range sortedRefs(rows, s.Rows()) {
		if got, want := rows[ref], s.rows[ref].Row; got != want {
			return faultf("a row is not as the serial order leaves it", "%s is %+v, want %+v", ref, got, want)
		}
	}
	got, want := slices.Sorted(slices.Values(outbox)), slices.Sorted(slices.Values(s.outbox))
	if !slices.Equal(got, want) {
		return faultf("the effects are not those of the commits", "the outbox has %q, want %q", got, want)
	}
	return nil
}

// sortedRefs returns the keys of some maps in a fixed order, each once.
func sortedRefs(all ...map[Ref]Row) []Ref {
	var refs []Ref
	for _, rows := range all {
		refs = slices.AppendSeq(refs, maps.Keys(rows))
	}
	slices.SortFunc(refs, func(a, b Ref) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(refs)
}
