package sqldb

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// This file adds a table's gets to a batch.

// addGets adds the first step, which is a get, with any that can share its statement.
func (b *batch) addGets(steps []*driver.Step) (added int) {
	n := b.conn.getsToCombine(steps)
	if n > 1 && (hasIntegerKey(steps[0].Layout) || b.canAskAgain(steps[n:])) {
		b.addMany(steps[:n])
		return n
	}
	for _, s := range steps[:max(n, 1)] {
		b.addGet(s)
	}
	return max(n, 1)
}

// canAskAgain reports whether a row can still be read after the batch as it was before some of its steps.
func (b *batch) canAskAgain(later []*driver.Step) bool {
	mayWrite := func(s *driver.Step) bool { return s.Table == nil || s.Verb != driver.Get }
	return !b.commits && !slices.ContainsFunc(later, mayWrite)
}

// hasIntegerKey reports whether a table's key is one integer, which has only one spelling.
func hasIntegerKey(l *driver.Layout) bool {
	if len(l.Key) != 1 {
		return false
	}
	key := l.Key[0]
	name, _, _ := strings.Cut(strings.ReplaceAll(l.Catalog[key].Type, "(", " "), " ")
	value := reflect.Zero(l.Types[key])
	isPlainInteger := (value.CanInt() || value.CanUint()) && value.NumMethod() == 0
	return isPlainInteger && slices.Contains([]string{"tinyint", "smallint", "mediumint", "int", "bigint"}, name)
}

func (b *batch) addGet(s *driver.Step) {
	c := b.conn
	layout := c.textLayout(s.Layout)
	how := s.Statement
	how.Layout = &layout.Layout
	get := b.onTable(ResultRows, func(builder *statement.Builder) statement.Query {
		return builder.Rewrite(&how, c.capture(s.Table))
	})
	if c.lockTimeout > 0 {
		get.SQL = c.engine.LimitQuery(get.SQL, c.lockTimeout)
	}
	scan := func(_ context.Context, answer *Statement) {
		var cells []any
		if len(answer.Rows) > 0 {
			cells = answer.Rows[0]
		}
		c.scanGet(s, layout, cells)
	}
	b.add(purpose{steps: []*driver.Step{s}, scan: scan}, get)
}

// scanGet has a get scan its row, which is nil if there is none.
func (c *conn) scanGet(s *driver.Step, layout *textLayout, cells []any) {
	// An exact get has other cells than the table's columns, and each is text already.
	if cells != nil && s.Exact == nil {
		if s.Err = c.noteNewFloats(s.Layout, layout, cells); s.Err != nil {
			return
		}
		cells = layout.convert(cells)
	}
	s.Err = s.Table(&recorder{echo: c.echo, reply: reply{cells: cells}})
}

// addMany adds one statement for several gets of a table.
func (b *batch) addMany(gets []*driver.Step) {
	c := b.conn
	layout := c.textLayout(gets[0].Layout)
	how := gets[0].Statement
	how.Layout = &layout.Layout
	queries := make([]statement.Query, len(gets))
	for i, s := range gets {
		queries[i] = c.capture(s.Table)
	}
	many := b.onTable(ResultRows, func(builder *statement.Builder) statement.Query {
		return builder.Many(&how, statement.AllColumns, queries)
	})
	scan := func(ctx context.Context, answer *Statement) {
		rows := make([][]any, len(gets))
		for _, cells := range answer.Rows {
			index, ok := cells[0].(int64) // of the first get that the row matches
			if !ok {
				gets[0].Err = fmt.Errorf("occ: the driver gives an integer as a %T", cells[0])
				return
			}
			rows[index] = cells[1:]
		}
		c.scanMany(ctx, gets, queries, layout, rows)
	}
	b.add(purpose{steps: gets, scan: scan}, many)
}

// scanMany has each of several gets scan its row. If two have spellings of one key, only the
// first has been given the row.
func (c *conn) scanMany(ctx context.Context, gets []*driver.Step, queries []statement.Query, layout *textLayout, rows [][]any) {
	keyHasOneSpelling := hasIntegerKey(gets[0].Layout)
	for i, s := range gets {
		switch {
		case rows[i] != nil:
			c.scanGet(s, layout, rows[i])
		case keyHasOneSpelling:
			first := slices.IndexFunc(queries, func(q statement.Query) bool { return q.Args[0] == queries[i].Args[0] })
			c.scanGet(s, layout, rows[first])
		default:
			s.Err = c.runTable(ctx, s)
		}
		if failed(s) {
			return
		}
	}
}
