// Package sqlscan reads from SQL files what sqlc does not report: keys,
// generated columns, triggers, the spelling of names, and which queries write a
// table. It looks at tokens and skips what it does not know. sqlc remains the
// judge of whether the SQL is valid.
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
	queryName   = regexp.MustCompile(`^(?:--|/\*|#)\s*name:\s*(\S+)\s+(:\w+)`)
	// Rollback matches the comments at which sqlc stops reading a schema file.
	Rollback = regexp.MustCompile(`(?im)^(?:-- \+goose down|-- \+migrate down|-- migrate:down|---- create above / drop below ----)`)
)

// A Statement is one statement of a file.
type Statement struct {
	File string
	Line int
	// Name and Returns, such as ":one", are from sqlc's name comment, if it has one.
	Name, Returns string
	tokens
}

// Split returns the statements of a file.
func Split(engine Engine, file, src string) []Statement {
	var all []Statement
	s := Statement{File: file}
	for offset, line := 0, 1; offset < len(src); {
		t, skip := scan(engine, src, offset)
		switch {
		case skip:
			if m := queryName.FindStringSubmatch(t.SQL); m != nil {
				s.Name, s.Returns = m[1], m[2]
			}
		case t.is(";") && !s.inTriggerBody():
			all, s = append(all, s), Statement{File: file}
		default:
			if len(s.tokens) == 0 {
				s.Line = line
			}
			s.tokens = append(s.tokens, t)
		}
		offset, line = t.end(), line+strings.Count(t.SQL, "\n")
	}
	return slices.DeleteFunc(append(all, s), func(s Statement) bool { return len(s.tokens) == 0 })
}

// Words returns SQL in a form for comparing: with no comments or quotes around
// names, in lower case, and with one space before and after each token.
func Words(engine Engine, src string) string {
	words := []string{""}
	for offset := 0; offset < len(src); {
		t, skip := scan(engine, src, offset)
		if offset = t.end(); !skip {
			words = append(words, cmp.Or(t.Name, t.SQL))
		}
	}
	return strings.ToLower(strings.Join(words, " ")) + " "
}

// Terminated reports whether another statement can follow src.
func Terminated(engine Engine, src string) bool {
	all := Split(engine, "", src+"\nnext")
	return len(all) > 0 && len(all[len(all)-1].tokens) == 1
}

// scan returns the token at an offset, and reports whether it means nothing to the server.
func scan(engine Engine, src string, offset int) (t token, skip bool) {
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

type tokens []token

// at returns the zero token outside the list.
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

// eat drops the first of the phrases that the list starts with.
func (ts *tokens) eat(phrases ...string) bool {
	for _, phrase := range phrases {
		if words := strings.Fields(phrase); ts.starts(words) {
			*ts = (*ts)[len(words):]
			return true
		}
	}
	return false
}

func (ts *tokens) next() token {
	t := ts.at(0)
	*ts = (*ts)[min(1, len(*ts)):]
	return t
}

// tableName takes a name that may have a schema.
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
			items, start = append(items, ts[start:i]), i+1
		}
	}
	return append(items, ts[start:])
}

// inTriggerBody reports whether a semicolon here would be inside BEGIN … END.
func (ts tokens) inTriggerBody() bool {
	n := len(ts)
	return ts.at(0).is("CREATE") && ts[:min(n, 8)].Has("TRIGGER") && ts.Has("BEGIN") &&
		(!ts.at(n-1).is("END") || !ts.at(n-2).is(";"))
}
