package commit

import (
	"context"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/preview"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Unit is what one caller wants committed, all or nothing. It is data: a commit neither changes
// it nor calls back into its caller.
type Unit struct {
	Author row.Author
	// Changes are written in their order.
	Changes []row.Change
	// IsWork marks a unit of work. The rows that it only read are checked too, and its key names no
	// row. Any other unit has exactly one change.
	IsWork bool

	// Key is the idempotency key, or nil. KeyTTL is how long a key is kept.
	Key    *Key
	KeyTTL time.Duration
	// Fences must all hold for the unit to commit.
	Fences []Fence

	// AsksForApproval has the unit held for a person, as a gate would.
	AsksForApproval bool
	// Approved lets the unit past every gate, unless it has a Shown.
	Approved bool
	// Shown is the preview of an action that a reviewer has approved, or nil. A unit that does not
	// match it is Held.
	Shown *preview.Shown
	// DryRun has the unit Held whatever the gates say, to show what it would write.
	DryRun bool
	// Input is that of the action which Author names, for a review to store.
	Input []byte
	// BeforeCommit, if it is not nil, runs once the rules have passed the unit.
	BeforeCommit row.Code
	// AlwaysAudit has its writes recorded even for tables with no audit trail.
	AlwaysAudit bool

	// RespectsQueues keeps the unit from writing a guard on which other calls queue, unless that
	// queue is one of Turns, in which the caller is first.
	RespectsQueues bool
	Turns          []dbformat.QueueID
}

// isPreviewed reports whether the unit makes a preview, or is compared with one.
func (u *Unit) isPreviewed() bool { return u.DryRun || u.Shown != nil }

// A Key is an idempotency key, with what it is being used for.
type Key struct {
	// Stored is the key as occ_keys has it, and Given is the key as the caller knows it.
	Stored []byte
	Given  string
	// Fingerprint is a hash of the request, which tells a repeat from another use of the key.
	Fingerprint []byte
	// Alias is the fingerprint under the row's key as that is stored, if the caller spelled it otherwise.
	Alias []byte
	// Replaces is the fingerprint with which a held request has reserved the key. A fence deletes that row.
	Replaces []byte
	// Copies are the key's names in the scopes that the caller's inherits from. Replicas that
	// still use those scopes look for it there.
	Copies [][]byte
}

// Rows returns what occ_keys is to hold: the key's own row, and its copies.
func (k *Key) Rows(own driver.Key) []driver.Key {
	rows := []driver.Key{own}
	for _, name := range k.Copies {
		copied := own
		copied.IdemKey = name
		copied.OpID = []byte(dbformat.CopyOpID)
		rows = append(rows, copied)
	}
	return rows
}

// A Fence is one statement that must find its row for the unit to commit, such as the one that
// checks a lease. It runs while the unit's rows are locked.
type Fence struct {
	Query func(context.Context, driver.Store) error
	// Lost is the unit's error if Query finds no row.
	Lost error
	// Write writes the row that Query only locks, for a cluster. It is nil if Query writes it.
	Write func(context.Context, driver.Store) error
}

// Queue makes the rest of a transaction depend on the fence.
func (f Fence) Queue(ctx context.Context, t *session.Txn) {
	if f.Write != nil {
		addToWriteSet(t, func() {
			t.Store(func(store driver.Store) error { return f.Write(ctx, store) }, nil)
		})
	}
	t.Store(func(store driver.Store) error { return f.Query(ctx, store) }, func(found bool) error {
		if !found {
			return f.Lost
		}
		return nil
	})
}
