package generate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
)

// A query is one of a table's three queries. The library edits their text by line, so each
// parameter is the last thing on a line of its own. That form is what occ.Spec calls Layout 1.
type query struct {
	engine dburl.Engine
	name   string
	text   string   // from the name comment on, with no semicolon
	params []column // in the order of the text
}

// queries returns the get, the update and the delete, or only the get while t's columns are unknown.
func (t *table) queries() []query {
	if t.key == nil {
		return []query{t.getQuery()}
	}
	return []query{t.getQuery(), t.updateQuery(), t.deleteQuery()}
}

func (t *table) getQuery() query {
	q := t.newQuery("Get", ":one")
	q.addLine("SELECT " + t.selectList() + " FROM " + t.sqlName())
	q.addWhere(t.key)
	return q
}

func (t *table) updateQuery() query {
	canReturn := t.Entry.Engine != dburl.MySQL
	command := ":exec"
	if canReturn {
		command = ":one"
	}
	q := t.newQuery("Update", command)
	q.addLine("UPDATE " + t.sqlName() + " SET")
	for _, c := range t.writes {
		placeholder := q.addParam(c)
		q.addLine("  " + c.SQL + " = " + placeholder + ",")
	}
	q.addLine("  " + t.version.SQL + " = " + t.version.SQL + " + 1")
	q.addWhere(t.keyAndVersion())
	if canReturn {
		q.addLine("RETURNING " + t.selectList())
	}
	return q
}

func (t *table) deleteQuery() query {
	q := t.newQuery("Delete", ":exec")
	q.addLine("DELETE FROM " + t.sqlName())
	q.addWhere(t.keyAndVersion())
	return q
}

// keyAndVersion returns the columns that a compare-and-swap compares.
func (t *table) keyAndVersion() []column {
	return append(slices.Clone(t.key), t.version)
}

// newQuery starts a query with the comment that gives sqlc its name and its command, such as ":one".
func (t *table) newQuery(verb, command string) query {
	name := "Occ" + verb + t.model
	return query{engine: t.Entry.Engine, name: name, text: "-- name: " + name + " " + command}
}

func (q *query) addLine(line string) { q.text += "\n" + line }

// addParam adds a parameter for the value of a column, and returns its placeholder.
func (q *query) addParam(c column) string {
	q.params = append(q.params, c)
	if q.engine == dburl.Postgres {
		return fmt.Sprintf("$%d", len(q.params))
	}
	return "?"
}

// addWhere compares each of the columns with a parameter. It adds nothing if there are none.
func (q *query) addWhere(columns []column) {
	keyword := "WHERE "
	for _, c := range columns {
		placeholder := q.addParam(c)
		q.addLine(keyword + c.SQL + " = " + placeholder)
		keyword = "  AND "
	}
}

// plainName matches a name that has only the characters which SQL allows without quotes.
var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_$]*$`)

// selectList is *, unless sqlc would expand that to a name without the quotes that it needs.
func (t *table) selectList() string {
	needsQuotes := slices.ContainsFunc(t.columns, func(c column) bool { return !plainName.MatchString(c.Name) })
	if !needsQuotes {
		return "*"
	}
	var list []string
	for _, c := range t.columns {
		list = append(list, c.SQL)
	}
	return strings.Join(list, ", ")
}

// starsToWildcards lets the pattern for a query match any list of columns where the query has a star.
var starsToWildcards = strings.NewReplacer(`SELECT \* `, `SELECT .* `, "\nRETURNING \\*", "\nRETURNING .*")

// matches reports whether the text in sqlc's Go is still q, line for line, apart from expanded stars.
func (q query) matches(compiled string) bool {
	pattern := starsToWildcards.Replace(regexp.QuoteMeta(q.text))
	ok, _ := regexp.MatchString(`^`+pattern+`\n$`, compiled) // a quoted pattern is valid
	return ok
}
