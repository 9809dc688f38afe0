package migration

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/project"
	"github.com/occkit/occkit/internal/sqlscan"
)

// names is what the templates see. All of it is SQL, quoted as needed.
type names struct {
	project.Located
	Repeatable bool

	stem, former string   // the middle of our names, now and before an upgrade
	strays       []string // the triggers of occ's that a database has under other names
}

// Former has the names from before an upgrade.
func (n names) Former() names {
	n.stem = cmp.Or(n.former, n.stem)
	return n
}

// Renamed reports whether those differ from the names now.
func (n names) Renamed() bool { return n.Former().stem != n.stem }

// Repeat is n for a statement that can run twice.
func (n names) Repeat() names {
	n.Repeatable = true
	return n
}

// Roles is [Roles].
func (n names) Roles() []string { return Roles(n.Located) }

// Strays returns the triggers that an upgrade drops beside those that have our names.
func (n names) Strays() (qualified []string) {
	for _, name := range n.strays {
		if !slices.Contains(n.knownTriggers(), name) {
			qualified = append(qualified, n.Def.Qualify(sqlscan.Quote(n.Def.Engine, name)))
		}
	}
	return qualified
}

// knownTriggers returns the names that our triggers have, or had before a rename.
func (n names) knownTriggers() (known []string) {
	for _, role := range append(n.Roles(), "bridge") {
		known = append(known, n.Former().Own(role))
		if n.Renamed() {
			known = append(known, n.Own(role))
		}
	}
	return known
}

// Replaced lists the triggers that a MySQL upgrade drops, as strings.
func (n names) Replaced() string {
	var list []string
	for _, name := range n.knownTriggers() {
		list = append(list, n.Text(name))
	}
	for _, name := range n.strays {
		list = append(list, n.Text(name))
	}
	return strings.Join(list, ", ")
}

// Leap is [Leap].
func (n names) Leap() int64 { return Leap(n.Located) }

// Bound is the highest version that row r reaches before it next crosses a multiple of the leap.
func (n names) Bound(r string) string {
	return fmt.Sprintf("%s.%s DIV %d * %[3]d + %d", r, n.V(), n.Leap(), n.Leap()-1)
}

// T is the table.
func (n names) T() string { return n.Def.Qualify(n.Def.Name) }

// usualName matches names for a version that are no engine's keywords.
var usualName = regexp.MustCompile(`^([a-z]+_)*(version|revision|rev|etag)$`)

// V is the version column.
func (n names) V() string {
	// On SQLite, sqlc takes the quotes of an added column for part of its name.
	if !n.Existing && (usualName.MatchString(n.Column) || n.Def.Engine == dburl.SQLite) {
		return n.Column
	}
	return n.column(n.Column)
}

func (n names) column(name string) string {
	c, _ := n.Def.Column(name)
	return c.SQL
}

// Own names a trigger, function or table of ours.
func (n names) Own(role string) string { return "occ_" + n.stem + "_" + role }

// Qualified is [names.Own] in the table's schema.
func (n names) Qualified(role string) string { return n.Def.Qualify(sqlscan.Ident{SQL: n.Own(role)}) }

// IfNotExists goes after CREATE TABLE or CREATE TRIGGER.
func (n names) IfNotExists() string {
	if n.Repeatable {
		return "IF NOT EXISTS "
	}
	return ""
}

// Keys lists the key's columns, each after a prefix such as "OLD.".
func (n names) Keys(prefix string) string { return n.each(n.Key, prefix+"%s", ", ") }

// KeySources is [names.Keys], with a computed column's inputs in its place.
func (n names) KeySources(prefix string) string {
	return n.each(n.Def.Sources(n.Key), prefix+"%s", ", ")
}

// Stays is MySQL's condition that an update leaves the key as it is.
func (n names) Stays() string { return n.each(n.Key, "NEW.%s <=> OLD.%[1]s", " AND ") }

// Reindexes is SQLite's condition that an update changes what a unique index holds.
func (n names) Reindexes() string {
	return n.each(slices.Sorted(slices.Values(n.Def.Sources(slices.Concat(n.Key, n.Def.Indexed())))), "NEW.%s IS NOT OLD.%[1]s COLLATE BINARY", " OR ")
}

func (n names) each(columns []string, format, separator string) string {
	var terms []string
	for _, name := range columns {
		terms = append(terms, fmt.Sprintf(format, n.column(name)))
	}
	return strings.Join(terms, separator)
}

// IsNew is the condition that row r has the key of NEW.
func (n names) IsNew(r string) string {
	var terms []string
	for _, name := range n.Key {
		terms = append(terms, fmt.Sprintf("NEW.%[1]s = %[2]s.%[1]s", n.column(name), r))
	}
	return strings.Join(terms, " AND ")
}

// Collides is the condition that NEW repeats any unique value of row r.
func (n names) Collides(r string) string {
	conditions := []string{n.IsNew(r)}
	for _, c := range n.Def.Collisions(r) {
		if !slices.Contains(conditions, c) {
			conditions = append(conditions, c)
		}
	}
	return strings.Join(conditions, " OR ")
}

// Dollars is a PostgreSQL quote that no name can close.
func (n names) Dollars() string {
	quote := "$$"
	for i := 0; strings.Contains(n.T()+n.V()+n.Keys(""), quote); i++ {
		quote = fmt.Sprintf("$occ%d$", i)
	}
	return quote
}

// Text is text as a MySQL string, whatever NO_BACKSLASH_ESCAPES says.
func (names) Text(text string) string {
	if strings.Contains(text, `\`) {
		return fmt.Sprintf("_utf8mb4 X'%x'", text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// Literal is text as a PostgreSQL string, whatever standard_conforming_strings says.
func (names) Literal(text string) string {
	text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(text, `\`, `\\`)
	}
	return text
}
