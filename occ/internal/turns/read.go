package turns

import (
	"context"
	"reflect"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// Read returns the change of a lone update or delete with the row to decide on, or none, once the
// call has the turn that it needs. If the change's Basis is Speculative, no answer may rest on that
// row before [Call.Commit] or [Call.Confirm] has checked it.
func (c *Call) Read(ctx context.Context, ch row.Change) (row.Change, error) {
	c.given = ch.ID
	c.pending = nil
	if c.sharesCommit(ch.Table) {
		if err := c.lineUp(ctx, &ch); err != nil {
			return ch, err
		}
		if c.pending != nil { // it has been handed a speculative row
			return ch, nil
		}
	}
	return c.read(ctx, ch)
}

// read reads one row, in turn if others queue for it.
//
// On a quiet row this is one query. The get itself checks that nobody is queueing and that the key
// is new, and only if it finds nothing does the call ask why.
func (c *Call) read(ctx context.Context, ch row.Change) (row.Change, error) {
	q, joins := c.queueToJoin(&ch)
	if joins && c.queuesBeforeRead(&ch, q) {
		return c.readInTurn(ctx, ch)
	}

	given := ch.ID
	quiet, err := c.getUnlessContested(ctx, &ch, q, joins)
	if err != nil || !ch.Seen.IsValid() {
		return ch, err
	}
	if ch.ID != given { // the row's queue goes by the key that it is stored with
		quiet = false
		q, joins = c.queueToJoin(&ch)
	}
	if !joins {
		c.noteVisible(q)
		return ch, nil
	}
	switch {
	case !c.isContested(ctx, q, quiet):
		c.noteVisible(q)
	case c.mayBeHeartbeat(&ch):
		c.passedQueue = true
	default:
		return c.readInTurn(ctx, ch)
	}
	return ch, nil
}

// isContested reports whether the call should queue for a row that it has read. Quiet says that the
// read has found the row's queue in the database empty.
func (c *Call) isContested(ctx context.Context, q dbformat.QueueID, quiet bool) bool {
	if c.First || c.busyHere(q) {
		return true
	}
	return !quiet && c.busyAnywhere(ctx, q)
}

// queuesBeforeRead reports whether the call knows without a read that it has to take its turn.
func (c *Call) queuesBeforeRead(ch *row.Change, q dbformat.QueueID) bool {
	if !c.First && !c.busyHere(q) {
		return false
	}
	return ch.Table.HasIntegerKey() && c.knowsRowIsVisible(ch, q) && !c.mayBeHeartbeat(ch)
}

// knowsRowIsVisible reports whether the call may wait for a row that it has not read. Nobody waits
// for a row that they cannot see.
func (c *Call) knowsRowIsVisible(ch *row.Change, q dbformat.QueueID) bool {
	switch {
	case ch.Seen.IsValid(), !c.session.MayHide(ch.Table):
		return true
	case c.session.MayQueueOnHiddenRow(ch.Table):
		return false
	}
	return c.service.lines.Visible(q, c.session.BatchKey)
}

// noteVisible tells those who line up behind the call that it has found the row.
func (c *Call) noteVisible(q dbformat.QueueID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holder.NoteVisible(q)
}

// getUnlessContested reads a change's row, unless the call's key is taken. It reports whether the
// row's queue is known to be empty, if the call would join that.
func (c *Call) getUnlessContested(ctx context.Context, ch *row.Change, q dbformat.QueueID, joins bool) (quiet bool, _ error) {
	request := c.Request
	if c.isWork() { // it has looked for its key before its first read
		request = nil
	}
	if ch.Table.Generated() && !c.session.Joined {
		unless := request.Lookups(ctx, c.session)
		if joins {
			unless = append(unless, func(store driver.Store) error {
				_, err := store.AnyTicket(ctx, q[:])
				return err
			})
		}
		err := c.get(ctx, ch, driver.Statement{Unless: unless})
		if err != nil || ch.Seen.IsValid() || unless == nil {
			return true, err
		}
	}
	if err := request.Check(ctx, c.session); err != nil {
		return false, err
	}
	return false, c.get(ctx, ch, driver.Statement{})
}

func (c *Call) get(ctx context.Context, ch *row.Change, how driver.Statement) (err error) {
	ch.ReadAt = time.Now()
	ch.Seen, err = c.session.Get(ctx, ch.Ref, how)
	ch.Ref = ch.WithStoredKey(ch.Seen)
	return err
}

// readInTurn waits for a row's turn. It then reads the row, unless the call before has handed that over.
func (c *Call) readInTurn(ctx context.Context, ch row.Change) (row.Change, error) {
	came := time.Now()
	if err := c.takeTurns(ctx, false, ch); err != nil {
		return ch, err
	}
	c.noteVisible(c.queueOf(&ch))
	if !c.isWork() && c.receiveRow(&ch, came) {
		return ch, nil
	}
	return c.read(ctx, ch)
}

// ReadMany is Read for the rows of a unit of work. It reads their queues in the same batch.
func (c *Call) ReadMany(ctx context.Context, changes []row.Change) (err error) {
	if len(changes) == 1 {
		changes[0], err = c.read(ctx, changes[0])
		return err
	}
	for {
		contested, err := c.getMany(ctx, changes)
		if err != nil || contested == nil {
			return err
		}
		if err := c.takeTurns(ctx, false, contested...); err != nil {
			return err
		}
	}
}

// getMany reads the rows of some changes, and returns those for which the call has to queue.
func (c *Call) getMany(ctx context.Context, changes []row.Change) (contested []row.Change, _ error) {
	var (
		queues   []dbformat.QueueID
		changeOf []int // for each queue, the index of its change
	)
	for i := range min(len(changes), driver.MaxList) {
		if q, joins := c.queueToJoin(&changes[i]); joins {
			queues = append(queues, q)
			changeOf = append(changeOf, i)
		}
	}
	began := time.Now()
	found := make([]reflect.Value, len(changes))
	tickets := make([][]driver.Ticket, len(queues))
	err := c.session.Do(ctx, driver.Read, func(t *session.Txn) error {
		for i := range changes {
			t.Read(changes[i].Ref, driver.Statement{}, &found[i])
		}
		queue.ListInTxn(ctx, t, queues, tickets)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i := range changes {
		ch := &changes[i]
		ch.Seen = found[i]
		ch.ReadAt = began
		ch.Ref = ch.WithStoredKey(found[i])
	}
	for n, q := range queues {
		ch := &changes[changeOf[n]]
		_, joins := c.queueToJoin(ch)
		if !joins || !ch.Seen.IsValid() {
			continue
		}
		takesSpare := c.First && n < SpareTurns
		if takesSpare || queue.AnyLive(tickets[n]) || c.busyHere(q) {
			contested = append(contested, *ch)
		}
	}
	return contested, nil
}
