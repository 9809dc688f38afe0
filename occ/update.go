package occ

import (
	"context"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/trail"
)

// A decider is the user's function of an Update or a Delete.
type decider func(context.Context, reflect.Value) error

// update is the life of an Update or a Delete: read, decide and commit, and after
// a conflict, step back and start again.
func (c *call) update(ctx context.Context, decide decider) (err error) {
	ch := row.Change{Ref: c.ref, Op: row.Op(c.op)}
	if ch.Op == row.Delete && ch.Table.Delete == nil {
		return cannotDelete(ch.Table)
	}
	if c.dependsOn != nil {
		if ch.Depends, err = ch.Table.Parts(c.dependsOn); err != nil {
			return err
		} else if c.pinned {
			ch.Depends = nil
		}
	}
	switch {
	case c.locking:
		return c.updateLocked(ctx, ch, decide)
	case ch.Table.Shares && ch.Op == row.Update && !c.noTurn:
		return c.retry(ctx, func(ctx context.Context, lost *loss) error { return c.attemptShared(ctx, ch, lost, decide) })
	}
	return c.retry(ctx, func(ctx context.Context, lost *loss) error {
		ch, err := c.read(ctx, ch)
		if err != nil {
			return err
		}
		d, err := c.propose(ctx, &ch, lost, decide)
		if err == nil {
			err = c.giveWay(ctx, &ch)
		}
		if err != nil {
			return err
		}
		return c.commitAndNote(ctx, d, ch)
	})
}

// propose runs the decision on the row that a change has seen. Lost is the attempt before, or nil.
func (c *call) propose(ctx context.Context, ch *row.Change, lost *loss, decide decider) (*decision, error) {
	t := ch.Table
	if !ch.Seen.IsValid() {
		return nil, ch.NotFound()
	}
	outdated := &loss{call: c, rows: []commit.Loss{{Change: row.Change{Ref: ch.Ref}, Current: ch.Seen}}}
	var passed []int // the columns of the writes that IfVersion passes over
	if c.pinned && t.Version(ch.Seen) != c.version {
		var (
			known bool
			err   error
		)
		if passed, known, err = trail.Ignorable(ctx, c.reader().Owning(t, ch.Seen), ch.Ref, c.version, t.Version(ch.Seen)); err != nil {
			return nil, err
		} else if !known {
			return nil, outdated
		}
	}
	ch.Proposed = t.Clone(ch.Seen)
	var changed []string
	if lost != nil {
		changed = t.Names(t.Diff(lost.rows[0].Seen, ch.Seen))
	}
	d, err := c.think(ctx, lost, changed, func(ctx context.Context) error { return decide(ctx, ch.Proposed) })
	if err == nil {
		err = ch.Compare()
	}
	if err == nil && slices.ContainsFunc(ch.Columns, func(i int) bool { return slices.Contains(passed, i) }) {
		err = outdated
	}
	return d, err
}

// insert is the life of an Insert, which reads nothing and so cannot conflict.
func (c *call) insert(ctx context.Context, ch row.Change) error {
	if c.session.Former != nil { // the commit looks only for the scope's own key
		if err := c.checkKey(ctx); err != nil {
			return err
		}
	}
	c.attempts = 1
	d := &decision{Context: ctx, attempt: Attempt{Number: 1}}
	create := ch.Run
	ch.Run = func(ctx context.Context, tx any) (any, error) {
		key, err := create(ctx, tx)
		if err == nil && d.asks.Load() { // too late for the unit to know
			err = c.cannotHold(nil, codeCannotWait)
		}
		return key, err
	}
	return c.commit(d, d, ch)
}

func cannotDelete(t *row.Table) error {
	return failure.Invalid("the Spec of %s has no Delete: give it one", t.Name)
}
