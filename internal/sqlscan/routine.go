package sqlscan

import (
	"cmp"
	"slices"
	"strings"
)

// A Casualty is a function, trigger or view that a new column would break.
type Casualty struct {
	Statement
	Why string
}

// Casualties returns the code in t's schema that would stop working if t got a
// new column. sqlc does not look into such code, so it fails only when it runs.
func (t *Table) Casualties(column string) (all []Casualty) {
	check := func(code Statement, body []Statement, getsRows bool) {
		var why string
		for _, s := range body {
			if why = cmp.Or(why, s.Breaks(t, column)); why == "" && getsRows && s.insertsStar() {
				why = "inserts a whole row of this table, which gains a column; name the columns"
			}
		}
		if why != "" {
			all = append(all, Casualty{code, why})
		}
	}
	for _, f := range t.schema.functions {
		check(f, f.body(), slices.ContainsFunc(t.Triggers, func(g Trigger) bool { return g.function() == f.Name }))
	}
	for _, other := range t.schema.Tables {
		for _, g := range other.Triggers {
			check(g.Statement, g.body(), false)
		}
		if other.View && t.Engine == SQLite { // the others expand * once, when they create the view
			check(other.Created, []Statement{other.Created}, false)
		}
	}
	return all
}

// body returns the statements of a function or a trigger.
func (s Statement) body() (all []Statement) {
	for i, t := range s.tokens {
		if parts := strings.SplitN(t.SQL, "$", 3); s.at(i-1).is("AS") && len(parts) == 3 && parts[0] == "" {
			return Split(Postgres, s.File, parts[2])
		}
	}
	for start := s.index("BEGIN") + 1; start > 0; {
		rest := s.tokens[start:]
		end := rest.index(";")
		if end < 0 {
			break
		}
		all, start = append(all, Statement{tokens: rest[:end]}), start+end+1
	}
	return all
}

// function returns the name of the function that a PostgreSQL trigger runs.
func (g Trigger) function() string {
	ts := g.tokens[g.index("EXECUTE")+1:]
	ts.next() // FUNCTION or PROCEDURE
	_, name := ts.tableName()
	return name.Name
}

// insertsStar reports whether s inserts NEW.* or the like as columns, and not as
// the argument of a function such as to_jsonb.
func (s Statement) insertsStar() bool {
	columns := []bool{true} // for each open bracket, whether it lists columns
	for i, t := range s.tokens {
		switch {
		case t.is("("):
			columns = append(columns, s.at(i-1).is("VALUES"))
		case t.is(")") && len(columns) > 1:
			columns = columns[:len(columns)-1]
		case t.is("*") && s.at(i-1).is("SELECT", ",", ".") && columns[len(columns)-1]:
			return s.tokens[:i].Has("INSERT INTO")
		}
	}
	return false
}

// Diverges says why s, a statement of a schema file, would go wrong if t's
// CREATE TABLE had another column, or returns "".
func (s Statement) Diverges(t *Table, column string) string {
	if s.at(0).is("INSERT", "REPLACE") {
		return s.Breaks(t, column)
	}
	head := s.tokens[:max(s.index("AS"), 0)]
	view := head.Has("VIEW") && t.Engine != SQLite
	if s.at(0).is("CREATE") && (view || head.Has("TABLE")) && s.readsStar(t) {
		return "takes * from this table, so sqlc will expect " + column + " in it, which your database lacks; name the columns"
	}
	return ""
}
