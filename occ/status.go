package occ

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/contention"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/turns"
)

// A Turn says who has the turn on a row, and how many wait for it. It is as each process last
// reported it, which they do once a second.
type Turn struct {
	Tenant string `json:"tenant,omitempty"`
	Table  string `json:"table"`
	Key    string `json:"key"` // as in [Entry]
	// Actor is the ID of the one who has the turn, since a time by the clock of its process. Calls with
	// different [DependsOn] have a turn each, and this is the one who has had it longest.
	//
	// Since is zero if the holder is not known: it has only just begun, is of another tenant, or runs in
	// an older release of occkit.
	Actor string    `json:"actor"`
	Since time.Time `json:"since,omitzero"`
	// Waiting counts the calls that wait for the turn, in all processes.
	Waiting int `json:"waiting"`
}

// A RowStatus says who holds a row, and what waits on it.
type RowStatus struct {
	// Lease is nil unless the row is claimed, and Turn is nil unless calls queue for it.
	Lease *Lease
	Turn  *Turn
	// Reviews are the newest 100 of the open reviews that have read or would write the row, without their values.
	Reviews []Review
}

// Status says who holds a row's lease, who has its turn, how many wait, and which reviews are open
// on it. It waits for none of them. [Table.Evict] frees the row.
func (t *Table[Row, Key, DBTX]) Status(ctx context.Context, key Key) (RowStatus, error) {
	db := t.db
	s, err := db.contentionSession(ctx)
	if err != nil {
		return RowStatus{}, err
	}
	if err := s.RequireTenant(t.def); err != nil {
		return RowStatus{}, err
	}
	ref := t.def.Ref(key)
	current, err := s.Get(ctx, ref, driver.Statement{})
	if err != nil {
		return RowStatus{}, err
	}
	if !current.IsValid() {
		return RowStatus{}, ref.NotFound()
	}
	ref = ref.WithStoredKey(current)
	held, err := holdersOf(ctx, s, ref, current)
	if err != nil {
		return RowStatus{}, err
	}
	open, err := db.Reviews(ctx, ReviewQuery{Table: t.def.Name, Key: ref.Text})
	if err != nil {
		return RowStatus{}, err
	}

	status := RowStatus{Turn: held.turn, Reviews: open.Reviews}
	if held.lease == nil || held.leaseHasRunOut {
		return status, nil
	}
	shown, err := db.visibility(s).ShowsLease(ctx, *held.lease, lease.TakenAt(*held.lease))
	if shown {
		status.Lease = new(listedLease(*held.lease, s.Owning(t.def, current).Scope.Tenant()))
	}
	return status, err
}

// Turns lists the rows for which calls queue, those with the most waiters first: the rows of the tenant
// on ctx, and all for an operator. Each process reports its 256 longest queues.
func (db *DB) Turns(ctx context.Context) ([]Turn, error) {
	s, err := db.contentionSession(ctx)
	if err != nil {
		return nil, err
	}
	reported, err := contention.Turns(ctx, s)
	if err != nil {
		return nil, err
	}
	list := []Turn{}
	filter := db.visibility(s)
	for _, t := range reported {
		since := t.Since
		if since.IsZero() { // it names nobody, so any row that has the key may be meant
			since = time.Now()
		}
		shown, err := filter.ShowsContention(ctx, t.Owner, t.Table, t.Key, since.UnixMicro())
		if err != nil {
			return nil, err
		}
		if shown {
			list = append(list, Turn{Tenant: t.Owner.Tenant(), Table: t.Table, Key: t.Key, Actor: t.Actor, Since: t.Since, Waiting: t.Waiting})
		}
	}
	return list, nil
}

// holders are those who hold one row.
type holders struct {
	// lease is nil unless it has a holder. One that has run out can still write, until another takes it.
	lease          *driver.Lease
	leaseHasRunOut bool
	// turn is nil if nobody queues, and tickets are those that are first in the row's queues.
	turn    *Turn
	tickets []driver.Ticket
}

// holdersOf finds the holders of a row that the session has read.
func holdersOf(ctx context.Context, s session.Session, ref row.Ref, current reflect.Value) (held holders, _ error) {
	leases, now, err := lease.Claims(ctx, s, s.LeaseName(ref, current))
	if err != nil {
		return held, err
	}
	if stored := leases[0]; stored != nil && len(stored.Holder) > 0 {
		held.lease = stored
		held.leaseHasRunOut = stored.HeldUntil < now
	}
	held.turn, held.tickets, err = turnOn(ctx, s, ref, current)
	return held, err
}

// turnOn returns the turn on a row, or nil, and the ticket that is first in each of its queues.
func turnOn(ctx context.Context, s session.Session, ref row.Ref, current reflect.Value) (_ *Turn, first []driver.Ticket, _ error) {
	owner := s.Owning(ref.Table, current)
	reported, err := contention.Turns(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	turn := &Turn{Tenant: owner.Scope.Tenant(), Table: ref.Table.Name, Key: ref.Text}
	queues := turns.QueuesOf(s, ref)
	for _, t := range reported {
		isOfRow := t.Table == turn.Table && t.Key == turn.Key && slices.Contains(owner.Scopes(), t.Owner)
		if !isOfRow {
			continue
		}
		turn.Waiting += t.Waiting
		if turn.Since.IsZero() {
			turn.Actor, turn.Since = t.Actor, t.Since
		}
		for _, q := range t.Queues {
			if !slices.Contains(queues, q) {
				queues = append(queues, q)
			}
		}
	}

	// The tickets show the processes that have not reported, each of which has at least one call.
	lists, err := queue.List(ctx, s, queues)
	if err != nil {
		return nil, nil, err
	}
	waitingProcesses := 0
	for _, tickets := range lists {
		live := slices.DeleteFunc(tickets, func(t driver.Ticket) bool { return t.Remaining < 0 })
		if len(live) > 0 {
			first = append(first, live[0])
			waitingProcesses += len(live) - 1
		}
	}
	turn.Waiting = max(turn.Waiting, waitingProcesses)
	if first == nil && turn.Since.IsZero() && turn.Waiting == 0 {
		return nil, nil, nil
	}
	return turn, first, nil
}
