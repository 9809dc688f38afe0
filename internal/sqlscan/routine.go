package sqlscan

import (
	"slices"
	"strings"
)

// A Breakage is a function, trigger or view that a new column would break.
type Breakage struct {
	Statement
	Why string
}

// Breakages returns the code in t's schema that would stop working if t got a
// new column. sqlc does not look into such code, so it fails only when it runs.
func (t *Table) Breakages(column string) []Breakage {
	var all []Breakage
	add := func(definition Statement, why string) {
		if why != "" {
			all = append(all, Breakage{Statement: definition, Why: why})
		}
	}
	for _, function := range t.schema.functions {
		servesTable := slices.ContainsFunc(t.Triggers, func(trigger Trigger) bool {
			return trigger.function() == function.Name
		})
		add(function, t.whyBodyBreaks(function.body(), column, servesTable))
	}
	for _, other := range t.schema.Tables {
		for _, trigger := range other.Triggers {
			add(trigger.Statement, t.whyBodyBreaks(trigger.body(), column, false))
		}
		// The other engines expand a view's * once, when they create it.
		if other.View && t.Engine == SQLite {
			add(other.Created, other.Created.Breaks(t, column))
		}
	}
	return all
}

// whyBodyBreaks says why the body of a function or trigger would stop working if t got a new
// column, or returns "". hasRowsOfTable means that NEW and OLD in the body are rows of t.
func (t *Table) whyBodyBreaks(body []Statement, column string, hasRowsOfTable bool) string {
	for _, statement := range body {
		if why := statement.Breaks(t, column); why != "" {
			return why
		}
		if hasRowsOfTable && statement.insertsStar() {
			return "inserts a whole row of this table, which gains a column; name the columns"
		}
	}
	return ""
}

// body returns the statements of a function or a trigger.
func (s Statement) body() []Statement {
	// PostgreSQL has the body in one string: AS $tag$ … $tag$.
	for i, t := range s.tokens {
		parts := strings.SplitN(t.SQL, "$", 3)
		isDollarQuoted := len(parts) == 3 && parts[0] == ""
		if isDollarQuoted && s.at(i-1).is("AS") {
			return Split(Postgres, s.File, parts[2])
		}
	}

	begin := s.index("BEGIN")
	if begin < 0 {
		return nil
	}
	var all []Statement
	rest := s.tokens[begin+1:]
	for {
		end := rest.index(";")
		if end < 0 {
			return all
		}
		all = append(all, Statement{tokens: rest[:end]})
		rest = rest[end+1:]
	}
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
	// For the statement and for each open bracket: would a star there stand for columns?
	listsColumns := []bool{true}
	for i, t := range s.tokens {
		innermost := len(listsColumns) - 1
		switch {
		case t.is("("):
			listsColumns = append(listsColumns, s.at(i-1).is("VALUES"))
		case t.is(")") && innermost > 0:
			listsColumns = listsColumns[:innermost]
		case t.is("*") && s.at(i-1).is("SELECT", ",", ".") && listsColumns[innermost]:
			return s.tokens[:i].Has("INSERT INTO")
		}
	}
	return false
}

// Diverges says why s, a statement of a schema file, would go wrong if a column were added to
// the text of t's CREATE TABLE, or returns "". sqlc reads the edited file afresh, while an
// existing database keeps the views and tables that it made from the old one.
func (s Statement) Diverges(t *Table, column string) string {
	if s.at(0).is("INSERT", "REPLACE") {
		return s.Breaks(t, column)
	}
	if !s.at(0).is("CREATE") {
		return ""
	}
	head := s.tokens[:max(s.index("AS"), 0)]
	// SQLite expands a view's * each time that the view is used.
	expandsStarOnce := head.Has("TABLE") || (head.Has("VIEW") && t.Engine != SQLite)
	if expandsStarOnce && s.readsStar(t) {
		return "takes * from this table, so sqlc will expect " + column + " in it, which your database lacks; name the columns"
	}
	return ""
}
