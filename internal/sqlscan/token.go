// Package sqlscan reads from SQL files what sqlc does not report: keys, generated
// columns, triggers, the spelling of names, and what a query does to a table.
//
// The generator needs those facts with no database at hand, and a full parser for
// three engines would be too much. So this package matches keywords in a list of
// tokens, and skips whatever it does not know. sqlc remains the judge of whether
// the SQL is valid.
//
// [Split] cuts a file into statements. A [Schema] replays the statements of
// migrations, and holds the tables that they leave behind. Given
//
//	CREATE TABLE orders (id BIGINT PRIMARY KEY, code TEXT);
//	ALTER TABLE orders RENAME COLUMN code TO number;
//	CREATE UNIQUE INDEX by_number ON orders (number);
//
// it has one [Table], with the primary key (id) and the unique sets (id) and (number).
// The methods of a [Statement] then answer questions about a query: does it write
// that table, and would it still work if the table gained a column?
package sqlscan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/sqllex"
)

// An Engine is a kind of database, spelled as in sqlc's config.
type Engine string

// The engines. MariaDB is MySQL.
const (
	Postgres Engine = "postgresql"
	MySQL    Engine = "mysql"
	SQLite   Engine = "sqlite"
)

// An Ident is the name of a schema, table or column.
type Ident struct {
	Name string // as in the database's catalog
	SQL  string // as in a statement, with quotes if it had them
}

// Quote returns the Ident for any name.
func Quote(engine Engine, name string) Ident {
	return Ident{name, engine.dialect().Quote(name)}
}

func (e Engine) dialect() sqllex.Dialect {
	switch e {
	case Postgres:
		return sqllex.Postgres
	case MySQL:
		return sqllex.MySQL
	}
	return sqllex.SQLite
}

// A token is a word, a quoted name, a literal or one mark. Only the first two
// have a Name.
type token struct {
	Ident
	offset int
}

func (t token) end() int { return t.offset + len(t.SQL) }

// is reports whether t is one of the keywords or marks.
func (t token) is(words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.EqualFold(t.SQL, w) })
}

var (
	// psqlCommand matches a line for psql itself, as pg_dump writes some.
	psqlCommand = regexp.MustCompile(`^\\[a-z].*`)

	// queryName matches sqlc's comment above a query, such as "-- name: GetOrder :one".
	queryName = regexp.MustCompile(`^(?:--|/\*|#)\s*name:\s*(\S+)\s+(:\w+)`)

	// Rollback matches the comments at which sqlc stops reading a schema file.
	Rollback = regexp.MustCompile(`(?im)^(?:-- \+goose down|-- \+migrate down|-- migrate:down|---- create above / drop below ----)`)
)

// A Statement is one statement of a file.
type Statement struct {
	File string
	Line int
	// Name and Returns, such as ":one", are from sqlc's name comment, if it has one.
	Name, Returns string
	// Comments are those between that comment and the end of the statement.
	Comments []string
	tokens
}

// Split returns the statements of a file, without the empty ones.
func Split(engine Engine, file, src string) []Statement {
	var all []Statement
	current := Statement{File: file}
	line := 1
	for offset := 0; offset < len(src); {
		t, ignored := scan(engine, src, offset)
		switch {
		case ignored:
			current.addIgnored(t.SQL)
		case t.is(";") && !current.inTriggerBody():
			all = append(all, current)
			current = Statement{File: file}
		default:
			if len(current.tokens) == 0 {
				current.Line = line
			}
			current.tokens = append(current.tokens, t)
		}
		offset = t.end()
		line += strings.Count(t.SQL, "\n")
	}
	all = append(all, current)
	return slices.DeleteFunc(all, func(s Statement) bool { return len(s.tokens) == 0 })
}

// addIgnored notes a blank or a comment.
func (s *Statement) addIgnored(text string) {
	if match := queryName.FindStringSubmatch(text); match != nil {
		s.Name, s.Returns = match[1], match[2]
		s.Comments = nil
	} else if s.Name != "" && strings.TrimSpace(text) != "" {
		s.Comments = append(s.Comments, text)
	}
}

// Words returns SQL in a form for comparing: with no comments or quotes around
// names, in lower case, and with one space before and after each token.
func Words(engine Engine, src string) string {
	words := []string{""}
	for offset := 0; offset < len(src); {
		t, ignored := scan(engine, src, offset)
		if !ignored {
			words = append(words, cmp.Or(t.Name, t.SQL))
		}
		offset = t.end()
	}
	return strings.ToLower(strings.Join(words, " ")) + " "
}

// Terminated reports whether another statement can follow src with no semicolon in between.
// It adds a word to src, and sees whether that becomes a statement of its own.
func Terminated(engine Engine, src string) bool {
	all := Split(engine, "", src+"\nnext")
	return len(all) > 0 && len(all[len(all)-1].tokens) == 1
}

// scan returns the token at an offset, and reports whether it means nothing to the server.
func scan(engine Engine, src string, offset int) (t token, ignored bool) {
	rest, dialect := src[offset:], engine.dialect()
	if engine == Postgres && rest[0] == '\\' {
		if command := psqlCommand.FindString(rest); command != "" {
			return token{Ident{SQL: command}, offset}, true
		}
	}
	next := dialect.Next(rest)
	t = token{Ident{SQL: next.Text}, offset}
	switch next.Kind {
	case sqllex.Blank, sqllex.Comment, sqllex.VersionedComment:
		return t, true
	case sqllex.Word, sqllex.QuotedName:
		t.Name = dialect.Name(next.Text)
	}
	return t, false
}

// tokens is a statement or a part of one. The methods with a pointer receiver consume
// tokens from its front, so a caller that only wants to look ahead works on a copy.
type tokens []token

// at returns the token at i, or the zero token if i is outside the list.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// index returns where the keywords first stand in a row, or -1.
func (ts tokens) index(phrase string) int {
	words := strings.Fields(phrase)
	for i := range ts {
		if ts[i:].starts(words) {
			return i
		}
	}
	return -1
}

// Has reports whether the keywords stand in a row somewhere.
func (ts tokens) Has(phrase string) bool { return ts.index(phrase) >= 0 }

func (ts tokens) starts(words []string) bool {
	return len(ts) >= len(words) && slices.EqualFunc(ts[:len(words)], words, func(t token, w string) bool { return t.is(w) })
}

// eat consumes the first of the phrases that the list starts with, and reports whether there was one.
func (ts *tokens) eat(phrases ...string) bool {
	for _, phrase := range phrases {
		if words := strings.Fields(phrase); ts.starts(words) {
			*ts = (*ts)[len(words):]
			return true
		}
	}
	return false
}

// next consumes one token. At the end of the list it returns the zero token.
func (ts *tokens) next() token {
	t := ts.at(0)
	*ts = (*ts)[min(1, len(*ts)):]
	return t
}

// tableName consumes a name that may be qualified, such as orders or billing.orders.
func (ts *tokens) tableName() (schema, name Ident) {
	name = ts.next().Ident
	for ts.eat(".") {
		schema, name = name, ts.next().Ident
	}
	return schema, name
}

// list splits at commas outside brackets, up to the end or an unmatched bracket.
func (ts tokens) list() []tokens {
	var items []tokens
	depth, start := 0, 0
	for i, t := range ts {
		switch {
		case t.is("(", "["):
			depth++
		case t.is(")", "]") && depth == 0:
			return append(items, ts[start:i])
		case t.is(")", "]"):
			depth--
		case t.is(",") && depth == 0:
			items = append(items, ts[start:i])
			start = i + 1
		}
	}
	return append(items, ts[start:])
}

// maxTriggerPrefix limits how many tokens of a statement are searched for the word TRIGGER.
// MySQL can put DEFINER = user@host before it.
const maxTriggerPrefix = 8

// inTriggerBody reports whether a semicolon after ts would be inside a trigger's BEGIN … END.
func (ts tokens) inTriggerBody() bool {
	prefix := ts[:min(len(ts), maxTriggerPrefix)]
	createsTrigger := ts.at(0).is("CREATE") && prefix.Has("TRIGGER")
	if !createsTrigger || !ts.Has("BEGIN") {
		return false
	}
	// The END of a CASE expression does not follow a semicolon.
	bodyEnded := ts.last().is("END") && ts.at(len(ts)-2).is(";")
	return !bodyEnded
}

// last returns the last token, or the zero token if there is none.
func (ts tokens) last() token { return ts.at(len(ts) - 1) }

// closingBracket returns the index of the bracket that closes the one at open, or len(ts) if none does.
func (ts tokens) closingBracket(open int) int {
	depth := 0
	for i := open; i < len(ts); i++ {
		switch {
		case ts[i].is("("):
			depth++
		case ts[i].is(")"):
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return len(ts)
}

// afterBrackets returns what follows the pair of brackets that ts starts with.
func (ts tokens) afterBrackets() tokens {
	return ts[min(ts.closingBracket(0)+1, len(ts)):]
}

// cut is like [strings.Cut], at the first of the words that stands outside brackets.
func (ts tokens) cut(words ...string) (before, after tokens, found bool) {
	for i := 0; i < len(ts); i++ {
		if ts[i].is("(") {
			i = ts.closingBracket(i)
		} else if ts[i].is(words...) {
			return ts[:i], ts[i+1:], true
		}
	}
	return ts, nil, false
}

// split is like [strings.Split], at each of the words that stands outside brackets.
func (ts tokens) split(words ...string) []tokens {
	var parts []tokens
	for {
		part, rest, found := ts.cut(words...)
		parts = append(parts, part)
		if !found {
			return parts
		}
		ts = rest
	}
}
