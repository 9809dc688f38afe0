package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
)

// This file queues the statements on exact values: see driver.Exact.

// ReadExact queues a read of the exact values of some columns. The callback gets nil if there is no such row.
func (t *Txn) ReadExact(ref row.Ref, columns []int, lock driver.Lock, then func(values []any)) {
	catalog := &ref.Table.Catalog
	t.fetch(ref, driver.Statement{Lock: lock, Exact: &driver.Exact{Columns: columns}}, func(cells []any) error {
		for n := range cells {
			cells[n] = catalog.Exact.FromCell(catalog.Columns[columns[n]], cells[n])
		}
		then(cells)
		return nil
	})
}

// BlockReferrers queues a lock that keeps other rows from beginning to refer to one.
func (t *Txn) BlockReferrers(ref row.Ref) {
	t.fetch(ref, driver.Statement{Exact: &driver.Exact{BlocksReferrers: true}}, func([]any) error { return nil })
}

// Referrers reads from the catalog the foreign keys that refer to a table.
func (s Session) Referrers(ctx context.Context, table *row.Table) (keys []driver.ForeignKey, err error) {
	err = s.Do(ctx, driver.Read, func(t *Txn) (err error) {
		keys, err = t.conn.Referrers(ctx, table.Spec.Schema, table.Spec.Name)
		return s.conceal(ctx, err)
	})
	return keys, err
}

// FindReferrers queues a search for rows that refer to one. It calls found for each of the keys by which some do.
func (t *Txn) FindReferrers(ref row.Ref, keys []driver.ForeignKey, found func(*driver.ForeignKey) error) {
	for i := range keys {
		key := &keys[i]
		t.fetch(ref, driver.Statement{Exact: &driver.Exact{ReferredBy: key}}, func(cells []any) error {
			if cells == nil {
				return nil
			}
			return found(key)
		})
	}
}

// fetch queues an exact get. The callback gets nil if that finds no row.
func (t *Txn) fetch(ref row.Ref, how driver.Statement, then func(cells []any) error) {
	table := ref.Table
	t.Use(table)
	how.Layout = cmp.Or(table.Catalog.Layout, table.Catalog.Direct)
	var cells []any
	step := &driver.Step{Statement: how, Table: func(tx any) (err error) {
		cells, err = table.Catalog.Fetch(t.ctx, tx, len(how.Exact.Columns), ref.Parts()...)
		return err
	}}
	t.queue = append(t.queue, queued{step: step, table: table, then: func(found bool) error {
		if !found {
			return then(nil)
		}
		return then(cells)
	}})
}

// Restore queues the update or the insert of a change that is part of a revert. An update finds its row only
// at the version that was read.
func (t *Txn) Restore(ch *row.Change, then func(found bool) error) {
	table := ch.Table
	t.Use(table)
	how := driver.Statement{
		Layout: cmp.Or(table.Catalog.Layout, table.Catalog.Direct),
		Verb:   driver.Insert,
		Exact:  &driver.Exact{Columns: ch.Restore.Columns, Values: ch.Restore.Values},
	}
	args := ch.Parts()
	if ch.Op == row.Update {
		how.Verb = driver.Update
		args = slices.Concat(make([]any, len(table.Spec.Writes)), args, []any{table.Version(ch.Seen)})
	}
	step := &driver.Step{Statement: how, Table: func(tx any) error { return table.Catalog.Send(t.ctx, tx, args...) }}
	t.queue = append(t.queue, queued{step: step, table: table, then: then})
}
