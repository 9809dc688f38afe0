// Package sqllex cuts SQL into tokens as each engine does. The generator reads schema files with
// it, and the dialects read the statements that sqlc sends. It knows no grammar: its job is to tell
// code from what only looks like code, inside a string, a quoted name or a comment.
//
//	SELECT "a b" -- c     a Word, a Blank, a QuotedName, a Blank and a Comment
package sqllex

import (
	"regexp"
	"strings"
)

// A Dialect is one engine's way to spell SQL.
type Dialect int

// The dialects. MariaDB is MySQL.
const (
	SQLite Dialect = iota
	Postgres
	MySQL
)

// A Kind is a kind of token.
type Kind int

// The kinds.
const (
	Mark Kind = iota // any one character that is none of the others
	Blank
	Comment
	VersionedComment // MySQL's /*! … */, which some servers run
	Word             // a keyword, a name without quotes, or a number
	QuotedName
	String
	Parameter // ? and ?2, or on PostgreSQL $2
)

// A Token is a piece of SQL.
type Token struct {
	Kind Kind
	Text string
	// Unterminated marks a string or a quoted name with no end. It takes all the rest of the text.
	Unterminated bool
}

const byteOrderMark = "\uFEFF"

// Next returns the token that s begins with. S must not be empty.
func (d Dialect) Next(s string) Token {
	switch c := s[0]; {
	case c <= ' ':
		return Token{Kind: Blank, Text: s[:1]}
	case strings.HasPrefix(s, byteOrderMark):
		return Token{Kind: Blank, Text: byteOrderMark}
	case d.beginsLineComment(s):
		return d.lineComment(s)
	case strings.HasPrefix(s, "/*"):
		return d.blockComment(s)
	case c == '?' && d != Postgres, c == '$' && d == Postgres:
		return d.parameterOrDollarString(s)
	}
	if t, isQuoted := d.quoted(s); isQuoted {
		return t
	}
	if n := wordLength(s); n > 0 {
		return Token{Kind: Word, Text: s[:n]}
	}
	return Token{Kind: Mark, Text: s[:1]}
}

func (d Dialect) beginsLineComment(s string) bool {
	rest, dashes := strings.CutPrefix(s, "--")
	if d != MySQL {
		return dashes
	}
	blankFollows := rest == "" || rest[0] <= ' ' // or else 1--1 is a subtraction
	return dashes && blankFollows || s[0] == '#'
}

func (d Dialect) lineComment(s string) Token {
	lineEnds := "\n"
	if d == Postgres {
		lineEnds = "\r\n"
	}
	if end := strings.IndexAny(s, lineEnds); end >= 0 {
		s = s[:end]
	}
	return Token{Kind: Comment, Text: s}
}

// blockComment takes a comment in /* and */. Only PostgreSQL lets those nest.
func (d Dialect) blockComment(s string) Token {
	n := len("/*")
	for depth := 1; depth > 0 && n < len(s); {
		switch {
		case strings.HasPrefix(s[n:], "*/"):
			depth--
			n += 2
		case strings.HasPrefix(s[n:], "/*") && d == Postgres:
			depth++
			n += 2
		default:
			n++
		}
	}
	mayRun := strings.HasPrefix(s, "/*!") || strings.HasPrefix(s, "/*M!")
	if mayRun && d == MySQL {
		return Token{Kind: VersionedComment, Text: s[:n]}
	}
	return Token{Kind: Comment, Text: s[:n]}
}

var dollarQuote = regexp.MustCompile(`^\$(?:[a-zA-Z_[:^ascii:]][\w[:^ascii:]]*)?\$`)

func (d Dialect) parameterOrDollarString(s string) Token {
	afterNumber := strings.TrimLeft(s[1:], "0123456789")
	text := s[:len(s)-len(afterNumber)]
	if text != "$" {
		return Token{Kind: Parameter, Text: text}
	}
	// This comes second, since each use of the pattern takes time in proportion to all of s.
	if quote := dollarQuote.FindString(s); quote != "" {
		return enclosed(String, s, quote, quote)
	}
	return Token{Kind: Mark, Text: text}
}

// quoted takes a string or a quoted name, if s begins with one.
func (d Dialect) quoted(s string) (_ Token, ok bool) {
	switch c := s[0]; {
	case c == '\'', c == '"' && d == MySQL:
		return inQuotes(String, s, 0, d == MySQL), true
	case c == '"', c == '`' && d != Postgres:
		return inQuotes(QuotedName, s, 0, false), true
	case c == '[' && d == SQLite:
		return enclosed(QuotedName, s, "[", "]"), true
	case d == Postgres && (strings.HasPrefix(s, "e'") || strings.HasPrefix(s, "E'")):
		return inQuotes(String, s, 1, true), true
	}
	return Token{}, false
}

// inQuotes takes a token whose opening quote is at an offset. Inside it, a doubled quote stands for
// one, and a backslash may escape any character.
func inQuotes(kind Kind, s string, opening int, backslashes bool) Token {
	quote := s[opening]
	for n := opening + 1; n < len(s); n++ {
		doubled := s[n] == quote && n+1 < len(s) && s[n+1] == quote
		switch {
		case doubled, s[n] == '\\' && backslashes:
			n++
		case s[n] == quote:
			return Token{Kind: kind, Text: s[:n+1]}
		}
	}
	return Token{Kind: kind, Text: s, Unterminated: true}
}

// enclosed takes a token in which nothing is escaped.
func enclosed(kind Kind, s, opening, closing string) Token {
	_, after, closed := strings.Cut(s[len(opening):], closing)
	return Token{Kind: kind, Text: s[:len(s)-len(after)], Unterminated: !closed}
}

func wordLength(s string) (n int) {
	for n < len(s) && isWordByte(s[n]) {
		n++
	}
	return n
}

// isWordByte is true of every byte outside ASCII, as it is for the engines.
func isWordByte(c byte) bool {
	switch {
	case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		return true
	}
	return c == '_' || c == '$' || c >= 0x80
}

// Name returns the name in the catalog for one that SQL spells with or without quotes.
func (d Dialect) Name(spelled string) string {
	if name, hadQuotes := Unquote(spelled); hadQuotes {
		return name
	}
	if d == Postgres {
		return LowerASCII(spelled)
	}
	return spelled
}

// Unquote returns a name without its quotes, and reports whether it had any.
func Unquote(spelled string) (name string, hadQuotes bool) {
	if len(spelled) < 2 || !strings.ContainsAny(spelled[:1], "\"`[") {
		return spelled, false
	}
	closing := spelled[len(spelled)-1:]
	return strings.ReplaceAll(spelled[1:len(spelled)-1], closing+closing, closing), true
}

// Quote spells any name so that the engine reads it as it is.
func (d Dialect) Quote(name string) string {
	quote := `"`
	if d == MySQL {
		quote = "`"
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

// LowerASCII folds letter case as PostgreSQL and SQLite do in names: from A to Z only.
func LowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}
