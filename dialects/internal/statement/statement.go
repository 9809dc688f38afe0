package statement

import (
	sqldriver "database/sql/driver"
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
	// OmitReturning has an update sent without the RETURNING of its generated query. It is for an
	// engine on which that never gives the row as it is stored, so that the row is read anyway.
	OmitReturning bool
	// FindSchema is the query for the schema in which the connection finds a table by its bare name.
	FindSchema string
	// Exact reads and stores values without loss.
	Exact ExactSyntax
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

// arg writes a parameter, and adds its argument.
func (b *Builder) arg(v any) {
	b.args = append(b.args, v)
	if b.Numbered {
		b.number(len(b.args))
	} else {
		b.text("?")
	}
}

func (b *Builder) number(n int) { b.text("$", strconv.Itoa(n)) }

// parts writes a piece of another query, whose parameters are numbered anew.
func (b *Builder) parts(parts []part, args []any) {
	for _, p := range parts {
		b.text(p.text)
		if p.arg >= 0 {
			b.arg(args[p.arg])
		}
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

// key writes the condition on a row's key, whose columns are the first of args.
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
	switch s.Lock {
	case driver.Shared:
		b.text("\n", b.Shared)
	case driver.Exclusive:
		b.text("\n", b.Exclusive)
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
	if s.Exact != nil {
		return b.exact(s, q.Args)
	}
	// About as much room as each added query takes.
	const unlessBytes, unlessArgs, recordBytes, recordArgs = 160, 2, 500, 12
	b.sql.Grow(len(q.SQL) + unlessBytes*len(s.Unless) + recordBytes*len(s.With))
	b.args = make([]any, 0, len(q.Args)+unlessArgs+recordArgs*len(s.With))

	b.text(l.Headings[s.Verb])
	switch {
	case s.Verb == driver.Get:
		b.get(s, q.Args)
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

// get writes a get, with its further conditions and its lock. Args are the key.
func (b *Builder) get(s *driver.Statement, args []any) {
	l := s.Layout
	b.text("SELECT ", l.AllNames, " FROM ", l.Table, "\nWHERE ")
	b.key(l, args)
	for _, unless := range s.Unless {
		inner := b.Capture(unless)
		b.text("\nAND NOT EXISTS (")
		b.parts(b.own(inner.SQL).whole, inner.Args)
		b.text(")")
	}
	b.lock(s)
}

// update writes an update of only the columns that have changed. Args are those of the generated
// one: a value for each of Layout.Writes, the key, and the version.
func (b *Builder) update(s *driver.Statement, args []any) {
	l := s.Layout
	b.text("UPDATE ", l.Table, " SET ")
	for _, i := range s.Assign {
		v := args[slices.Index(l.Writes, i)]
		if document, ok := s.Documents[i]; ok {
			v = inFormOf(v, document)
		}
		b.equal(l, i, v)
		b.text(", ")
	}
	b.text(l.Names[l.Version], " = ", l.Names[l.Version], " + 1\nWHERE ")
	b.versioned(l, args[len(l.Writes):])
	if l.Returns {
		b.text("\nRETURNING ", l.AllNames)
	}
}

// inFormOf returns a document as text or as bytes, whichever the driver would have made of v:
// SQLite stores what it gets.
func inFormOf(v any, document []byte) any {
	given, _ := sqldriver.DefaultParameterConverter.ConvertValue(v) // pgx takes types that this does not
	if _, bytes := given.([]byte); bytes || document == nil {
		return document
	}
	return string(document)
}

// updateWith makes one PostgreSQL statement of an update and its records. Those select from the
// update's result, and so are inserted only if it finds its row:
//
//	WITH occ_row AS (UPDATE orders … RETURNING …),
//	occ_record0 AS (INSERT INTO occ_keys … SELECT … FROM occ_row),
//	occ_skipped AS (…)
//	SELECT * FROM occ_row LIMIT (…)
func (b *Builder) updateWith(s *driver.Statement, args []any) {
	b.text("WITH occ_row AS (\n")
	b.update(s, args)
	for n, record := range s.With {
		inner := b.Capture(record)
		insert := b.own(inner.SQL)
		b.text("\n), occ_record", strconv.Itoa(n), " AS (\n", insert.into, "SELECT ")
		b.parts(insert.values, inner.Args)
		b.text(" FROM occ_row")
	}
	b.text("\n), ")
	b.selectOrFail(s.Layout, args[len(s.Layout.Writes):])
}

// selectOrFail ends the statement of updateWith. No transaction is there to roll back, so the
// statement itself must fail if a trigger has interfered. Its LIMIT is 1 / (1 - n), which divides
// by zero if n is 1. That counts an updated row that has another key or an unexpected version, and a
// row that was skipped though it is still at its version. Args are the key and the version.
func (b *Builder) selectOrFail(l *driver.Layout, args []any) {
	b.text("occ_skipped AS (\nSELECT FROM ", l.Table, " WHERE NOT EXISTS (SELECT FROM occ_row) AND ")
	b.versioned(l, args)
	b.text(" FOR SHARE\n)\n")

	b.text("SELECT * FROM occ_row LIMIT (SELECT 1 / (1 - count(*)) FROM (\nSELECT FROM occ_row WHERE (")
	b.key(l, args)
	b.text(" AND ", l.Names[l.Version], " - 1 = ")
	b.arg(args[len(l.Key)])
	b.text(") IS NOT TRUE UNION ALL SELECT FROM occ_skipped) occ_odd)")
}
