package row

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/govalue"
)

// This file has what a table, a change and a rule need to know of reverts.

// A Restore makes a change part of a revert. The change then stores exact values, and not those of its
// proposed row, and is never merged with another write.
type Restore struct {
	// Values has an exact value for each of Columns: see driver.Exact. A delete has none.
	Columns []int
	Values  []any
}

// Exact returns the exact value of a row's column, if its Go value is known to be that.
func (t *Table) Exact(row reflect.Value, i int) (_ any, known bool) {
	value, isPlain := t.Plain(row.Field(i), i)
	// A get that is wired by hand may return anything under a column's name.
	return value, isPlain && t.Generated() && t.Catalog.Exact.IsExact(t.Catalog.Columns[i], value)
}

// Plain is govalue.Plain for a value of a column.
func (t *Table) Plain(value reflect.Value, i int) (any, bool) {
	return govalue.Plain(value, t.Catalog.Columns[i].IsEnum())
}

// Replaced returns the columns whose values an update or a delete does away with, and that a revert
// would have to store again.
func (ch *Change) Replaced() (columns []int) {
	if ch.Op != Delete {
		return ch.Columns
	}
	for i, column := range ch.Table.Catalog.Columns {
		isComputed := column.Generated && !column.Identity
		if i != ch.Table.Spec.Version && !isComputed {
			columns = append(columns, i)
		}
	}
	return columns
}

// GivesWay reports whether an override lifts the rule for a revert: a lifecycle, an ownership or a gate.
func (r *Rule) GivesWay() bool { return r.Next != nil || r.ChecksActor || r.Gate != nil }

// Sees returns a write as the rule is to judge it, or nil if the rule has been lifted for it.
func (r *Rule) Sees(w *Write) *Write {
	if w.Reverts == "" || !w.Override || !r.GivesWay() {
		return w
	}
	switch {
	case !slices.Contains(w.Lifts, r.Name): // no plan has shown that it is in the way
		author, unlifted := *w.Author, *w
		author.Override = false
		unlifted.Author = &author
		return &unlifted
	case r.ChecksActor: // it says who may override it
		return w
	}
	return nil
}
