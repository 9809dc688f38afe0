package statement

import (
	"math/bits"
	"strconv"

	"github.com/occkit/occkit/occ/driver"
)

// This file makes one statement of several, to save round trips.

// MaxRows is the most rows that one statement gets or inserts.
const MaxRows = 128

// AllColumns asks Many for whole rows.
const AllColumns = -1

// Many makes one statement of several gets. Each row of its result has the index of the first get
// that matches it, and then the given column as text, or all columns:
//
//	SELECT CASE WHEN id = $1 THEN 0 WHEN id = $2 THEN 1 END, id, total, version
//	FROM orders WHERE id = $3 OR id = $4
//
// Each number of gets is another statement to prepare, so the last is repeated up to a power of two.
func (b *Builder) Many(s *driver.Statement, column int, gets []Query) Query {
	l := s.Layout
	padded := 1 << bits.Len(uint(len(gets)-1))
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
	case column == AllColumns:
		b.text(l.AllNames)
	case l.Catalog[column].HoldsDocuments():
		b.text("to_json(", l.Names[column], ")", b.AsText)
	default:
		b.text(l.Names[column], b.AsText)
	}
	b.text("\nFROM ", l.Table)
	if b.ForceIndex {
		b.text(" FORCE INDEX (", b.Quote(l.Index), ")")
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

// maxInsert is the most bytes of text in one insert of many rows, well below any server's limit.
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
