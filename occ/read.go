package occ

import (
	"context"
	"reflect"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/turn"
)

// read returns a change with the row to decide on, or none, once the call has the turn that
// it needs.
//
// On a quiet row this is one query. The get itself checks that nobody is queueing
// and that the key is new, and only if it finds nothing does the call ask why.
func (c *call) read(ctx context.Context, ch row.Change) (_ row.Change, err error) {
	t := ch.Table
	q, joins := c.queueToJoin(&ch)
	// Until its decision has shown that it is no heartbeat, a call does not wait.
	patient := len(t.Ignore) == 0 || c.op != OpUpdate || c.attempts > 0 || c.turnFirst || ch.Depends != nil
	// Callers that only row security keeps apart share their queues, so the row must show first.
	hidden := t.Catalog.Secured && c.session.Scope.Tenant() == ""
	if joins && patient && t.Exact() && !hidden && (c.turnFirst || c.busy(q)) {
		return c.readInTurn(ctx, ch)
	}
	var gate driver.Statement
	if c.op != OpWork { // which has looked already
		gate.Unless = c.request.lookups(ctx, c.session)
	}
	if joins {
		gate.Unless = append(gate.Unless, func(store driver.Store) error {
			_, err := store.AnyTicket(ctx, q[:])
			return err
		})
	}
	given, gated := ch.ID, t.Generated() && !c.session.Joined
	if gated {
		if ch, err = c.get(ctx, ch, gate); err != nil || gate.Unless == nil {
			return ch, err
		}
	}
	passed := gated && ch.Seen.IsValid()
	if !passed {
		if c.op != OpWork {
			if err := c.checkKey(ctx); err != nil {
				return ch, err
			}
		}
		if ch, err = c.get(ctx, ch, driver.Statement{}); err != nil || !ch.Seen.IsValid() {
			return ch, err
		}
	}
	// The row's queue goes by the key that it is stored with.
	if q, joins = c.queueToJoin(&ch); joins && (c.turnFirst || c.busy(q) || (!passed || ch.ID != given) && c.queued(ctx, q)) {
		if patient {
			return c.readInTurn(ctx, ch)
		}
		c.queues.found = true
	}
	return ch, nil
}

func (c *call) readInTurn(ctx context.Context, ch row.Change) (row.Change, error) {
	came := time.Now()
	if err := c.takeTurns(ctx, false, &ch); err != nil {
		return ch, err
	}
	// A row that was stored while the call waited, and just now, is as good as a read.
	if c.op != OpWork {
		if n := c.queues.Note(); n != nil && n.Given == ch.ID && n.Sent.After(came) && time.Since(n.Landed) < quickDecision {
			ch.Seen, ch.ReadAt, ch.Ref = n.Row, n.Sent, ch.Found(n.Row)
			return ch, nil
		}
	}
	return c.read(ctx, ch)
}

// commitAndNote commits an update, and spares the next in line its read. A slow decision is
// worth the read, which finds a key that has been used meanwhile. So is a row that the pool or
// the database may hide from the next caller.
func (c *call) commitAndNote(ctx context.Context, d *decision, ch row.Change) error {
	t, sent := ch.Table, time.Now()
	err := c.commit(ctx, d, ch)
	if err == nil && c.queues.Count() == 1 && ch.Op == row.Update && c.result.wrote && c.took < quickDecision &&
		c.session.Traits.NoHooks && !t.Catalog.Secured && !t.Catalog.Defers && t.Generated() && len(t.Ignore) == 0 && ch.Depends == nil {
		c.queues.LeaveNote(&turn.Note{Given: c.ref.ID, Row: t.Clone(c.result.row), Sent: sent, Landed: time.Now()})
	}
	return err
}

func (c *call) get(ctx context.Context, ch row.Change, how driver.Statement) (_ row.Change, err error) {
	ch.ReadAt = time.Now()
	ch.Seen, err = c.session.Get(ctx, ch.Ref, how)
	ch.Ref = ch.Found(ch.Seen)
	return ch, err
}

// readMany is read for several rows of a work at once. It looks at their queues beside them.
func (c *call) readMany(ctx context.Context, changes []row.Change) (err error) {
	if len(changes) == 1 {
		changes[0], err = c.read(ctx, changes[0])
		return err
	}
	for {
		var (
			queues  []turn.Queue
			waiting []*row.Change
			began   = time.Now()
			found   = make([]reflect.Value, len(changes))
		)
		for i := range changes[:min(len(changes), driver.MaxList)] {
			if q, joins := c.queueToJoin(&changes[i]); joins {
				queues, waiting = append(queues, q), append(waiting, &changes[i])
			}
		}
		tickets := make([][]driver.Ticket, len(queues))
		err := c.session.Do(ctx, driver.Read, func(t *session.Txn) error {
			for i, ch := range changes {
				t.Read(ch.Ref, driver.Statement{}, &found[i])
			}
			turn.Look(ctx, t, queues, tickets)
			return nil
		})
		for i := range changes {
			ch := &changes[i]
			ch.Seen, ch.ReadAt, ch.Ref = found[i], began, ch.Found(found[i])
		}
		var contested []*row.Change
		for i, q := range queues {
			if _, joins := c.queueToJoin(waiting[i]); joins && (c.turnFirst && i < spareTurns || turn.Live(tickets[i]) || c.busy(q)) {
				contested = append(contested, waiting[i])
			}
		}
		if err != nil || contested == nil {
			return err
		}
		if err := c.takeTurns(ctx, false, contested...); err != nil {
			return err
		}
	}
}
