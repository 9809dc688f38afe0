package sqlscan

import (
	"slices"
	"strconv"
	"strings"
)

// A Schema is the tables that a series of files leaves behind.
type Schema struct {
	Engine Engine
	Tables []*Table

	functions []Statement // with their names
}

// A Table is a table or a view.
type Table struct {
	Engine       Engine
	Schema, Name Ident
	View         bool
	Columns      []Column // may be incomplete, as after CREATE TABLE … AS
	PrimaryKey   []string
	Unique       [][]string // with the primary key
	Triggers     []Trigger

	// Created is the CREATE TABLE. Its last column spans these offsets in the file.
	Created                        Statement
	LastColumnStart, LastColumnEnd int

	schema  *Schema
	indexes []index
	copied  bool // see Rebuilds
}

// A Column is a column of a [Table].
type Column struct {
	Ident
	Type      string // its first word, in lower case
	Generated bool   // the database refuses an assignment to it

	length   int    // in the brackets after the type
	computed tokens // from its expression on
}

// A Trigger is a trigger on a [Table]. Its Name is the trigger's.
type Trigger struct {
	Statement
	// AnyUpdate reports whether it runs on an UPDATE whatever the columns.
	AnyUpdate bool
}

// Aside ends the comment with which occ stops sqlc before statements that do run.
const Aside = " (this only stops sqlc from reading on: what follows does run)"

// Read applies a file's statements as far as sqlc would read it, and the triggers
// that occ has put out of its sight.
func (s *Schema) Read(file, src string) {
	at := append(Rollback.FindAllStringIndex(src, 2), []int{len(src), len(src)}, []int{len(src)})
	s.Add(file, src[:at[0][0]])
	if aside, ok := strings.CutPrefix(src[at[0][1]:at[1][0]], Aside); ok {
		s.apply(slices.DeleteFunc(Split(s.Engine, file, aside), func(st Statement) bool { return !st.at(1).is("TRIGGER") }))
	}
}

// Add applies statements.
func (s *Schema) Add(file, src string) { s.apply(Split(s.Engine, file, src)) }

func (s *Schema) apply(statements []Statement) {
	for _, st := range statements {
		switch ts := st.tokens; {
		case ts.eat("CREATE OR REPLACE", "CREATE"):
			s.create(st, ts)
		case ts.eat("ALTER TABLE"):
			ts.eat("IF EXISTS")
			ts.eat("ONLY")
			if t := s.take(&ts); t != nil {
				for _, action := range ts.list() {
					t.alter(action)
				}
			}
		case ts.eat("RENAME TABLE"):
			for _, pair := range ts.list() {
				if t := s.take(&pair); t != nil && pair.eat("TO") {
					t.Schema, t.Name = pair.tableName()
				}
			}
		case ts.eat("DROP TABLE", "DROP VIEW", "DROP MATERIALIZED VIEW"):
			ts.eat("IF EXISTS")
			for _, name := range ts.list() {
				gone := s.take(&name)
				s.Tables = slices.DeleteFunc(s.Tables, func(t *Table) bool { return t == gone })
			}
		case s.Engine != MySQL && ts.eat("DROP INDEX"): // on MySQL, tables may share an index's name
			ts.eat("CONCURRENTLY")
			ts.eat("IF EXISTS")
			for _, item := range ts.list() {
				schema, name := item.tableName()
				for _, t := range s.Tables {
					if t.InSchema(schema.Name) {
						t.dropIndex(name.Name)
					}
				}
			}
		case ts.eat("DROP FUNCTION", "DROP PROCEDURE"):
			ts.eat("IF EXISTS")
			name := s.dropFunction(ts)
			for _, t := range s.Tables {
				t.Triggers = slices.DeleteFunc(t.Triggers, func(g Trigger) bool { return ts.Has("CASCADE") && g.function() == name })
			}
		case ts.eat("DROP TRIGGER"):
			ts.eat("IF EXISTS")
			_, name := ts.tableName()
			for _, t := range s.Tables {
				if on := ts; !on.eat("ON") || s.take(&on) == t {
					t.Triggers = slices.DeleteFunc(t.Triggers, func(g Trigger) bool { return g.Name == name.Name })
				}
			}
		}
	}
}

// Table returns the table of that name, or nil.
func (s *Schema) Table(schema, name string) *Table {
	return lookup(s.Tables, name, func(t *Table) string {
		if !t.InSchema(schema) {
			return "\x00"
		}
		return t.Name.Name
	})
}

func (s *Schema) take(ts *tokens) *Table {
	schema, name := ts.tableName()
	t := s.Table(schema.Name, name.Name)
	if t == nil || !t.named(schema, name) {
		return nil
	}
	return t
}

// lookup prefers the exact spelling, and then takes any letter case.
func lookup[T any](list []T, name string, nameOf func(T) string) (found T) {
	for _, item := range slices.Backward(list) {
		if nameOf(item) == name {
			return item
		} else if strings.EqualFold(nameOf(item), name) {
			found = item
		}
	}
	return found
}

func (s *Schema) create(st Statement, ts tokens) {
	unique := ts.eat("UNIQUE")
	kind := slices.IndexFunc(ts, func(t token) bool { return t.is("TABLE", "VIEW", "INDEX", "TRIGGER", "FUNCTION", "PROCEDURE", "(") })
	if kind < 0 {
		return
	}
	ts = ts[kind:]
	what := ts.next()
	ts.eat("IF NOT EXISTS")
	switch on := ts.index("ON"); {
	case what.is("TABLE", "VIEW"):
		if name := ts; s.take(&name) != nil {
			return
		}
		t := &Table{Engine: s.Engine, View: what.is("VIEW"), Created: st, schema: s}
		t.Schema, t.Name = ts.tableName()
		t.Created.Name = t.Name.Name
		s.Tables = append(s.Tables, t)
		if !t.View {
			s.define(t, ts)
		}
	case what.is("INDEX") && unique && on >= 0:
		name := ts.at(on - 1).Name
		ts = ts[on+1:]
		ts.eat("ONLY")
		if t := s.take(&ts); t != nil {
			t.addUnique(name, ts, false)
		}
	case what.is("INDEX") && on >= 0:
		ts = ts[on+1:]
		if t := s.take(&ts); t != nil {
			t.copied = t.copied || st.preventsInstant()
		}
	case what.is("FUNCTION", "PROCEDURE"):
		st.Name = s.dropFunction(ts)
		s.functions = append(s.functions, st)
	case what.is("TRIGGER") && on >= 0:
		head, rest := ts[:on], ts[on+1:]
		if t := s.take(&rest); t != nil {
			_, name := head.tableName()
			st.Name = name.Name
			t.Triggers = append(t.Triggers, Trigger{st, head.Has("UPDATE") && !head.Has("UPDATE OF")})
		}
	}
}

// dropFunction forgets the function that ts names, and returns its name.
func (s *Schema) dropFunction(ts tokens) string {
	_, name := ts.tableName()
	s.functions = slices.DeleteFunc(s.functions, func(f Statement) bool { return f.Name == name.Name })
	return name.Name
}

func (s *Schema) define(t *Table, ts tokens) {
	if !ts.eat("(") && !ts.at(0).is("LIKE") {
		return
	}
	for _, item := range ts.list() {
		if item.eat("LIKE") {
			if like := s.take(&item); like != nil {
				t.Columns, t.Unique = append(t.Columns, like.Columns...), append(t.Unique, like.Unique...)
			}
		} else if t.add(item) {
			t.LastColumnStart, t.LastColumnEnd = item[0].offset, item[len(item)-1].end()
		}
	}
}

// add takes the definition of a column or a constraint, and reports a column.
func (t *Table) add(def tokens) bool {
	switch first := def.at(0); {
	case first.Name == "":
		return false
	case first.is("CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK"),
		first.is("EXCLUDE") && def.at(1).is("USING", "("),
		first.is("KEY", "INDEX", "FULLTEXT", "SPATIAL") && t.Engine == MySQL:
		t.copied = t.copied || def.preventsInstant()
		if def.Has("PRIMARY KEY") || def.Has("UNIQUE") {
			t.addUnique("", def, def.Has("PRIMARY KEY"))
		}
		return false
	}
	c := Column{Ident: def[0].Ident, Type: strings.ToLower(def.at(1).Name), Generated: def.Has("AS (") || def.Has("ALWAYS AS")}
	c.length, _ = strconv.Atoi(def.at(3).SQL) // 0 if it has none
	if at := def.index("AS ("); at >= 0 {
		c.computed = def[at:]
	}
	if old := t.column(c.Name); old != nil && old.Name == c.Name {
		*old = c
	} else {
		t.Columns = append(t.Columns, c)
	}
	if def.Has("PRIMARY KEY") || def.Has("UNIQUE") {
		t.addUnique("", def[:1], def.Has("PRIMARY KEY"))
	}
	return true
}

func (t *Table) alter(ts tokens) {
	switch {
	case ts.eat("ADD COLUMN", "ADD"):
		ts.eat("IF NOT EXISTS")
		if !ts.eat("(") {
			t.add(ts)
			return
		}
		for _, def := range ts.list() {
			t.add(def)
		}
	case ts.eat("MODIFY COLUMN", "MODIFY"):
		t.rename(ts.at(0).Name, ts.at(0).Ident)
		t.add(ts)
	case ts.eat("CHANGE COLUMN", "CHANGE"):
		t.rename(ts.at(0).Name, ts.at(1).Ident)
		ts.next()
		t.add(ts)
	case t.Engine == MySQL && ts.eat("DROP KEY", "DROP INDEX"):
		t.dropIndex(ts.at(0).Name)
	case ts.eat("DROP COLUMN", "DROP"):
		ts.eat("IF EXISTS")
		if c := t.column(ts.at(0).Name); c != nil {
			name := c.Name
			t.Columns = slices.DeleteFunc(t.Columns, func(c Column) bool { return c.Name == name })
			t.Unique = slices.DeleteFunc(t.Unique, func(u []string) bool { return slices.Contains(u, name) })
			if slices.Contains(t.PrimaryKey, name) {
				t.PrimaryKey = nil
			}
		}
	case ts.eat("RENAME TO", "RENAME AS"):
		_, t.Name = ts.tableName()
	case ts.eat("RENAME COLUMN", "RENAME"):
		if ts.at(1).is("TO") {
			t.rename(ts.at(0).Name, ts.at(2).Ident)
		} else if len(ts) == 1 {
			t.Name = ts[0].Ident
		}
	case ts.eat("SET SCHEMA"):
		t.Schema = ts.at(0).Ident
	case ts.eat("ALTER COLUMN", "ALTER"):
		if c := t.column(ts.next().Name); c != nil {
			if ts.eat("SET DATA TYPE", "TYPE") {
				c.Type = strings.ToLower(ts.at(0).Name)
			}
			c.Generated = ts.Has("GENERATED ALWAYS") ||
				c.Generated && !ts.Has("GENERATED BY") && !ts.Has("DROP IDENTITY") && !ts.Has("DROP EXPRESSION")
		}
	}
}

func (t *Table) rename(from string, to Ident) {
	c := t.column(from)
	if c == nil {
		return
	}
	for _, names := range t.Unique { // PrimaryKey is one of them
		if i := slices.Index(names, c.Name); i >= 0 {
			names[i] = to.Name
		}
	}
	uses := t.indexText()
	for _, other := range t.Columns {
		uses = append(uses, other.computed)
	}
	if t.Engine == SQLite { // which rewrites its triggers
		for _, trigger := range t.Triggers {
			uses = append(uses, trigger.tokens)
		}
	}
	for _, ts := range uses {
		for i := range ts {
			if strings.EqualFold(ts[i].Name, c.Name) {
				ts[i].Name = to.Name
			}
		}
	}
	c.Ident = to
}

func (t *Table) column(name string) *Column {
	all := make([]*Column, len(t.Columns))
	for i := range all {
		all[i] = &t.Columns[i]
	}
	return lookup(all, name, func(c *Column) string { return c.Name })
}

// Column returns the column of that name. For a column that the files do not
// show, it returns the name in quotes, and false.
func (t *Table) Column(name string) (Column, bool) {
	if c := t.column(name); c != nil {
		return *c, true
	}
	return Column{Ident: Quote(t.Engine, name)}, false
}

// InSchema reports whether t is in a schema. The empty name is the default one.
func (t *Table) InSchema(schema string) bool {
	isDefault := func(s string) bool { return s == "" || s == "public" || s == "main" }
	return strings.EqualFold(t.Schema.Name, schema) || isDefault(t.Schema.Name) && isDefault(schema)
}

// named reports whether a statement that uses these names means t.
func (t *Table) named(schema, name Ident) bool {
	return t.InSchema(schema.Name) &&
		(t.Name.Name == name.Name || t.Engine != Postgres && strings.EqualFold(t.Name.Name, name.Name))
}

// Qualify puts t's schema, as its definition spells it, before a name.
func (t *Table) Qualify(name Ident) string {
	if t.Schema.SQL == "" {
		return name.SQL
	}
	return t.Schema.SQL + "." + name.SQL
}

// ParseName reads a table's name as a user types it: orders, billing.orders or
// "Order Lines", with or without the quotes.
func ParseName(s string) (schema, name string) {
	if all := Split(SQLite, "", s); len(all) == 1 {
		ts := all[0].tokens
		if schema, name := ts.tableName(); len(ts) == 0 && name.Name != "" {
			return schema.Name, name.Name
		}
	}
	return "", s
}
