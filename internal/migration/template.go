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

// templateData is what the templates see. Its methods return SQL, quoted as needed.
type templateData struct {
	project.Located
	Repeatable bool // the statements must be able to run twice

	stem   string   // the middle of the names of occ's objects: the orders of occ_orders_update
	former string   // the stem before an upgrade, if that is known
	strays []string // the triggers of occ's that a database has under other names
}

// Former returns a copy that gives the names from before an upgrade.
func (d templateData) Former() templateData {
	d.stem = cmp.Or(d.former, d.stem)
	return d
}

// Renamed reports whether an upgrade changes the names of occ's objects, as after the table was renamed.
func (d templateData) Renamed() bool { return d.Former().stem != d.stem }

// Repeat returns a copy for a statement that must be able to run twice.
func (d templateData) Repeat() templateData {
	d.Repeatable = true
	return d
}

// Roles is [Roles].
func (d templateData) Roles() []string { return Roles(d.Located) }

// Strays returns the triggers that an upgrade drops beside those that have our names.
func (d templateData) Strays() (qualified []string) {
	for _, name := range d.strays {
		if !slices.Contains(d.knownTriggers(), name) {
			qualified = append(qualified, d.Def.Qualify(sqlscan.Quote(d.Def.Engine, name)))
		}
	}
	return qualified
}

// knownTriggers returns the names that our triggers have, or had before a rename.
func (d templateData) knownTriggers() (known []string) {
	// The bridge is a trigger that stands in for the others during a MySQL upgrade.
	for _, role := range append(d.Roles(), "bridge") {
		known = append(known, d.Former().Own(role))
		if d.Renamed() {
			known = append(known, d.Own(role))
		}
	}
	return known
}

// Replaced lists the triggers that a MySQL upgrade drops, as strings.
func (d templateData) Replaced() string {
	var list []string
	for _, name := range d.knownTriggers() {
		list = append(list, d.Text(name))
	}
	for _, name := range d.strays {
		list = append(list, d.Text(name))
	}
	return strings.Join(list, ", ")
}

// RecreationGap is [RecreationGap].
func (d templateData) RecreationGap() int64 { return RecreationGap(d.Located) }

// Bound is the highest version that row r reaches before it next crosses a multiple of the gap.
func (d templateData) Bound(r string) string {
	return fmt.Sprintf("%s.%s DIV %d * %[3]d + %d", r, d.V(), d.RecreationGap(), d.RecreationGap()-1)
}

// T is the table's name.
func (d templateData) T() string { return d.Def.Qualify(d.Def.Name) }

// usualName matches names for a version that are no engine's keywords.
var usualName = regexp.MustCompile(`^([a-z]+_)*(version|revision|rev|etag)$`)

// V is the name of the version column.
func (d templateData) V() string {
	// On SQLite, sqlc takes the quotes of an added column for part of its name.
	if !d.Existing && (usualName.MatchString(d.Column) || d.Def.Engine == dburl.SQLite) {
		return d.Column
	}
	return d.column(d.Column)
}

// column returns a column's name as the schema spells it.
func (d templateData) column(name string) string {
	c, _ := d.Def.Column(name)
	return c.SQL
}

// Own returns the name of a trigger, function or table that occ makes for this table.
func (d templateData) Own(role string) string { return "occ_" + d.stem + "_" + role }

// Qualified is Own, with the table's schema before it.
func (d templateData) Qualified(role string) string {
	return d.Def.Qualify(sqlscan.Ident{SQL: d.Own(role)})
}

// IfNotExists goes after CREATE TABLE or CREATE TRIGGER.
func (d templateData) IfNotExists() string {
	if d.Repeatable {
		return "IF NOT EXISTS "
	}
	return ""
}

// Keys lists the key's columns, each after a prefix such as "OLD.".
func (d templateData) Keys(prefix string) string { return d.each(d.Key, prefix+"%s", ", ") }

// KeySources is Keys, with a computed column's inputs in its place.
func (d templateData) KeySources(prefix string) string {
	return d.each(d.Def.Sources(d.Key), prefix+"%s", ", ")
}

// Stays is MySQL's condition that an update leaves the key as it is.
func (d templateData) Stays() string { return d.each(d.Key, "NEW.%s <=> OLD.%[1]s", " AND ") }

// Reindexes is SQLite's condition that an update changes what a unique index holds.
func (d templateData) Reindexes() string {
	columns := d.Def.Sources(slices.Concat(d.Key, d.Def.Indexed()))
	slices.Sort(columns)
	return d.each(columns, "NEW.%s IS NOT OLD.%[1]s COLLATE BINARY", " OR ")
}

// each formats the name of each column, and joins the results.
func (d templateData) each(columns []string, format, separator string) string {
	var terms []string
	for _, name := range columns {
		terms = append(terms, fmt.Sprintf(format, d.column(name)))
	}
	return strings.Join(terms, separator)
}

// IsNew is the condition that row r has the key of NEW.
func (d templateData) IsNew(r string) string {
	var terms []string
	for _, name := range d.Key {
		terms = append(terms, fmt.Sprintf("NEW.%[1]s = %[2]s.%[1]s", d.column(name), r))
	}
	return strings.Join(terms, " AND ")
}

// Collides is the condition that NEW repeats any unique value of row r.
func (d templateData) Collides(r string) string {
	conditions := []string{d.IsNew(r)}
	for _, c := range d.Def.Collisions(r) {
		if !slices.Contains(conditions, c) {
			conditions = append(conditions, c)
		}
	}
	return strings.Join(conditions, " OR ")
}

// Dollars is a PostgreSQL quote that no name can close.
func (d templateData) Dollars() string {
	quote := "$$"
	for i := 0; strings.Contains(d.T()+d.V()+d.Keys(""), quote); i++ {
		quote = fmt.Sprintf("$occ%d$", i)
	}
	return quote
}

// Text is text as a MySQL string, whatever NO_BACKSLASH_ESCAPES says.
func (templateData) Text(text string) string {
	if strings.Contains(text, `\`) {
		return fmt.Sprintf("_utf8mb4 X'%x'", text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// Literal is text as a PostgreSQL string, whatever standard_conforming_strings says.
func (templateData) Literal(text string) string {
	text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(text, `\`, `\\`)
	}
	return text
}
