package statement

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A token is a word, a quoted name, a string, a parameter or one other character.
type token struct {
	text string
	at   int // its offset in the query
}

// The lexers match a token, or what lies between tokens. MySQL has comments of its own,
// and escapes in every string.
var (
	standardLexer = lexer(`--[^\n]*`, `[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$\$.*?\$\$`)
	mysqlLexer    = lexer(`(?:--\s|#)[^\n]*`, `'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"`)
)

func lexer(comment, text string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)\s+|` + comment + `|/\*.*?\*/|(` + text +
		"|\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`" + `|[$?]\d+|[\pL\pN_][\pL\pN\pM_$]*|.)`)
}

func (x *Syntax) tokens(query string) (tokens []token) {
	lexer := standardLexer
	if x.Backslashes {
		lexer = mysqlLexer
	}
	for _, m := range lexer.FindAllStringSubmatchIndex(query, -1) {
		if m[2] >= 0 {
			tokens = append(tokens, token{query[m[2]:m[3]], m[2]})
		}
	}
	return tokens
}

func (t token) is(word string) bool { return strings.EqualFold(t.text, word) }

func (t token) end() int { return t.at + len(t.text) }

// name returns the name that the token spells.
func (t token) name() string {
	if quote := t.text[:1]; len(t.text) > 1 && (quote == `"` || quote == "`") {
		return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
	}
	return t.text
}

// parameter returns the number of a parameter, or 0 for a bare question mark.
func (x *Syntax) parameter(t token) (number int, ok bool) {
	if t.text[0] != '?' && t.text[0] != '$' || x.Numbered && t.text[0] == '?' {
		return 0, false
	}
	number, err := strconv.Atoi(t.text[1:])
	return number, err == nil || t.text == "?"
}

// A part is a stretch of a query, and the argument of the parameter after it, or -1.
type part struct {
	text string
	arg  int
}

// split cuts the stretch of a query between two offsets at its parameters.
func (x *Syntax) split(query string, tokens []token, from, to int) (parts []part) {
	highest := 0
	for _, t := range tokens {
		number, ok := x.parameter(t)
		if !ok {
			continue
		}
		if number == 0 {
			number = highest + 1
		}
		if highest = max(highest, number); t.at >= from && t.at < to {
			parts, from = append(parts, part{query[from:t.at], number - 1}), t.end()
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
	o := &own{whole: x.split(query, tokens, tokens[0].at, last.end())}
	for i, t := range tokens {
		if t.is("VALUES") {
			o.into, o.values = query[tokens[0].at:t.at], x.split(query, tokens, tokens[i+1].end(), last.at)
		}
	}
	owns.Store(query, o)
	return o
}
