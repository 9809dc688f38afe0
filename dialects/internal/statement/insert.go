package statement

import (
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/sqllex"
)

// A script is what occ needs to know of a text that the user sends: its inserts.
type script struct {
	inserts []insert
	// parameters is the number of arguments that the text takes by position.
	parameters int
	tokens     []token
}

// An insert is one INSERT or REPLACE, which may be part of a larger statement.
type insert struct {
	// schema is nil if the statement names none.
	schema *token
	table  token
	// alone reports that the text holds nothing else, so the driver's result is this insert's.
	alone bool

	// columns is nil if the statement does not list them.
	columns []token
	// values has the expression for each of columns in the first row. It is nil after SELECT.
	values [][]token
	// rows is the number of rows that the statement spells out. It is 0 after SELECT.
	rows int
	// returning has the expressions of the RETURNING clause.
	returning [][]token

	// verb is the text from INSERT or REPLACE up to the table's name.
	verb span
	// skipsOrReplaces reports that the verb lets the insert meet a row, as INSERT IGNORE does.
	skipsOrReplaces bool
	// onConflict is the ON CONFLICT or ON DUPLICATE KEY clause. It is empty if there is none.
	onConflict span
	// end is the offset after the insert's last token.
	end int
}

// A span is a stretch of a query, between two offsets.
type span struct{ from, to int }

func (s span) empty() bool { return s.from == s.to }

// isUpsert reports whether the insert can meet an existing row without an error.
func (in *insert) isUpsert() bool { return in.skipsOrReplaces || !in.onConflict.empty() }

var scripts parseCache[*script]

// script is parseScript, with a cache.
func (x *Syntax) script(query string) *script { return scripts.get(x, query, (*Syntax).parseScript) }

// parseScript finds the inserts in a text. It finds none in a text that the server may read
// otherwise than the lexer does.
func (x *Syntax) parseScript(query string) *script {
	s := &script{tokens: x.tokens(query)}
	for _, t := range s.tokens {
		if t.opaque {
			return &script{}
		}
		s.parameters = max(s.parameters, t.parameter)
	}
	for c := (cursor{tokens: s.tokens}); !c.done(); {
		if !c.at("INSERT", "REPLACE") {
			c.next()
			continue
		}
		if in, ok := c.parseInsert(); ok {
			s.inserts = append(s.inserts, in)
		}
	}
	return s
}

// A cursor is a place in a list of tokens.
type cursor struct {
	tokens []token
	place  int
}

func (c *cursor) done() bool { return c.place >= len(c.tokens) }

// at reports whether the next token is one of some words.
func (c *cursor) at(words ...string) bool { return c.ahead(0, words...) }

// ahead is at for the token that lies some places further on.
func (c *cursor) ahead(places int, words ...string) bool {
	i := c.place + places
	return i < len(c.tokens) && slices.ContainsFunc(words, c.tokens[i].is)
}

func (c *cursor) next() token {
	c.place++
	return c.tokens[c.place-1]
}

// offset returns where the last token that was taken ends.
func (c *cursor) offset() int { return c.tokens[c.place-1].end() }

// skip takes the next token or, if that opens a parenthesis, all up to its end.
func (c *cursor) skip() {
	for depth := 0; !c.done(); {
		switch t := c.next(); {
		case t.is("("), t.is("["):
			depth++
		case t.is(")"), t.is("]"):
			depth--
		}
		if depth <= 0 {
			return
		}
	}
}

// list takes expressions that commas separate, up to a token for which ends is true.
func (c *cursor) list(ends func() bool) (expressions [][]token) {
	for {
		from := c.place
		for !c.done() && !c.at(",") && !ends() {
			c.skip()
		}
		expressions = append(expressions, c.tokens[from:c.place])
		if !c.at(",") {
			return expressions
		}
		c.next()
	}
}

// parenthesized takes a list in parentheses.
func (c *cursor) parenthesized() [][]token {
	c.next()
	expressions := c.list(func() bool { return c.at(")") })
	if !c.done() {
		c.next()
	}
	return expressions
}

func (c *cursor) atStatementEnd() bool { return c.done() || c.at(")", ";") }

func (c *cursor) atOnConflict() bool { return c.at("ON") && c.ahead(1, "CONFLICT", "DUPLICATE") }

// atQuery reports whether the next token shows that a query gives the rows of an insert.
func (c *cursor) atQuery() bool {
	if c.at("(") {
		return c.ahead(1, "SELECT", "WITH", "VALUES", "(")
	}
	return c.at("SELECT", "WITH", "TABLE", "UNION", "EXCEPT", "INTERSECT", "LIMIT")
}

// atRowsEnd reports whether the rows of an insert end here.
func (c *cursor) atRowsEnd() bool { return c.atStatementEnd() || c.atOnConflict() || c.at("RETURNING") }

// modifiers are the words that may stand between INSERT and the table's name.
var modifiers = []string{"OR", "REPLACE", "IGNORE", "ABORT", "FAIL", "ROLLBACK", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "INTO"}

// parseInsert takes an insert. It reports false if the verb is something else, such as the
// function replace().
func (c *cursor) parseInsert() (in insert, ok bool) {
	first := c.place == 0
	if !c.parseTarget(&in) {
		return in, false
	}
	c.parseRows(&in)
	if c.atOnConflict() {
		in.onConflict.from = c.tokens[c.place].at
		for !c.atStatementEnd() && !c.at("RETURNING") {
			c.skip()
		}
		in.onConflict.to = c.offset()
	}
	if c.at("RETURNING") {
		c.next()
		in.returning = c.list(c.atStatementEnd)
	}
	in.end = c.offset()
	atFinalSemicolon := c.at(";") && c.place == len(c.tokens)-1
	last := c.done() || atFinalSemicolon
	in.alone = first && last
	return in, true
}

// parseTarget takes the verb and the table's name.
func (c *cursor) parseTarget(in *insert) (ok bool) {
	in.verb.from = c.tokens[c.place].at
	in.skipsOrReplaces = c.next().is("REPLACE")
	for c.at(modifiers...) {
		in.skipsOrReplaces = in.skipsOrReplaces || c.at("REPLACE", "IGNORE")
		c.next()
	}
	if c.atStatementEnd() || c.at("(", ",") {
		return false
	}
	in.table = c.next()
	in.verb.to = in.table.at
	for c.at(".") && c.place+1 < len(c.tokens) {
		c.next()
		in.schema = new(in.table)
		in.table = c.next()
	}
	return true
}

// parseRows takes the list of columns, and the rows or the query that gives them.
func (c *cursor) parseRows(in *insert) {
	selects := false
	for !c.atRowsEnd() {
		spelledOut := in.rows > 0
		switch {
		case c.atQuery():
			selects = true
			c.skip()
		case selects || spelledOut:
			c.skip()
		case c.at("("):
			in.columns = lastTokens(c.parenthesized())
		case c.at("DEFAULT") && c.ahead(1, "VALUES"):
			in.columns, in.values = []token{}, [][]token{}
			in.rows = 1
			c.next()
		case c.at("VALUES", "VALUE") && c.ahead(1, "(", "ROW"):
			c.parseValues(in)
		case c.at("SET"):
			c.parseAssignments(in)
		default:
			c.skip()
		}
	}
	if selects {
		in.values, in.rows = nil, 0
	}
}

// parseValues takes VALUES and its rows.
func (c *cursor) parseValues(in *insert) {
	for more := true; more; more = c.at(",") {
		c.next()
		if c.at("ROW") {
			c.next()
		}
		if !c.at("(") {
			return
		}
		row := c.parenthesized()
		in.rows++
		if in.rows == 1 {
			in.values = row
		}
	}
}

// parseAssignments takes MySQL's SET a = 1, b = 2.
func (c *cursor) parseAssignments(in *insert) {
	c.next()
	in.rows = 1
	for _, assignment := range c.list(c.atRowsEnd) {
		equals := slices.IndexFunc(assignment, func(t token) bool { return t.is("=") })
		if equals < 1 {
			in.columns, in.values = nil, nil
			return
		}
		in.columns = append(in.columns, assignment[equals-1])
		in.values = append(in.values, assignment[equals+1:])
	}
}

// lastTokens returns the names in a list of columns, without the table's name before them.
func lastTokens(expressions [][]token) []token {
	names := []token{}
	for _, expression := range expressions {
		if len(expression) > 0 {
			names = append(names, expression[len(expression)-1])
		}
	}
	return names
}

// identifier returns the name that a token stands for in the catalog.
func (x *Syntax) identifier(t token) string { return x.dialect().Name(t.text) }

// namesColumn reports whether a token stands for a column. Only PostgreSQL tells letter case apart.
func (x *Syntax) namesColumn(t token, column string) bool {
	if x.postgres() {
		return x.identifier(t) == column
	}
	return strings.EqualFold(t.name(), column)
}

// sameName reports whether two names of tables or of schemas surely are one. Only SQLite is known
// to fold letter case there: on MySQL, that depends on the server.
func (x *Syntax) sameName(a, b string) bool {
	if x.postgres() || x.mysql() {
		return a == b
	}
	return sqllex.LowerASCII(a) == sqllex.LowerASCII(b)
}
