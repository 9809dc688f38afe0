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

// UpdateMany makes one MySQL statement of several updates, which assign the same columns of rows
// whose keys are one ascending column each. Their arguments are those of the rewritten statements.
//
//	UPDATE orders SET total = CASE id WHEN ? THEN ? WHEN ? THEN ? END, version = version + 1
//	WHERE id = ? AND version = ? OR id = ? AND version = ? ORDER BY id
//
// There is no ELSE, since that would convert the column's own value to the type of the others.
func (b *Builder) UpdateMany(s *driver.Statement, updates []Query) Query {
	l := s.Layout
	key := l.Key[0]
	keyAt := len(s.Assign)
	b.text(l.Headings[driver.Update], "UPDATE ", l.Table, " FORCE INDEX (", b.Quote(l.Index), ") SET ")
	for at, column := range s.Assign {
		b.text(l.Names[column], " = CASE ", l.Names[key])
		for _, update := range updates {
			b.text(" WHEN ")
			b.value(l, key, update.Args[keyAt])
			b.text(" THEN ")
			b.value(l, column, update.Args[at])
		}
		b.text(" END, ")
	}
	b.text(l.Names[l.Version], " = ", l.Names[l.Version], " + 1\nWHERE ")
	for n, update := range updates {
		if n > 0 {
			b.text(" OR ")
		}
		b.versioned(l, update.Args[keyAt:])
	}
	b.text("\nORDER BY ", l.Names[key])
	return b.query()
}

// value writes an argument that stands for a value of a column.
func (b *Builder) value(l *driver.Layout, column int, v any) {
	if b.Encode != nil {
		v = b.Encode(l.Catalog[column], v)
	}
	b.arg(v)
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
// that go into one table share a statement. Its number of rows is a power of two, so that there are
// few such statements to prepare.
func (b *Builder) Records(steps []*driver.Step) []RecordInsert {
	return b.records(steps, func(most int) int { return 1 << (bits.Len(uint(most)) - 1) })
}

// UnpreparedRecords is Records for statements that are not prepared, and so may have any number of rows.
func (b *Builder) UnpreparedRecords(steps []*driver.Step) []RecordInsert {
	return b.records(steps, func(most int) int { return most })
}

// records lets take say how many rows go into a statement that has room for so many.
func (b *Builder) records(steps []*driver.Step, take func(most int) int) (inserts []RecordInsert) {
	var rows []Query
	for _, step := range steps {
		if !step.Record {
			break
		}
		rows = append(rows, b.Capture(step.Store))
	}
	for len(rows) > 0 {
		n := take(rowsToCombine(rows))
		inserts = append(inserts, RecordInsert{Query: b.combine(rows[:n]), Steps: steps[:n]})
		rows, steps = rows[n:], steps[n:]
	}
	return inserts
}

// rowsToCombine returns how many of the first inserts fit into one statement.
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
	return count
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
