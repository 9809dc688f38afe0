package statement

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/occkit/occkit/occ/driver"
)

// An Argument is a value that a statement sends, with the column that it is meant for.
type Argument struct {
	Number int // of its parameter, counted from 1
	Value  any
	// Table and Column are empty where the statement does not show them.
	Table, Column string
	// Stored is true of a value in VALUES or SET, and false of one that is only compared.
	Stored bool
}

// Text returns the value as text, if it is text, bytes or a number to database/sql.
func (a Argument) Text() (string, bool) {
	switch value := DriverValue(a.Value).(type) {
	case string:
		return value, true
	case []byte:
		return string(value), true
	case int64, float64:
		return fmt.Sprint(value), true
	}
	return "", false
}

// InvalidText reports whether the value is text, or bytes, that is not UTF-8.
func (a Argument) InvalidText() bool {
	text, _ := a.Text()
	return !utf8.ValidString(text)
}

// DriverValue returns what database/sql makes of an argument, or the argument itself
// if that is left to the driver.
func DriverValue(arg any) any {
	if named, ok := arg.(sql.NamedArg); ok {
		arg = named.Value
	}
	value, err := sqldriver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		return arg
	}
	return value
}

// Refused is an argument that stands in for a value which must not be sent, and says why.
// Every driver fails on it before the statement leaves, and says which parameter it was.
type Refused struct{ Reason string }

// Value implements database/sql/driver.Valuer.
func (r Refused) Value() (sqldriver.Value, error) {
	return nil, &driver.UnfitError{Reason: r.Reason}
}

// Arguments are those of one statement, in the order of their parameters. One that is used twice is there twice.
type Arguments []Argument

// Where returns the arguments of which keep is true.
func (all Arguments) Where(keep func(Argument) bool) Arguments {
	return slices.DeleteFunc(slices.Clone(all), func(a Argument) bool { return !keep(a) })
}

// Narrow is Where, but returns all of the arguments rather than none.
func (all Arguments) Narrow(keep func(Argument) bool) Arguments {
	if kept := all.Where(keep); len(kept) > 0 {
		return kept
	}
	return all
}

// Numbered returns the argument of one parameter.
func (all Arguments) Numbered(number int) Arguments {
	return all.Where(func(a Argument) bool { return a.Number == number })
}

// Stored returns the arguments that the statement stores or, if there are none, all.
func (all Arguments) Stored() Arguments {
	return all.Narrow(func(a Argument) bool { return a.Stored })
}

// Blame returns a refusal that names the columns of the arguments.
func (all Arguments) Blame() (r driver.Refusal) {
	for _, a := range all {
		if r.Table == "" {
			r.Table = a.Table
		}
		if a.Table == r.Table && a.Column != "" && !slices.Contains(r.Columns, a.Column) {
			r.Columns = append(r.Columns, a.Column)
		}
	}
	return r
}

// WithWritten adds to a refusal the columns that the statement writes in the refusal's table.
func (all Arguments) WithWritten(r driver.Refusal) driver.Refusal {
	written := all.Where(func(a Argument) bool { return a.Stored && strings.EqualFold(a.Table, r.Table) })
	r.Written = written.Blame().Columns
	return r
}

// unconverted matches how database/sql, which counts from 1, and pgx, which counts
// from 0, begin to say that they could not convert an argument.
var unconverted = regexp.MustCompile(`^(?:sql: converting argument \$(\d+) type|failed to encode args\[(\d+)\])`)

// Unconverted returns the number of the parameter whose value a driver could not convert,
// if that is what err says.
func Unconverted(err error) (number int, ok bool) {
	for ; err != nil; err = errors.Unwrap(err) {
		match := unconverted.FindStringSubmatch(err.Error())
		if match == nil {
			continue
		}
		number, _ = strconv.Atoi(match[1] + match[2])
		if match[2] != "" {
			number++
		}
		return number, true
	}
	return 0, false
}

// UnconvertedReason describes the failure that [Unconverted] recognizes.
const UnconvertedReason = "the driver cannot convert a value for its column: it is out of range, malformed or of another type"

// Arguments pairs each argument of a statement with its column. It follows the column list
// of an INSERT, and `column = …` anywhere else. It is for error messages, and so does its
// best with SQL that it does not fully understand.
func (x *Syntax) Arguments(q Query) (all Arguments) {
	for _, a := range x.pairParameters(q.SQL) {
		if a.Number <= len(q.Args) {
			a.Value = q.Args[a.Number-1]
			all = append(all, a)
		}
	}
	return all
}

// pairParameters is Arguments without the values.
func (x *Syntax) pairParameters(query string) Arguments {
	p := pairing{tokens: x.tokens(query)}
	for p.at = 0; p.at < len(p.tokens); p.at++ {
		p.step()
	}
	return p.found
}

// Uses says for the number of each parameter where a statement uses it. The arguments have no values.
type Uses map[int]Arguments

var uses parseCache[Uses]

// Uses is Arguments for statements that have not failed, and so is cached. The caller must not
// change the result.
func (x *Syntax) Uses(query string) Uses { return uses.get(x, query, (*Syntax).findUses) }

func (x *Syntax) findUses(query string) Uses {
	found := Uses{}
	for _, a := range x.pairParameters(query) {
		found[a.Number] = append(found[a.Number], a)
	}
	return found
}

// Target returns the table that a statement writes first, and the verb that it does so with,
// in upper case. Both are empty for a statement that only reads.
func (x *Syntax) Target(query string) (verb, table string) {
	p := pairing{tokens: x.tokens(query)}
	for p.at = 0; p.at < len(p.tokens); p.at++ {
		if p.atWrite() {
			verb = strings.ToUpper(p.tokens[p.at].text)
			p.readTable()
			return verb, p.table
		}
	}
	return "", ""
}

// A pairing walks a statement's tokens once, and pairs each parameter with the table and the
// column that it has most recently passed.
type pairing struct {
	tokens []token
	found  Arguments

	at       int // the present token
	depth    int // of parentheses
	table    string
	column   string // that the present expression is for
	setting  bool   // inside a SET clause
	setDepth int    // at which a comma ends an assignment

	listed    []string // the columns of an INSERT, while its values are read
	item      int      // the place in that list
	itemDepth int      // at which a comma ends an item
}

// is reports whether the token at an offset from the present one is one of some words.
func (p *pairing) is(offset int, words ...string) bool {
	at := p.at + offset
	return at >= 0 && at < len(p.tokens) && slices.ContainsFunc(words, p.tokens[at].is)
}

// atWrite reports whether the present token begins a statement that writes.
func (p *pairing) atWrite() bool {
	if p.is(0, "UPDATE") {
		return !p.is(-1, "FOR", "KEY", "DO")
	}
	return p.is(0, "INSERT", "REPLACE", "DELETE") && !p.is(1, "(") // two are functions too
}

// step takes note of the present token. It may move on past those that belong to it.
func (p *pairing) step() {
	switch t := p.tokens[p.at]; {
	case t.parameter > 0:
		p.pair(t.parameter)
	case p.is(0, "(", "["):
		p.depth++
	case p.is(0, ")", "]"):
		p.depth--
	case p.is(0, ","):
		p.comma()
	case p.atWrite():
		inserts := p.is(0, "INSERT", "REPLACE")
		p.endClause()
		p.readTable()
		if inserts {
			p.readColumnList()
		}
	case p.is(0, "FROM") && p.table == "":
		p.readTable()
	case p.is(0, "SET"), p.is(0, "UPDATE") && p.is(-2, "DUPLICATE"):
		p.endClause()
		p.setting = true
		p.setDepth = p.depth
	case p.is(0, "WHERE", "FROM", "ON", "RETURNING", "LIMIT") && p.depth <= max(p.setDepth, p.itemDepth):
		p.endClause()
	case p.is(0, "AND", "OR") && !p.setting:
		p.column = ""
	case p.is(1, "=") && isName(t):
		p.enterColumn(t.name())
	}
}

func isName(t token) bool {
	first, _ := utf8.DecodeRuneInString(t.text)
	return unicode.IsLetter(first) || strings.ContainsRune("\"`[_", first)
}

// enterColumn takes note of `name =`, unless that lies within the value for another column.
func (p *pairing) enterColumn(name string) {
	if p.column == "" && p.listed == nil {
		p.column = name
	}
}

func (p *pairing) endClause() {
	p.column = ""
	p.setting = false
	p.listed = nil
}

func (p *pairing) comma() {
	switch {
	case p.listed != nil && p.depth == p.itemDepth:
		p.item++
	case p.listed != nil && p.depth < p.itemDepth: // between two rows of VALUES
		p.item = 0
	case p.setting && p.depth == p.setDepth:
		p.column = ""
	}
}

// readTable moves from a verb to the last token of the table's name that follows it.
func (p *pairing) readTable() {
	for p.is(1, "OR", "REPLACE", "IGNORE", "ABORT", "FAIL", "ROLLBACK", "LOW_PRIORITY", "HIGH_PRIORITY", "INTO", "FROM", "ONLY") {
		p.at++
	}
	if p.is(2, ".") {
		p.at += 2
	}
	if p.at+1 < len(p.tokens) && isName(p.tokens[p.at+1]) {
		p.at++
		p.table = p.tokens[p.at].name()
	}
}

// readColumnList moves from the table of an INSERT past the columns that it lists.
func (p *pairing) readColumnList() {
	if p.is(1, "AS") {
		p.at += 2
	}
	p.listed = []string{}
	p.item = 0
	p.itemDepth = p.depth + 1
	if !p.is(1, "(") || p.is(2, "SELECT") {
		return
	}
	for p.at++; p.at+1 < len(p.tokens) && !p.is(0, ")"); p.at += 2 {
		p.listed = append(p.listed, p.tokens[p.at+1].name())
	}
	if p.is(1, "SELECT") {
		p.itemDepth = p.depth
	}
}

func (p *pairing) pair(number int) {
	a := Argument{Number: number, Table: p.table, Column: p.column, Stored: p.setting}
	if p.listed != nil {
		a.Stored = true
		if p.item < len(p.listed) {
			a.Column = p.listed[p.item]
		}
	}
	p.found = append(p.found, a)
}
