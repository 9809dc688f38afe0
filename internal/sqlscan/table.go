package sqlscan

import (
	"slices"
	"strconv"
	"strings"
)

// A Table is a table or a view.
type Table struct {
	Engine       Engine
	Schema, Name Ident
	View         bool
	Columns      []Column // may be incomplete, as after CREATE TABLE … AS
	PrimaryKey   []string
	Unique       [][]string // the sets of columns that are unique, of which PrimaryKey is one
	Triggers     []Trigger

	// Created is the CREATE TABLE. Its last column spans these offsets in the file.
	Created                        Statement
	LastColumnStart, LastColumnEnd int

	schema          *Schema
	indexes         []index
	hasHiddenColumn bool // InnoDB keeps one for an index; see Rebuilds
}

// A Column is a column of a [Table].
type Column struct {
	Ident
	Type      string // its first word, in lower case
	Generated bool   // the database refuses an assignment to it

	length   int    // the number in brackets after the type, or 0
	computed tokens // the definition of a computed column, from its AS on
}

// A Trigger is a trigger on a [Table]. Its Name is the trigger's.
type Trigger struct {
	Statement
	// AnyUpdate reports whether it runs on an UPDATE whatever the columns.
	AnyUpdate bool
}

// Column returns the column of that name. For a column that the files do not
// show, it returns the name in quotes, and false.
func (t *Table) Column(name string) (Column, bool) {
	if c := t.column(name); c != nil {
		return *c, true
	}
	return Column{Ident: Quote(t.Engine, name)}, false
}

// column returns the element of t.Columns that has a name, or nil.
func (t *Table) column(name string) *Column {
	all := make([]*Column, len(t.Columns))
	for i := range all {
		all[i] = &t.Columns[i]
	}
	return lookup(all, name, func(c *Column) string { return c.Name })
}

// InSchema reports whether t is in a schema. The empty name is the default one.
func (t *Table) InSchema(schema string) bool {
	if strings.EqualFold(t.Schema.Name, schema) {
		return true
	}
	return isDefaultSchema(t.Schema.Name) && isDefaultSchema(schema)
}

func isDefaultSchema(name string) bool {
	return name == "" || name == "public" || name == "main"
}

// isNamed reports whether a statement that uses these names means t.
func (t *Table) isNamed(schema, name Ident) bool {
	if !t.InSchema(schema.Name) {
		return false
	}
	if t.Engine == Postgres { // names without quotes are in lower case already
		return t.Name.Name == name.Name
	}
	return strings.EqualFold(t.Name.Name, name.Name)
}

// Qualify puts t's schema, as its definition spells it, before a name.
func (t *Table) Qualify(name Ident) string {
	if t.Schema.SQL == "" {
		return name.SQL
	}
	return t.Schema.SQL + "." + name.SQL
}

// add applies the definition of a column or a constraint, and reports whether it was a column.
func (t *Table) add(def tokens) (isColumn bool) {
	if def.at(0).Name == "" {
		return false
	}
	isPrimary := def.Has("PRIMARY KEY")
	isUnique := isPrimary || def.Has("UNIQUE")
	if t.isConstraint(def) {
		if def.needsHiddenColumn() {
			t.hasHiddenColumn = true
		}
		if isUnique {
			t.addConstraint(def, def, isPrimary)
		}
		return false
	}

	c := parseColumn(def)
	if old := t.column(c.Name); old != nil && old.Name == c.Name {
		*old = c
	} else {
		t.Columns = append(t.Columns, c)
	}
	if isUnique {
		t.addConstraint(def, def[:1], isPrimary)
	}
	return true
}

// isConstraint reports whether a definition is of a constraint or an index, and not of a column.
func (t *Table) isConstraint(def tokens) bool {
	first := def.at(0)
	switch {
	case first.is("EXCLUDE"): // which can also be the name of a column
		return def.at(1).is("USING", "(")
	case first.is("KEY", "INDEX", "FULLTEXT", "SPATIAL"):
		return t.Engine == MySQL
	}
	return first.is("CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK")
}

// parseColumn reads a definition such as: code VARCHAR(20) NOT NULL.
func parseColumn(def tokens) Column {
	c := Column{
		Ident:     def[0].Ident,
		Type:      strings.ToLower(def.at(1).Name),
		Generated: def.Has("AS (") || def.Has("ALWAYS AS"),
	}
	c.length, _ = strconv.Atoi(def.at(3).SQL) // 0 if it has none
	if at := def.index("AS ("); at >= 0 {
		c.computed = def[at:]
	}
	return c
}

// alter applies one action of an ALTER TABLE.
func (t *Table) alter(action tokens) {
	switch {
	case action.eat("ADD COLUMN", "ADD"):
		action.eat("IF NOT EXISTS")
		if !action.eat("(") {
			t.add(action)
			return
		}
		for _, def := range action.list() {
			t.add(def)
		}
	case action.eat("MODIFY COLUMN", "MODIFY"):
		t.renameColumn(action.at(0).Name, action.at(0).Ident) // its spelling may change
		t.add(action)
	case action.eat("CHANGE COLUMN", "CHANGE"):
		oldName := action.next().Name
		t.renameColumn(oldName, action.at(0).Ident)
		t.add(action)
	case action.eat("DROP CONSTRAINT"), t.Engine == MySQL && action.eat("DROP KEY", "DROP INDEX"):
		action.eat("IF EXISTS")
		t.dropIndex(action.at(0).Name)
	case action.eat("DROP PRIMARY KEY"):
		t.dropIndex(mysqlPrimaryKey)
	case action.eat("RENAME CONSTRAINT"), t.Engine == MySQL && action.eat("RENAME KEY", "RENAME INDEX"):
		t.renameIndex(action.at(0).Name, action.at(2).Name)
	case action.eat("DROP COLUMN", "DROP"):
		action.eat("IF EXISTS")
		t.dropColumn(action.at(0).Name)
	case action.eat("RENAME TO", "RENAME AS"):
		_, t.Name = action.tableName()
	case action.eat("RENAME COLUMN", "RENAME"):
		if action.at(1).is("TO") {
			t.renameColumn(action.at(0).Name, action.at(2).Ident)
		} else if len(action) == 1 { // MySQL renames the table with no TO
			t.Name = action[0].Ident
		}
	case action.eat("SET SCHEMA"):
		t.Schema = action.at(0).Ident
	case action.eat("ALTER COLUMN", "ALTER"):
		if c := t.column(action.next().Name); c != nil {
			c.alter(action)
		}
	}
}

// alter applies what follows the name in an ALTER COLUMN.
func (c *Column) alter(action tokens) {
	if action.eat("SET DATA TYPE", "TYPE") {
		c.Type = strings.ToLower(action.at(0).Name)
	}
	switch {
	case action.Has("GENERATED ALWAYS"):
		c.Generated = true
	case action.Has("GENERATED BY"), action.Has("DROP IDENTITY"), action.Has("DROP EXPRESSION"):
		c.Generated = false
	}
}

// dropColumn removes a column, and the keys that include it.
func (t *Table) dropColumn(name string) {
	dropped := t.column(name)
	if dropped == nil {
		return
	}
	name = dropped.Name // in its own letter case
	t.Columns = slices.DeleteFunc(t.Columns, func(c Column) bool { return c.Name == name })
	t.Unique = slices.DeleteFunc(t.Unique, func(set []string) bool { return slices.Contains(set, name) })
	t.indexes = slices.DeleteFunc(t.indexes, func(x index) bool { return slices.Contains(x.columns, name) })
	if slices.Contains(t.PrimaryKey, name) {
		t.PrimaryKey = nil
	}
}

// renameColumn renames a column, and each reference to it that the database would rewrite.
func (t *Table) renameColumn(from string, to Ident) {
	c := t.column(from)
	if c == nil {
		return
	}
	for _, set := range append(slices.Clip(t.Unique), t.PrimaryKey) {
		if i := slices.Index(set, c.Name); i >= 0 {
			set[i] = to.Name
		}
	}
	for _, ts := range t.rewrittenOnRename() {
		for i := range ts {
			if strings.EqualFold(ts[i].Name, c.Name) {
				ts[i].Name = to.Name
			}
		}
	}
	c.Ident = to
}

// rewrittenOnRename returns the SQL in which the database replaces the name of a renamed column.
func (t *Table) rewrittenOnRename() []tokens {
	all := t.indexExpressions()
	for _, c := range t.Columns {
		all = append(all, c.computed)
	}
	if t.Engine == SQLite {
		for _, trigger := range t.Triggers {
			all = append(all, trigger.tokens)
		}
	}
	return all
}
