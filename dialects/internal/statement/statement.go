// Package statement makes the SQL that goes to the database out of the SQL that sqlc
// sends. A table's generated queries are taken apart once, and put together for each
// use with only what that use needs.
package statement

import (
	sqldriver "database/sql/driver"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// A Syntax is how one engine spells what is added to a query.
type Syntax struct {
	// Numbered parameters are $1, $2 and so on, rather than ?.
	Numbered bool
	// Backslashes escape in every string, as in MySQL.
	Backslashes bool
	// Shared, Exclusive and NoWait end a locking read.
	Shared, Exclusive, NoWait string
	// AsText follows a column to make text of it.
	AsText string
	// ForceIndex keeps a locking read of many rows from scanning past others.
	ForceIndex bool
	// FindSchema is the query for the schema in which the connection finds a table by its bare name.
	FindSchema string
}

// A Query is a statement with its arguments.
type Query struct {
	SQL  string
	Args []any
}

// A Builder makes one statement.
type Builder struct {
	*Syntax
	// Capture returns what a query on the occ_ tables sends.
	Capture func(func(driver.Store) error) Query
	// Encode, if set, turns an argument into the one to send for a column.
	Encode func(driver.Column, any) any

	sql  strings.Builder
	args []any
}

func (b *Builder) text(parts ...string) {
	for _, p := range parts {
		b.sql.WriteString(p)
	}
}

func (b *Builder) arg(v any) {
	b.args = append(b.args, v)
	if b.Numbered {
		b.number(len(b.args))
	} else {
		b.text("?")
	}
}

func (b *Builder) number(n int) { b.text("$", strconv.Itoa(n)) }

func (b *Builder) parts(parts []part, args []any) {
	for _, p := range parts {
		b.text(p.text)
		if p.arg >= 0 {
			b.arg(args[p.arg])
		}
	}
}

func (b *Builder) allColumns(l *driver.Layout) {
	for i, name := range l.Names {
		if i > 0 {
			b.text(", ")
		}
		b.text(name)
	}
}

// equal writes `column = argument`.
func (b *Builder) equal(l *driver.Layout, i int, v any) {
	if b.Encode != nil {
		v = b.Encode(l.Catalog[i], v)
	}
	b.text(l.Names[i], " = ")
	b.arg(v)
}

func (b *Builder) key(l *driver.Layout, args []any) {
	for n, i := range l.Key {
		if n > 0 {
			b.text(" AND ")
		}
		b.equal(l, i, args[n])
	}
}

// versioned writes the condition of a write. Args are the key and the version.
func (b *Builder) versioned(l *driver.Layout, args []any) {
	b.key(l, args)
	b.text(" AND ")
	b.equal(l, l.Version, args[len(l.Key)])
}

func (b *Builder) lock(s *driver.Statement) {
	if s.Lock != driver.NoLock {
		b.text("\n", [...]string{driver.Shared: b.Shared, driver.Exclusive: b.Exclusive}[s.Lock])
	}
	if s.NoWait {
		b.text(" ", b.NoWait)
	}
}

func (b *Builder) query() Query { return Query{b.sql.String(), b.args} }

// Rewrite returns what to send in place of one of a table's queries.
func (b *Builder) Rewrite(s *driver.Statement, q Query) Query {
	l := s.Layout
	if l == nil {
		return b.byHand(s, q)
	}
	b.sql.Grow(len(q.SQL) + 160*len(s.Unless) + 500*len(s.With))
	b.args = make([]any, 0, len(q.Args)+2+12*len(s.With))
	b.text(l.Headings[s.Verb])
	switch {
	case s.Verb == driver.Get:
		b.text("SELECT ")
		b.allColumns(l)
		b.text(" FROM ", l.Table, "\nWHERE ")
		b.key(l, q.Args)
		for _, unless := range s.Unless {
			inner := b.Capture(unless)
			b.text("\nAND NOT EXISTS (")
			b.parts(b.own(inner.SQL).whole, inner.Args)
			b.text(")")
		}
		b.lock(s)
	case s.Verb == driver.Delete:
		b.text("DELETE FROM ", l.Table, " WHERE ")
		b.versioned(l, q.Args)
	case s.With != nil:
		b.updateWith(s, q.Args)
	default:
		b.update(s, q.Args)
	}
	return b.query()
}

// update leaves out the columns that have not changed.
func (b *Builder) update(s *driver.Statement, args []any) {
	l := s.Layout
	b.text("UPDATE ", l.Table, " SET ")
	for _, i := range s.Assign {
		v := args[slices.Index(l.Writes, i)]
		if document, ok := s.Documents[i]; ok {
			v = like(v, document)
		}
		b.equal(l, i, v)
		b.text(", ")
	}
	b.text(l.Names[l.Version], " = ", l.Names[l.Version], " + 1\nWHERE ")
	b.versioned(l, args[len(l.Writes):])
	if l.Returns {
		b.text("\nRETURNING ")
		b.allColumns(l)
	}
}

// like returns a document as text or as bytes, whichever the driver would have been given:
// SQLite stores what it gets.
func like(v any, document []byte) any {
	given, _ := sqldriver.DefaultParameterConverter.ConvertValue(v) // pgx takes types that this does not
	if _, bytes := given.([]byte); bytes || document == nil {
		return document
	}
	return string(document)
}

// updateWith makes one PostgreSQL statement of an update and its records, which select
// from its result and so are inserted only if it finds its row.
//
// No transaction is there to roll back, so the statement divides by zero if a trigger
// has changed the key or the version, or has skipped a row that is still at its version.
func (b *Builder) updateWith(s *driver.Statement, args []any) {
	l, where := s.Layout, args[len(s.Layout.Writes):]
	b.text("WITH occ_row AS (\n")
	b.update(s, args)
	for n, record := range s.With {
		inner := b.Capture(record)
		o := b.own(inner.SQL)
		b.text("\n), occ_record", strconv.Itoa(n), " AS (\n", o.into, "SELECT ")
		b.parts(o.values, inner.Args)
		b.text(" FROM occ_row")
	}
	b.text("\n), occ_skipped AS (\nSELECT FROM ", l.Table, " WHERE NOT EXISTS (SELECT FROM occ_row) AND ")
	b.versioned(l, where)
	b.text(" FOR SHARE\n)\nSELECT * FROM occ_row LIMIT (SELECT 1 / (1 - count(*)) FROM (\nSELECT FROM occ_row WHERE (")
	b.key(l, where)
	b.text(" AND ", l.Names[l.Version], " - 1 = ")
	b.arg(where[len(l.Key)])
	b.text(") IS NOT TRUE UNION ALL SELECT FROM occ_skipped) occ_odd)")
}

// MaxRows is the most rows that one statement gets or inserts.
const MaxRows = 128

// Many makes one statement of several gets. Each row of its result has the index of the
// first get that matches it, and then the given column as text or, for -1, all columns.
// Each number of gets is another statement, so the last is repeated up to a power of two.
func (b *Builder) Many(s *driver.Statement, column int, gets []Query) Query {
	l, padded := s.Layout, 1<<bits.Len(uint(len(gets)-1))
	each := func(write func(n int, args []any)) {
		for n := range padded {
			write(n, gets[min(n, len(gets)-1)].Args)
		}
	}
	b.text(l.Headings[driver.Get], "SELECT CASE")
	each(func(n int, args []any) {
		b.text(" WHEN ")
		b.key(l, args)
		b.text(" THEN ", strconv.Itoa(n))
	})
	b.text(" END, ")
	switch {
	case column < 0:
		b.allColumns(l)
	case l.Catalog[column].HoldsDocuments():
		b.text("to_json(", l.Names[column], ")", b.AsText)
	default:
		b.text(l.Names[column], b.AsText)
	}
	b.text("\nFROM ", l.Table)
	if b.ForceIndex {
		b.text(" FORCE INDEX (", b.quote(l.Index), ")")
	}
	b.text("\nWHERE ")
	each(func(n int, args []any) {
		if n > 0 {
			b.text(" OR ")
		}
		b.key(l, args)
	})
	if s.Lock != driver.NoLock && !b.ForceIndex {
		b.text(" ORDER BY 1") // PostgreSQL locks after it sorts
	}
	b.lock(s)
	return b.query()
}

// maxInsert bounds the bytes of one insert of many rows, well below any server's limit.
const maxInsert = 1 << 19

func textSize(q Query) (size int) {
	for _, arg := range q.Args {
		text, _ := arg.(string)
		size += len(text)
	}
	return size
}

// A RecordInsert is one statement that serves several steps, each of which inserts a record.
type RecordInsert struct {
	Query
	Steps []*driver.Step
}

// Records returns the statements for the first steps, as far as those insert records. Neighbours
// that go into one table share a statement.
func (b *Builder) Records(steps []*driver.Step) (inserts []RecordInsert) {
	var rows []Query
	for _, step := range steps {
		if !step.Record {
			break
		}
		rows = append(rows, b.Capture(step.Store))
	}
	for len(rows) > 0 {
		n := rowsToCombine(rows)
		inserts = append(inserts, RecordInsert{Query: b.combine(rows[:n]), Steps: steps[:n]})
		rows, steps = rows[n:], steps[n:]
	}
	return inserts
}

// rowsToCombine returns how many of the first inserts go into one statement. That is a power of
// two, so that there are few such statements to prepare.
func rowsToCombine(rows []Query) int {
	count := 1
	size := textSize(rows[0])
	for _, next := range rows[1:min(len(rows), MaxRows)] {
		size += textSize(next)
		if next.SQL != rows[0].SQL || size > maxInsert {
			break
		}
		count++
	}
	return 1 << (bits.Len(uint(count)) - 1)
}

// combine makes one INSERT of several that have the same text.
func (b *Builder) combine(rows []Query) Query {
	if len(rows) == 1 {
		return rows[0]
	}
	o := b.own(rows[0].SQL)
	b.sql.Reset()
	b.args = nil
	b.text(o.into, "VALUES ")
	for n, row := range rows {
		if n > 0 {
			b.text(", ")
		}
		b.text("(")
		b.parts(o.values, row.Args)
		b.text(")")
	}
	return b.query()
}
