package occ

import (
	"context"
	"reflect"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/validity"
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
	outdated := &loss{call: c, rows: []commit.Conflict{{Change: row.Change{Ref: ch.Ref}, Current: ch.Seen}}}
	sinceVersion := validity.Answer{Verdict: validity.Unchanged}
	if c.pinned {
		log, decided := c.reader(), row.Change{Ref: ch.Ref, Basis: row.VersionOnly, SeenVersion: c.version}
		var err error
		if sinceVersion, err = validity.Check(ctx, &log, &decided, ch.Seen); err != nil {
			return nil, err
		}
		if !sinceVersion.Valid() {
			return nil, outdated
		}
	}
	lost.noteOn(ch)
	ch.Proposed = t.Clone(ch.Seen)
	var changed []string
	if lost != nil {
		changed = t.Names(t.Diff(lost.rows[0].Seen, ch.Seen))
	}
	d, err := c.think(ctx, lost, changed, func(ctx context.Context) error { return decide(ctx, ch.Proposed) })
	if err == nil {
		err = d.replaced.mark(ch)
	}
	if err == nil {
		err = ch.Compare()
	}
	if err == nil && !sinceVersion.AllowsWriting(ch.Columns) {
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
	create := ch.Run
	ch.Run = func(ctx context.Context, tx any) (row.Output, error) {
		d := &decision{Context: ctx, attempt: Attempt{Number: 1}}
		defer d.over.Store(true)
		output, err := create(d, tx)
		if err == nil && d.asks.Load() {
			err = c.cannotHold(nil, codeCannotWait)
		}
		output.Reason = c.author(ctx, d).Reason
		return output, err
	}
	return c.commit(ctx, new(decision), ch)
}

func cannotDelete(t *row.Table) error {
	return failure.Invalid("the Spec of %s has no Delete: give it one", t.Name)
}
