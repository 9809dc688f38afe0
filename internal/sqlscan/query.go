package sqlscan

import (
	"slices"
	"strings"
)

// mentions returns the places where s names t as a table, and what follows each.
func (s Statement) mentions(t *Table) map[int]tokens {
	found := map[int]tokens{}
	for i := 1; i < len(s.tokens); i++ {
		if s.at(i-1).is(".", "AS") || s.at(i).Name == "" {
			continue
		}
		rest := s.tokens[i:]
		if t.named(rest.tableName()) {
			found[i] = rest
		}
	}
	return found
}

// verb returns how the table named at i is written, or "".
func (s Statement) verb(i int) string {
	for i--; i >= 0; i-- {
		switch t := s.at(i); {
		case t.is("REPLACE", "DELETE", "MERGE", "TRUNCATE", "INSERT"):
			return strings.ToUpper(t.SQL)
		case t.is("UPDATE") && !s.at(i-1).is("FOR", "DO", "KEY"):
			return "UPDATE"
		case t.is("JOIN", ",") && s.at(0).is("UPDATE") && i < s.index("SET"):
			return "UPDATE" // MySQL's update of several tables
		case !t.is("INTO", "FROM", "ONLY", "TABLE", "OR", "IGNORE", "ABORT", "FAIL", "ROLLBACK", "LOW_PRIORITY"):
			return ""
		}
	}
	return ""
}

// Writes returns how s writes t: INSERT, UPSERT, REPLACE, UPDATE, DELETE, MERGE
// or TRUNCATE. It returns "" if s does not.
func (s Statement) Writes(t *Table) string {
	mentions := s.mentions(t)
	for i := range s.tokens {
		if _, ok := mentions[i]; !ok {
			continue
		}
		switch verb := s.verb(i); {
		case verb == "INSERT" && (s.Has("DO UPDATE") || s.Has("DUPLICATE KEY UPDATE")):
			return "UPSERT"
		case verb == "REPLACE" && s.at(0).is("UPDATE"):
			return "UPDATE"
		case verb != "":
			return verb
		}
	}
	if len(mentions) > 0 && s.at(0).is("DELETE") && !s.at(1).is("FROM") {
		return "DELETE" // MySQL's DELETE alias FROM
	}
	return ""
}

// Assigns reports whether s has a SET or an UPDATE list that assigns a column.
func (s Statement) Assigns(column string) bool {
	for i, t := range s.tokens {
		before := s.at(i - 1)
		if before.is(".") {
			before = s.at(i - 3)
		}
		if strings.EqualFold(t.Name, column) && s.at(i+1).is("=") && before.is("SET", "UPDATE", ",") {
			return true
		}
	}
	return false
}

// Breaks says why s would stop working if t got a new column, or returns "".
func (s Statement) Breaks(t *Table, column string) string {
	mentions := s.mentions(t)
	if len(mentions) == 0 {
		return ""
	}
	for i, rest := range mentions {
		if rest.eat("AS") {
			rest.next()
		}
		if verb := s.verb(i); (verb == "INSERT" || verb == "REPLACE") && rest.at(0).is("VALUES", "VALUE", "SELECT", "WITH") {
			return "inserts with no column list; name the columns"
		}
	}
	star, bare := false, false
	for i, tok := range s.tokens {
		star = star || tok.is("*") && s.at(i-1).is("SELECT", "DISTINCT", ",", ".") && i < len(s.tokens)-1
		bare = bare || strings.EqualFold(tok.Name, column) && !s.at(i-1).is(".", "AS", "@", ":") &&
			!s.at(i+1).is("(", ".") && !s.at(i-2).is("arg", "narg", "slice")
	}
	switch {
	case star && (s.Has("INSERT") || s.Has("REPLACE INTO")) && s.Has("SELECT"):
		return "inserts from SELECT *, which gains a column; name the columns"
	case star && slices.ContainsFunc([]string{"UNION", "INTERSECT", "EXCEPT"}, s.Has):
		return "combines results over *, which gains a column; name the columns"
	case bare || s.Has("NATURAL"):
		return "may now take " + column + " from this table; put its own table's name before it"
	}
	return ""
}
