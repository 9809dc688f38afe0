package occ

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/contention"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/locking"
	"github.com/occkit/occkit/occ/internal/row"
)

// evictLockWait is how long an eviction waits for a row that a transaction has locked.
const evictLockWait = 5 * time.Second

// Evict frees a row that is stuck: it ends the row's lease and its turn. It needs an actor on ctx. If
// nobody holds the row, it does nothing.
//
// The old holders are fenced. Each write under the lease is [ErrLeaseLost] from now on, and the claim
// counts as [Lease.Unfinished]. The eviction also touches the row, as [Rows.Touch] does, so a decision
// that is under way cannot commit, and runs again. That touch is in the row's history, with the actor
// and with whom it has evicted.
//
// Calls that wait in other processes than the holder's go on at once, and those behind it in its own
// within two seconds. Evict cannot end a database's lock, as from [Lock], and then returns [ErrLocked].
func (t *Table[Row, Key, DBTX]) Evict(ctx context.Context, key Key) error {
	return t.db.evict(ctx, t.def.Ref(key))
}

// Evict is [Table.Evict] for a row that a [Lease], a [Turn] or a [HotRow] names. Its table must be
// defined on the DB.
func (db *DB) Evict(ctx context.Context, table, key string) error {
	t := db.table(table)
	if t == nil {
		return failure.Invalid("table %q is not defined on this DB: evict from a service that has it", table)
	}
	ref, ok := t.RefOfRecord(nil, key)
	if !ok {
		return failure.Invalid("this text does not spell a key of %s in full: call Evict on the table, with the key itself", t.Name)
	}
	return db.evict(ctx, ref)
}

func (db *DB) evict(ctx context.Context, ref row.Ref) error {
	switch {
	case ActorFrom(ctx).ID == "":
		return failure.Invalid("Evict needs an actor on its context, for the audit trail: use WithActor")
	case db.joined:
		return failure.Invalid("Evict cannot be part of your own transaction")
	}
	db.contention.Flush(ctx)
	c := &call{db: db, op: OpUpdate, ref: ref}
	return c.run(db.withoutRequestAndClaims(ctx), []Option{Lock(evictLockWait)}, c.evict)
}

// evict is the life of an eviction. One commit touches the row, and ends its lease and its turn. It
// locks the row first, since on a busy one it could lose any number of attempts.
func (c *call) evict(ctx context.Context) error {
	current, err := c.session.Get(ctx, c.ref, driver.Statement{})
	if err != nil {
		return err
	}
	if !current.IsValid() {
		return c.ref.NotFound()
	}
	ref := c.ref.WithStoredKey(current)
	held, err := holdersOf(ctx, c.session, ref, current)
	if err != nil {
		return err
	}
	if held.lease == nil && held.turn == nil {
		return nil
	}
	eviction := contention.NewEviction(c.session, ref.ID, held.tickets)

	locks := locking.NewSet(ctx, locking.Options{Wait: c.lockWait})
	defer locks.Release()
	changes := []row.Change{{Ref: ref, Op: row.Touch, Touches: true, Evicts: true}}
	if err := locks.Read(ctx, c.session, changes); err != nil {
		return err
	}
	c.session = locks.Hold(c.session)
	touch := &changes[0]
	if !touch.Seen.IsValid() {
		return ref.NotFound()
	}
	touch.Proposed = touch.Table.Clone(touch.Seen)

	c.attempts = 1
	c.reason = held.describeEviction()
	u, err := c.unit(ctx, c.author(ctx, new(decision)), changes)
	if err != nil {
		return err
	}
	u.AlwaysAudit = true
	u.Fences = append(held.releaseLease(), eviction.Statements()...)
	if _, err := c.send(ctx, u); err != nil {
		return err
	}
	c.db.contention.EndTurns(c.session, eviction)
	return nil
}

// releaseLease returns the statement that ends the lease as unfinished, if there is one to end.
func (held holders) releaseLease() []commit.Fence {
	if held.lease == nil {
		return nil
	}
	release := func(ctx context.Context, store driver.Store) error {
		const uncounted = 0
		return store.ReleaseLease(ctx, uncounted, held.lease.Name, held.lease.Holder)
	}
	return []commit.Fence{{Query: release}}
}

// describeEviction returns the reason for the audit trail, such as: evicted the lease of "agent-a".
func (held holders) describeEviction() string {
	var ended []string
	if held.lease != nil {
		ended = append(ended, "the lease"+ofActor(held.lease.Actor))
	}
	if held.turn != nil {
		ended = append(ended, "the turn"+ofActor(held.turn.Actor))
	}
	return "evicted " + strings.Join(ended, " and ")
}

func ofActor(id string) string {
	if id == "" {
		return ""
	}
	return fmt.Sprintf(" of %q", id)
}
