package row

import (
	"reflect"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/govalue"
)

// This file has what a table, a change and a rule need to know of reverts.

// A Restore makes a change part of a revert. The change then stores exact values, and not those of its
// proposed row, and is never merged with another write.
type Restore struct {
	// Values has an exact value for each of Columns: see driver.Exact. A delete has none.
	Columns []int
	Values  []any
	// Referrers are the foreign keys by which no row may refer to the one that a delete removes.
	Referrers []driver.ForeignKey
}

// Set has a value stored in a column, in place of any other.
func (r *Restore) Set(column int, value any) {
	if at := slices.Index(r.Columns, column); at >= 0 {
		r.Values[at] = value
		return
	}
	r.Columns = append(r.Columns, column)
	r.Values = append(r.Values, value)
}

// KeptType returns a column's type as it is kept with an old value. A migration that changes the type may convert
// the values too, as from dollars to cents, and the old one is then no longer good. So that a longer varchar or
// another label of an enum does not count, it leaves out what is in parentheses, except for a decimal.
func (t *Table) KeptType(i int) string {
	name := t.Catalog.Columns[i].Type
	isDecimal := strings.HasPrefix(name, "numeric") || strings.HasPrefix(name, "decimal")
	opening, closing := strings.IndexByte(name, '('), strings.LastIndexByte(name, ')')
	if !isDecimal && 0 <= opening && opening < closing {
		name = name[:opening] + name[closing+1:]
	}
	return name[strings.LastIndexByte(name, '.')+1:] // whether a schema is named depends on the search path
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
