package occ

import (
	"context"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/preview"
	"github.com/occkit/occkit/occ/internal/row"
)

// A Preview is what an action would write.
type Preview struct {
	// Rows has the rows that it would insert, update, delete or touch, in the order of writing.
	Rows []PreviewRow
	// Execs counts its calls of [Exec]. What those write to other rows is not shown.
	Execs int
	// Held reports that it would wait for a person, and Rules names the gates that ask for one.
	Held  bool
	Rules []string
}

// A PreviewRow is one row of a [Preview].
type PreviewRow struct {
	// Table and Key are as in [Entry]. An insert has no Key, and the one in its New may not be the one
	// that it gets in the end.
	Table, Key string
	Op         Op
	// Columns names what an update would change.
	Columns []string
	// Old and New are values of the table's row type, with what defaults and triggers would do. Old is
	// nil for an insert, and New for a delete.
	Old, New any
}

// previewAttempts is the default of MaxAttempts for a preview, which takes no turn after a conflict.
const previewAttempts = 8

// preview runs an action's call as a dry run.
func (c *call) preview(ctx context.Context, given []Option) (Preview, error) {
	noKey := func(o *options) { o.keyed, o.step = false, "" }
	options := slices.Concat([]Option{NoTurn(), MaxAttempts(previewAttempts)}, given, []Option{noKey})
	if err := c.dryRun(c.db.requests.Without(ctx), options); err != nil {
		return Preview{}, err
	}

	run := c.action.held
	p := Preview{Rules: run.Gates, Execs: countExecs(run)}
	for _, r := range shownRows(run) {
		if r.Op != row.Read {
			p.Rows = append(p.Rows, previewRowOf(r))
		}
	}
	leavesItsOneRowAlone := c.op != OpWork && len(p.Rows) == 0
	p.Held = len(p.Rules) > 0 || c.action.asksForApproval && !leavesItsOneRowAlone
	return p, nil
}

// dryRun runs an action's call, and rolls its commit back. It leaves the result in c.action.held.
func (c *call) dryRun(ctx context.Context, options []Option) error {
	c.action.dryRun = true
	return c.runAction(ctx, options)
}

// shownRows returns the rows of a run that a person is shown: those that the action has read or
// written, and those of its guards that a trigger has changed.
func shownRows(run *preview.Run) []preview.Row {
	return slices.DeleteFunc(slices.Clone(run.Rows), func(r preview.Row) bool {
		return r.Op == row.Exec || r.Op == row.Touch && !r.ByAction
	})
}

func countExecs(run *preview.Run) (count int) {
	for _, r := range run.Rows {
		if r.Op == row.Exec {
			count++
		}
	}
	return count
}

func previewRowOf(r preview.Row) PreviewRow {
	t := r.Table
	shown := PreviewRow{
		Table:   t.Name,
		Key:     r.Text,
		Op:      Op(r.Op),
		Columns: t.Names(t.Diff(r.Before, r.After)),
		Old:     valueOrNil(r.Before),
		New:     valueOrNil(r.After),
	}
	if r.Op == row.Insert {
		shown.Key = ""
	}
	return shown
}

func valueOrNil(v reflect.Value) any {
	if !v.IsValid() {
		return nil
	}
	return v.Interface()
}
