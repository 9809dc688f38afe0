package occ

import (
	"context"
	"reflect"

	"github.com/occkit/occkit/occ/driver"
)

// update is the life of an Update or a Delete: read, decide and commit, and after
// a conflict, step back and start again.
func (c *call) update(ctx context.Context) error {
	if c.locking {
		return c.updateLocked(ctx)
	}
	c.contested = []Ref{c.ref}
	return c.retry(ctx, func(ctx context.Context, lost *stale) error {
		row, err := c.read(ctx, c.ref)
		if err != nil {
			return err
		}
		d, ch, err := c.propose(ctx, row, lost)
		if err == nil && ch.writes() {
			err = c.giveWay(ctx)
		}
		if err != nil {
			return err
		}
		return c.commit(ctx, d, ch)
	})
}

// read returns a row to decide on, or none, once the call has the turn that it needs.
//
// On a quiet row this is one query. The get itself checks that nobody is queueing
// and that the key is new, and only if it finds nothing does the call ask why.
func (c *call) read(ctx context.Context, ref Ref) (reflect.Value, error) {
	queue := c.queueToJoin(ref)
	if queue == nil || !c.turnFirst && !c.db.lines.has(*queue) {
		gate := driver.Statement{UnlessKey: c.receipt.storedKey(), UnlessQueue: queue.bytes()}
		if ref.table.generated && !c.db.joined {
			row, err := c.db.fetch(ctx, ref, gate)
			if err != nil || row.IsValid() || gate.UnlessKey == nil && gate.UnlessQueue == nil {
				return row, err
			}
		}
		if queue == nil || !c.db.queued(ctx, *queue) {
			if err := c.checkKey(ctx); err != nil {
				return reflect.Value{}, err
			}
			return c.db.fetch(ctx, ref, driver.Statement{})
		}
	}
	if err := c.takeTurns(ctx, ref); err != nil {
		return reflect.Value{}, err
	}
	return c.read(ctx, ref)
}

// propose runs the decision on a row. Lost is the attempt before, or nil.
func (c *call) propose(ctx context.Context, row reflect.Value, lost *stale) (*decision, change, error) {
	t := c.ref.table
	if !row.IsValid() {
		return nil, change{}, c.ref.notFound()
	}
	if c.pinned && t.versionOf(row) != c.version {
		return nil, change{}, &stale{call: c, change: change{Ref: c.ref}, current: row}
	}
	ch := change{Ref: t.refOf(row), op: c.op, seen: t.clone(row), proposed: row}
	var changed []string
	if lost != nil {
		changed = t.changedBetween(lost.seen, ch.seen)
	}
	d, err := c.think(ctx, changed, func(ctx context.Context) error { return c.decide(ctx, row) })
	if err == nil {
		err = ch.compare()
	}
	return d, ch, err
}

// insert is the life of an Insert, which reads nothing and so cannot conflict.
func (c *call) insert(ctx context.Context, ch change) error {
	if err := c.checkKey(ctx); err != nil {
		return err
	}
	c.attempts = 1
	d := &decision{Context: ctx, call: c, attempt: Attempt{Number: 1}}
	return c.commit(d, d, ch)
}
