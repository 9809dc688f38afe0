package statement

import (
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// byHand is Rewrite for a query of the user's own, whose text is left as it is up to its end.
func (b *Builder) byHand(s *driver.Statement, q Query) Query {
	// mattn's driver takes a comment after the semicolon for the query, and finds no row.
	q.SQL = b.unterminated(q.SQL)
	if s.Lock != driver.NoLock {
		b.text(q.SQL)
		b.lock(s)
		q.SQL = b.sql.String()
	}
	return q
}

// spell gives a layout the names that it has no generated queries to take from.
func (x *Syntax) spell(l *driver.Layout) *driver.Layout {
	l.Table = x.Quote(l.Name)
	if l.Schema != "" {
		l.Table = x.Quote(l.Schema) + "." + l.Table
	}
	for i, column := range l.Catalog {
		l.Names[i] = x.Quote(column.Name)
	}
	l.AllNames = strings.Join(l.Names, ", ")
	return l
}

// unterminated returns a statement without a semicolon at its end, so that more can follow.
func (x *Syntax) unterminated(query string) string {
	if !strings.Contains(query, ";") {
		return query
	}
	tokens := x.tokens(query)
	if len(tokens) == 0 {
		return query
	}
	if last := tokens[len(tokens)-1]; last.is(";") {
		return query[:last.at]
	}
	return query
}

// Quote returns a name as it has to be written in a statement.
func (x *Syntax) Quote(name string) string { return x.dialect().Quote(name) }
