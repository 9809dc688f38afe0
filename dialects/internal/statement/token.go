package statement

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/occkit/occkit/internal/sqllex"
)

// A token is a word, a quoted name, a string, a parameter or one other character.
type token struct {
	text      string
	at        int // its offset in the query
	parameter int // its number, if it is one
	// opaque marks what the server may read otherwise: a quote with no end, or one of MySQL's
	// comments that run.
	opaque bool
}

// tokens returns the tokens of a query, without its blanks and comments.
func (x *Syntax) tokens(query string) (tokens []token) {
	highest := 0
	for at := 0; at < len(query); {
		next := x.dialect().Next(query[at:])
		t := token{text: next.Text, at: at, opaque: next.Unterminated || next.Kind == sqllex.VersionedComment}
		at = t.end()
		switch {
		case next.Kind == sqllex.Blank, next.Kind == sqllex.Comment:
			continue
		case next.Kind == sqllex.Parameter && t.text == "?":
			t.parameter = highest + 1
		case next.Kind == sqllex.Parameter:
			number, _ := strconv.ParseInt(t.text[1:], 10, 32) // the highest there is, if it is too high
			t.parameter = int(number)
		}
		highest = max(highest, t.parameter)
		tokens = append(tokens, t)
	}
	return tokens
}

// Only PostgreSQL numbers its parameters, and only MySQL has backslashes in every string.
func (x *Syntax) postgres() bool { return x.Numbered }
func (x *Syntax) mysql() bool    { return x.Backslashes }

func (x *Syntax) dialect() sqllex.Dialect {
	switch {
	case x.postgres():
		return sqllex.Postgres
	case x.mysql():
		return sqllex.MySQL
	}
	return sqllex.SQLite
}

func (t token) is(word string) bool { return strings.EqualFold(t.text, word) }

func (t token) end() int { return t.at + len(t.text) }

// name returns the name that the token spells.
func (t token) name() string {
	if t.opaque {
		return t.text
	}
	name, _ := sqllex.Unquote(t.text)
	return name
}

// A part is a stretch of a query, and the argument of the parameter after it, or -1.
type part struct {
	text string
	arg  int
}

// split cuts the stretch of a query between two offsets at its parameters.
func split(query string, tokens []token, from, to int) (parts []part) {
	first, _ := slices.BinarySearchFunc(tokens, from, func(t token, at int) int { return t.at - at })
	for _, t := range tokens[first:] {
		if t.at >= to {
			break
		}
		if t.parameter > 0 {
			parts = append(parts, part{query[from:t.at], t.parameter - 1})
			from = t.end()
		}
	}
	return append(parts, part{query[from:to], -1})
}

// An ownQuery is one of the queries on the occ_ tables, cut up to be part of another statement.
type ownQuery struct {
	whole []part
	// Of an INSERT: what comes before VALUES, and what is between its parentheses.
	into   string
	values []part
}

var ownQueries sync.Map // by their text, of which there are few

func (x *Syntax) own(query string) *ownQuery {
	if o, ok := ownQueries.Load(query); ok {
		return o.(*ownQuery)
	}
	tokens := x.tokens(query)
	last := tokens[len(tokens)-1]
	o := &ownQuery{whole: split(query, tokens, tokens[0].at, last.end())}
	for i, t := range tokens {
		if t.is("VALUES") {
			openingParenthesis := tokens[i+1]
			o.into = query[tokens[0].at:t.at]
			o.values = split(query, tokens, openingParenthesis.end(), last.at)
		}
	}
	ownQueries.Store(query, o)
	return o
}
