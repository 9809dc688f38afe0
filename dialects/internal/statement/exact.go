package statement

import (
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// This file spells the statements that read and store exact values: see driver.Exact.

// An ExactSyntax is how one engine reads and stores a value without loss.
type ExactSyntax interface {
	driver.ExactValues
	// Select returns the expression whose cell has the exact value of a column.
	Select(column driver.Column, name string) string
	// Store returns the expression that stores an exact value, with a ? for each of its arguments.
	Store(column driver.Column, value any) (expression string, args []any)
	// Insert returns the words in front of the table's name, and those in front of VALUES.
	Insert() (verb, overriding string)
	// BlockReferrers returns the end of a read that keeps other rows from referring to its row.
	BlockReferrers() string
}

// exact writes a statement on exact values. Args are those of the generated query of its verb.
func (b *Builder) exact(s *driver.Statement, args []any) Query {
	switch s.Verb {
	case driver.Get:
		b.exactGet(s, args)
	case driver.Update:
		b.exactUpdate(s.Layout, s.Exact, args)
	default:
		b.exactInsert(s.Layout, s.Exact)
	}
	return b.query()
}

func (b *Builder) exactGet(s *driver.Statement, key []any) {
	l := s.Layout
	cells := make([]string, len(s.Exact.Columns))
	for n, i := range s.Exact.Columns {
		cells[n] = b.Exact.Select(l.Catalog[i], l.Names[i])
	}
	if len(cells) == 0 {
		cells = []string{"1"}
	}
	b.text("SELECT ", strings.Join(cells, ", "), " FROM ", l.Table, " occ_parent\nWHERE ")
	b.key(l, key)
	if s.Exact.ReferredBy != nil {
		b.referredBy(s.Exact.ReferredBy)
	}
	if s.Exact.BlocksReferrers {
		b.text("\n", b.Exact.BlockReferrers())
	}
	b.lock(s)
}

func (b *Builder) referredBy(key *driver.ForeignKey) {
	b.text("\nAND EXISTS (SELECT 1 FROM ", b.Quote(key.Schema), ".", b.Quote(key.Table), " occ_child WHERE ")
	for n, column := range key.Columns {
		if n > 0 {
			b.text(" AND ")
		}
		b.text("occ_parent.", b.Quote(key.ParentColumns[n]), " = occ_child.", b.Quote(column))
	}
	b.text(")")
}

func (b *Builder) exactUpdate(l *driver.Layout, exact *driver.Exact, args []any) {
	b.text("UPDATE ", l.Table, " SET ")
	for n, i := range exact.Columns {
		b.text(l.Names[i], " = ")
		b.exactValue(l.Catalog[i], exact.Values[n])
		b.text(", ")
	}
	b.text(l.Names[l.Version], " = ", l.Names[l.Version], " + 1\nWHERE ")
	b.versioned(l, args[len(l.Writes):])
}

func (b *Builder) exactInsert(l *driver.Layout, exact *driver.Exact) {
	names := make([]string, len(exact.Columns))
	for n, i := range exact.Columns {
		names[n] = l.Names[i]
	}
	verb, overriding := b.Exact.Insert()
	b.text(verb, " ", l.Table, " (", strings.Join(names, ", "), ") ", overriding, "\nVALUES (")
	for n, i := range exact.Columns {
		if n > 0 {
			b.text(", ")
		}
		b.exactValue(l.Catalog[i], exact.Values[n])
	}
	b.text(")")
}

func (b *Builder) exactValue(column driver.Column, value any) {
	if value == nil {
		b.text("NULL")
		return
	}
	expression, args := b.Exact.Store(column, value)
	for n, text := range strings.Split(expression, "?") {
		if n > 0 {
			b.arg(args[n-1])
		}
		b.text(text)
	}
}

// Cells returns the cells for an exact get to be scanned into, and a pointer to each.
func Cells(n int) (cells, pointers []any) {
	cells = make([]any, max(n, 1))
	for i := range cells {
		pointers = append(pointers, &cells[i])
	}
	return cells, pointers
}
