package sqlscan

import (
	"slices"
	"strings"
)

// A Schema is the tables that a series of files leaves behind.
type Schema struct {
	Engine Engine
	Tables []*Table

	functions []Statement // each with the function's name as its Name
}

// HiddenNote marks the SQL that occ hides from sqlc, such as MySQL's triggers, which sqlc cannot
// parse. sqlc stops reading at the rollback marker of any migration tool. So occ writes the marker
// of a tool that the project does not use, with this note after it.
const HiddenNote = " (this only stops sqlc from reading on: what follows does run)"

// Read applies a file's statements as far as sqlc would read it, and then the
// triggers that occ has hidden from sqlc: see [HiddenNote].
func (s *Schema) Read(file, src string) {
	markers := Rollback.FindAllStringIndex(src, 2)
	if len(markers) == 0 {
		s.Add(file, src)
		return
	}
	s.Add(file, src[:markers[0][0]])

	end := len(src)
	if len(markers) > 1 {
		end = markers[1][0] // where the real rollback starts
	}
	hidden, isHidden := strings.CutPrefix(src[markers[0][1]:end], HiddenNote)
	if !isHidden {
		return
	}
	for _, statement := range Split(s.Engine, file, hidden) {
		if at := statement.kindAt(); at >= 0 && statement.at(at).is("TRIGGER") {
			s.apply(statement)
		}
	}
}

// Add applies all the statements in src.
func (s *Schema) Add(file, src string) {
	for _, statement := range Split(s.Engine, file, src) {
		s.apply(statement)
	}
}

// Table returns the table of that name, or nil.
func (s *Schema) Table(schema, name string) *Table {
	var inSchema []*Table
	for _, t := range s.Tables {
		if t.InSchema(schema) {
			inSchema = append(inSchema, t)
		}
	}
	return lookup(inSchema, name, func(t *Table) string { return t.Name.Name })
}

// lookup returns the last item that has exactly that name or, failing that, the first
// that has it in another letter case. It returns the zero T if there is neither.
func lookup[T any](list []T, name string, nameOf func(T) string) T {
	var otherCase T
	for _, item := range slices.Backward(list) {
		if nameOf(item) == name {
			return item
		}
		if strings.EqualFold(nameOf(item), name) {
			otherCase = item
		}
	}
	return otherCase
}

// eatTable consumes a table's name from ts, and returns that table or nil.
func (s *Schema) eatTable(ts *tokens) *Table {
	schema, name := ts.tableName()
	t := s.Table(schema.Name, name.Name)
	if t == nil || !t.isNamed(schema, name) {
		return nil
	}
	return t
}

// apply changes s as a statement would change a database. Each method that it
// calls is given the tokens after the keywords that were matched.
func (s *Schema) apply(statement Statement) {
	ts := statement.tokens
	switch {
	case ts.eat("CREATE OR REPLACE", "CREATE"):
		s.create(statement, ts)
	case ts.eat("ALTER TABLE"):
		s.alterTable(ts)
	case ts.eat("RENAME TABLE"):
		s.renameTables(ts)
	case ts.eat("DROP TABLE", "DROP VIEW", "DROP MATERIALIZED VIEW"):
		s.dropTables(ts)
	case ts.eat("DROP INDEX"):
		s.dropIndexes(ts)
	case ts.eat("DROP FUNCTION", "DROP PROCEDURE"):
		s.dropFunction(ts)
	case ts.eat("DROP TRIGGER"):
		s.dropTrigger(ts)
	}
}

// kindAt returns the place of the word that says what a CREATE or a DROP is of, or -1. Words such
// as TEMPORARY may come first. A bracket means an object of some other kind.
func (ts tokens) kindAt() int {
	return slices.IndexFunc(ts, func(t token) bool {
		return t.is("TABLE", "VIEW", "INDEX", "TRIGGER", "FUNCTION", "PROCEDURE", "(")
	})
}

func (s *Schema) create(statement Statement, ts tokens) {
	unique := ts.eat("UNIQUE")
	at := ts.kindAt()
	if at < 0 {
		return
	}
	kind := ts[at]
	ts = ts[at+1:]
	ts.eat("IF NOT EXISTS")
	switch {
	case kind.is("TABLE", "VIEW"):
		s.createTable(statement, ts, kind.is("VIEW"))
	case kind.is("INDEX"):
		s.createIndex(statement, ts, unique)
	case kind.is("FUNCTION", "PROCEDURE"):
		s.createFunction(statement, ts)
	case kind.is("TRIGGER"):
		s.createTrigger(statement, ts)
	}
}

func (s *Schema) createTable(statement Statement, ts tokens, isView bool) {
	lookahead := ts
	if s.eatTable(&lookahead) != nil {
		return // it exists already
	}
	t := &Table{Engine: s.Engine, View: isView, Created: statement, schema: s}
	t.Schema, t.Name = ts.tableName()
	t.Created.Name = t.Name.Name
	s.Tables = append(s.Tables, t)
	if !isView {
		s.defineColumns(t, ts)
	}
}

// defineColumns applies what follows the name in a CREATE TABLE.
func (s *Schema) defineColumns(t *Table, ts tokens) {
	if !ts.eat("(") && !ts.at(0).is("LIKE") {
		return
	}
	for _, def := range ts.list() {
		if def.eat("LIKE") {
			if original := s.eatTable(&def); original != nil {
				t.Columns = append(t.Columns, original.Columns...)
				t.PrimaryKey = slices.Clone(original.PrimaryKey)
				for _, columns := range original.Unique {
					t.Unique = append(t.Unique, slices.Clone(columns))
				}
			}
			continue
		}
		if isColumn := t.add(def); isColumn {
			t.LastColumnStart = def[0].offset
			t.LastColumnEnd = def.last().end()
		}
	}
}

func (s *Schema) createIndex(statement Statement, ts tokens, unique bool) {
	on := ts.index("ON")
	if on < 0 {
		return
	}
	name := ts.at(on - 1).Name
	ts = ts[on+1:]
	if unique {
		ts.eat("ONLY")
	}
	t := s.eatTable(&ts)
	if t == nil {
		return
	}
	if unique {
		t.addUnique(name, ts, false)
	} else if statement.needsHiddenColumn() {
		t.hasHiddenColumn = true
	}
}

func (s *Schema) createFunction(statement Statement, ts tokens) {
	_, name := ts.tableName()
	s.forgetFunction(name.Name) // this one may replace it
	statement.Name = name.Name
	s.functions = append(s.functions, statement)
}

func (s *Schema) createTrigger(statement Statement, ts tokens) {
	on := ts.index("ON")
	if on < 0 {
		return
	}
	head, rest := ts[:on], ts[on+1:]
	t := s.eatTable(&rest)
	if t == nil {
		return
	}
	_, name := head.tableName()
	statement.Name = name.Name
	anyUpdate := head.Has("UPDATE") && !head.Has("UPDATE OF")
	t.Triggers = append(t.Triggers, Trigger{Statement: statement, AnyUpdate: anyUpdate})
}

func (s *Schema) alterTable(ts tokens) {
	ts.eat("IF EXISTS")
	ts.eat("ONLY")
	t := s.eatTable(&ts)
	if t == nil {
		return
	}
	for _, action := range ts.list() {
		t.alter(action)
	}
}

func (s *Schema) renameTables(ts tokens) {
	for _, pair := range ts.list() {
		t := s.eatTable(&pair)
		if t != nil && pair.eat("TO") {
			t.Schema, t.Name = pair.tableName()
		}
	}
}

func (s *Schema) dropTables(ts tokens) {
	ts.eat("IF EXISTS")
	for _, name := range ts.list() {
		dropped := s.eatTable(&name)
		s.Tables = slices.DeleteFunc(s.Tables, func(t *Table) bool { return t == dropped })
	}
}

func (s *Schema) dropIndexes(ts tokens) {
	ts.eat("CONCURRENTLY")
	ts.eat("IF EXISTS")
	if s.Engine == MySQL { // where tables may share an index's name
		name := ts.next().Name
		ts.eat("ON")
		if t := s.eatTable(&ts); t != nil {
			t.dropIndex(name)
		}
		return
	}
	for _, item := range ts.list() {
		schema, name := item.tableName()
		for _, t := range s.Tables {
			if t.InSchema(schema.Name) {
				t.dropIndex(name.Name)
			}
		}
	}
}

func (s *Schema) dropFunction(ts tokens) {
	ts.eat("IF EXISTS")
	cascades := ts.Has("CASCADE")
	_, name := ts.tableName()
	s.forgetFunction(name.Name)
	if !cascades {
		return
	}
	for _, t := range s.Tables {
		t.Triggers = slices.DeleteFunc(t.Triggers, func(trigger Trigger) bool { return trigger.function() == name.Name })
	}
}

func (s *Schema) forgetFunction(name string) {
	s.functions = slices.DeleteFunc(s.functions, func(function Statement) bool { return function.Name == name })
}

func (s *Schema) dropTrigger(ts tokens) {
	ts.eat("IF EXISTS")
	_, name := ts.tableName()
	tables := s.Tables
	if ts.eat("ON") { // PostgreSQL names the table
		t := s.eatTable(&ts)
		if t == nil {
			return
		}
		tables = []*Table{t}
	}
	for _, t := range tables {
		t.Triggers = slices.DeleteFunc(t.Triggers, func(trigger Trigger) bool { return trigger.Name == name.Name })
	}
}

// ParseName reads a table's name as a user types it: orders, billing.orders or
// "Order Lines", with or without the quotes.
func ParseName(s string) (schema, name string) {
	statements := Split(SQLite, "", s) // which takes every kind of quote
	if len(statements) != 1 {
		return "", s
	}
	ts := statements[0].tokens
	qualifier, table := ts.tableName()
	if len(ts) > 0 || table.Name == "" {
		return "", s
	}
	return qualifier.Name, table.Name
}
