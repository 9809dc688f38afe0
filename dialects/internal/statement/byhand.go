package statement

import (
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// byHand is Rewrite for a query of the user's own, whose text is only added to.
func (b *Builder) byHand(s *driver.Statement, q Query) Query {
	if s.Lock != driver.NoLock {
		b.text(b.unterminated(q.SQL))
		b.lock(s)
		q.SQL = b.sql.String()
	}
	if s.Document != nil {
		q.Args = slices.Clone(q.Args)
		for i, arg := range q.Args {
			if document := s.Document(arg); document != nil {
				q.Args[i] = like(arg, document)
			}
		}
	}
	return q
}

// columnOf is Many for one get of the user's own.
func (b *Builder) columnOf(get Query, name string) Query {
	b.text("SELECT 0, occ_row.", b.quote(name), b.AsText, " FROM (\n", b.unterminated(get.SQL), "\n) occ_row")
	return Query{b.sql.String(), get.Args}
}

// unterminated returns a statement without a semicolon at its end, so that more can follow.
func (x *Syntax) unterminated(query string) string {
	if strings.Contains(query, ";") {
		if tokens := x.tokens(query); len(tokens) > 0 && tokens[len(tokens)-1].is(";") {
			return query[:tokens[len(tokens)-1].at]
		}
	}
	return query
}

func (x *Syntax) quote(name string) string {
	mark := `"`
	if x.mysql() {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}
