// Package commit makes decisions durable. Every write goes through [Commit], which
// locks, writes, judges and records, and finds out what became of a lost reply. It knows
// nothing of attempts, turns or options.
package commit

import (
	"context"
	"reflect"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Unit is what one caller wants. Nothing changes it once it is built.
type Unit struct {
	// Context is the caller's, for the unit's own code and for when it is sent alone.
	Context context.Context
	Author  row.Author
	Key     *Key // may be nil
	KeyTTL  time.Duration
	// Changes are written in their order.
	Changes []row.Change
	Fences  []Fence

	// Whole has the rows that were only read checked too, and the key name no row.
	Whole bool
	// Said, if set, gives the reason in the place of the author's, and whether the unit is
	// to be held for a person. Code that runs in the commit, as an insert's does, may say either.
	Said func() (reason string, asks bool)
	// Approved lets the unit past every gate.
	Approved bool
	// Audited has its writes recorded even for tables with no audit trail.
	Audited bool
	// Foreseen marks a row that was not read, but taken from a write that had yet to land.
	// Its version proves nothing, so its values are compared.
	Foreseen bool
	// Queue, if set, returns the queue of a guard, if the unit should give way to it.
	Queue func(guard row.Ref) []byte
}

// Reason returns why the unit is written, as far as has been said.
func (u *Unit) Reason() string {
	if u.Said == nil {
		return u.Author.Reason
	}
	reason, _ := u.Said()
	return reason
}

func (u *Unit) asks() (asks bool) {
	if u.Said != nil {
		_, asks = u.Said()
	}
	return asks
}

// A Key is an idempotency key, with what it is being used for.
type Key struct {
	Stored      []byte
	Given       string // as the caller knows it
	Fingerprint []byte
	// Alias is the fingerprint under the name of the row as it is stored, if that differs.
	Alias []byte
	// Replaces is the fingerprint of a stand-in under the key, which a fence deletes.
	Replaces []byte
	// Twins are its names in former scopes, where replicas that still use those will look.
	Twins [][]byte
}

// Rows returns what occ_keys is to hold: the key's own row, and its twins.
func (k *Key) Rows(own driver.Key) []driver.Key {
	rows := []driver.Key{own}
	for _, name := range k.Twins {
		own.IdemKey, own.OpID = name, []byte(ident.Twin)
		rows = append(rows, own)
	}
	return rows
}

// A Fence is one statement that must find its row for the unit to land. It runs while the
// unit's rows are locked.
type Fence struct {
	Query func(context.Context, driver.Store) error
	Lost  error
	// Pin writes the row that Query only locks. It is nil if Query writes it.
	Pin func(context.Context, driver.Store) error
}

// Queue makes the rest of a transaction depend on the fence.
func (f Fence) Queue(ctx context.Context, t *session.Txn) {
	if f.Pin != nil {
		pin(t, func() { t.Store(func(store driver.Store) error { return f.Pin(ctx, store) }, nil) })
	}
	t.Store(func(store driver.Store) error { return f.Query(ctx, store) }, func(found bool) error {
		if !found {
			return f.Lost
		}
		return nil
	})
}

// A Verdict is how a unit fared. Unless it is Landed or Unknown, nothing was written.
type Verdict int

// The verdicts.
const (
	Landed   Verdict = iota
	Stale            // Losses says which rows had moved
	Refused          // by Violations, or else with Err
	Held             // for a person, by Rules or by the unit itself
	Yielded          // to the queues of Guards
	KeyTaken         // another commit has the key
	Unknown          // Err says why
	Panicked         // in the user's code, with Panic
)

// An Outcome is a unit's verdict, with what goes with it.
type Outcome struct { //nolint:errname // it is an error only on its way out of a transaction
	Verdict Verdict
	// Results are the unit's changes as they landed or were held, and then those to guards.
	Results    []Result
	Losses     []Loss
	Violations []Violation
	Rules      []string
	Guards     []row.Ref
	Err        error
	Panic      any
}

// An Outcome ends a transaction as an error.
func (o *Outcome) Error() string { return "occ: the commit was rolled back" }

// A Result is a change that has been made.
type Result struct {
	row.Change
	Stored reflect.Value // as the commit leaves it; none after a read or a delete

	indirect  bool           // it is what the commit's other writes did to the row
	documents map[int][]byte // to store instead of what is proposed
	edited    []int          // those that differ from what was stored, even if their Go type rounds that away
	tookFrom  string
}

// Version returns the version that the commit leaves the row at.
func (r *Result) Version() int64 {
	switch r.Op {
	case row.Exec:
		return 0
	case row.Read:
		return r.Table.Version(r.Seen)
	}
	return r.Table.Version(r.Stored)
}

// A Loss is a change whose row has moved.
type Loss struct {
	row.Change
	Current reflect.Value // if it is known
}

// A Violation is one rule that a write broke.
type Violation struct {
	Row  row.Ref
	Rule string
	Err  error
}
