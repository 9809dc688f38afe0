package statement

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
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

func (x *Syntax) tokens(query string) (tokens []token) {
	for at, highest := 0, 0; at < len(query); {
		if n := x.blank(query[at:]); n > 0 {
			at += n
			continue
		}
		n, opaque := x.scan(query[at:])
		t := token{text: query[at : at+n], at: at, opaque: opaque}
		switch {
		case t.text == "?" && !x.Numbered:
			t.parameter = highest + 1
		case t.text[0] == '?' && !x.Numbered, t.text[0] == '$' && x.Numbered:
			number, _ := strconv.ParseInt(t.text[1:], 10, 32) // 0 if it is none, and the highest if it is too high
			t.parameter = int(number)
		}
		tokens, at, highest = append(tokens, t), t.end(), max(highest, t.parameter)
	}
	return tokens
}

// Only PostgreSQL numbers its parameters, and only MySQL has backslashes in every string.
func (x *Syntax) postgres() bool { return x.Numbered }
func (x *Syntax) mysql() bool    { return x.Backslashes }

// blank returns the length of the space or the comment that s begins with, or 0.
func (x *Syntax) blank(s string) int {
	switch {
	case s[0] <= ' ':
		return 1
	case strings.HasPrefix(s, "--") && (!x.mysql() || len(s) == 2 || s[2] <= ' '), s[0] == '#' && x.mysql():
		if n := strings.IndexFunc(s, func(r rune) bool { return r == '\n' || r == '\r' && x.postgres() }); n >= 0 {
			return n
		}
		return len(s)
	case !strings.HasPrefix(s, "/*"), x.mysql() && (strings.HasPrefix(s, "/*!") || strings.HasPrefix(s, "/*M!")):
		return 0
	}
	n := 2
	for depth := 1; depth > 0 && n < len(s); n++ {
		if strings.HasPrefix(s[n:], "*/") {
			depth, n = depth-1, n+1
		} else if strings.HasPrefix(s[n:], "/*") && x.postgres() {
			depth, n = depth+1, n+1
		}
	}
	return n
}

var dollars = regexp.MustCompile(`^\$(?:[a-zA-Z_[:^ascii:]][\w[:^ascii:]]*)?\$`)

// scan returns the length of the token that s begins with.
func (x *Syntax) scan(s string) (n int, opaque bool) {
	enclosed := func(opening, closing string) (int, bool) {
		_, after, closed := strings.Cut(s[len(opening):], closing)
		return len(s) - len(after), !closed
	}
	switch c := s[0]; {
	case c == '\'', c == '"', c == '`' && !x.postgres():
		return quoted(s, 0, x.mysql() && c != '`')
	case x.postgres() && (strings.HasPrefix(s, "e'") || strings.HasPrefix(s, "E'")):
		return quoted(s, 1, true)
	case c == '$' && x.postgres() && dollars.MatchString(s):
		return enclosed(dollars.FindString(s), dollars.FindString(s))
	case c == '[' && !x.postgres() && !x.mysql():
		return enclosed("[", "]")
	case strings.HasPrefix(s, "/*"):
		n, _ = enclosed("/*", "*/")
		return n, true
	case c == '?' || c == '$' && x.postgres():
		return len(s) - len(strings.TrimLeft(s[1:], "0123456789")), false
	}
	for n < len(s) && (s[n] >= 0x80 || s[n] == '_' || s[n] == '$' || '0' <= s[n] && s[n] <= '9' || 'a' <= s[n]|0x20 && s[n]|0x20 <= 'z') {
		n++
	}
	return max(n, 1), false
}

// quoted is scan for a token whose opening quote is at an offset.
func quoted(s string, at int, backslashes bool) (n int, opaque bool) {
	for n = at + 1; n < len(s); n++ {
		switch {
		case s[n] == '\\' && backslashes, s[n] == s[at] && n+1 < len(s) && s[n+1] == s[at]:
			n++
		case s[n] == s[at]:
			return n + 1, false
		}
	}
	return len(s), true
}

func (t token) is(word string) bool { return strings.EqualFold(t.text, word) }

func (t token) end() int { return t.at + len(t.text) }

// name returns the name that the token spells.
func (t token) name() string {
	if quote := t.text[:1]; len(t.text) > 1 && !t.opaque && strings.ContainsAny(quote, "\"`[") {
		quote = t.text[len(t.text)-1:]
		return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
	}
	return t.text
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
		} else if t.parameter > 0 {
			parts, from = append(parts, part{query[from:t.at], t.parameter - 1}), t.end()
		}
	}
	return append(parts, part{query[from:to], -1})
}

// An own is one of the queries on the occ_ tables, cut up to be part of another statement.
type own struct {
	whole []part
	// Of an INSERT: what comes before VALUES, and what is between its parentheses.
	into   string
	values []part
}

var owns sync.Map // by their text, of which there are few

func (x *Syntax) own(query string) *own {
	if o, ok := owns.Load(query); ok {
		return o.(*own)
	}
	tokens := x.tokens(query)
	last := tokens[len(tokens)-1]
	o := &own{whole: split(query, tokens, tokens[0].at, last.end())}
	for i, t := range tokens {
		if t.is("VALUES") {
			o.into, o.values = query[tokens[0].at:t.at], split(query, tokens, tokens[i+1].end(), last.at)
		}
	}
	owns.Store(query, o)
	return o
}
