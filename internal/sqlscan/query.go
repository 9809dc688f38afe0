package sqlscan

import (
	"strings"
)

// mentions finds the places where s names t as a table. It maps the index of
// each to the tokens that follow the name.
func (s Statement) mentions(t *Table) map[int]tokens {
	found := map[int]tokens{}
	for i := 1; i < len(s.tokens); i++ {
		rest := s.tokens[i:]
		schema, name := rest.tableName()
		if t.isNamed(schema, name) && s.expectsTable(i) {
			found[i] = rest
		}
	}
	return found
}

// expectsTable reports whether a name at i is a table's, and not a column's.
func (s Statement) expectsTable(i int) bool {
	keyword := i - 1
	if s.at(keyword).is(",") {
		keyword = s.listStart(keyword)
	}
	return s.at(keyword).is("FROM", "JOIN", "USING") || s.verb(keyword+1) != ""
}

// listStart returns the index of the keyword or bracket that opens the list which a comma is in, or -1.
func (s Statement) listStart(comma int) int {
	depth := 0
	for i := comma; i >= 0; i-- {
		t := s.at(i)
		switch {
		case depth == 0 && t.is("(", "FROM", "UPDATE", "TRUNCATE", "USING", "SELECT", "SET", "BY", "RETURNING"):
			return i
		case t.is(")"):
			depth++
		case t.is("("):
			depth--
		}
	}
	return -1
}

// verb returns the keyword, such as INSERT, with which s writes the table whose name is at an
// index. It returns "" if that table is only read. It looks backwards from the name.
func (s Statement) verb(name int) string {
	for i := name - 1; i >= 0; i-- {
		t := s.at(i)
		switch {
		case t.is("REPLACE", "DELETE", "MERGE", "TRUNCATE", "INSERT"):
			return strings.ToUpper(t.SQL)
		case t.is("UPDATE") && !s.at(i-1).is("FOR", "DO", "KEY"): // not a lock, or a part of an upsert
			return "UPDATE"
		case t.is("JOIN", ",") && s.inTargetList(i):
			return strings.ToUpper(s.at(0).SQL)
		case t.is("INTO", "FROM", "ONLY", "TABLE", "OR", "IGNORE", "ABORT", "FAIL", "ROLLBACK", "LOW_PRIORITY"):
			continue // these can stand between a verb and its table
		default:
			return ""
		}
	}
	return ""
}

// inTargetList reports whether i is among the tables of TRUNCATE a, b or of MySQL's UPDATE a, b SET.
func (s Statement) inTargetList(i int) bool {
	if s.at(0).is("UPDATE") {
		return i < s.index("SET")
	}
	return s.at(0).is("TRUNCATE")
}

// Writes returns how s writes t: INSERT, UPSERT, REPLACE, UPDATE, DELETE, MERGE
// or TRUNCATE. It returns "" if s does not.
func (s Statement) Writes(t *Table) string {
	mentions := s.mentions(t)
	inserts := false
	for i := range s.tokens {
		if _, ok := mentions[i]; !ok {
			continue
		}
		switch verb := s.verb(i); {
		case verb == "INSERT" && (s.Has("DO UPDATE") || s.Has("DUPLICATE KEY UPDATE")):
			return "UPSERT"
		case verb == "REPLACE" && s.at(0).is("UPDATE"): // SQLite's UPDATE OR REPLACE
			return "UPDATE"
		case verb == "INSERT": // another part of the statement may do more
			inserts = true
		case verb != "":
			return verb
		}
	}
	if len(mentions) > 0 && s.at(0).is("DELETE") && !s.at(1).is("FROM") {
		return "DELETE" // MySQL's DELETE alias FROM
	}
	if inserts {
		return "INSERT"
	}
	return ""
}

// Target returns the table of a plain INSERT or UPDATE, or "".
func (s Statement) Target() string {
	ts := s.tokens
	if !ts.eat("INSERT INTO", "UPDATE") {
		return ""
	}
	_, name := ts.tableName()
	return name.Name
}

// Span returns the offsets of s in its file.
func (s Statement) Span() (start, end int) { return s.tokens[0].offset, s.last().end() }

// Replace returns the text of s, from its file's src, with a word replaced. It
// reports false unless the word is there exactly once.
func (s Statement) Replace(src, word, with string) (string, bool) {
	i := s.index(word)
	if i < 0 || s.tokens[i+1:].Has(word) {
		return "", false
	}
	start, end := s.Span()
	return src[start:s.at(i).offset] + with + src[s.at(i).end():end], true
}

// Assigns reports whether s has a SET or an UPDATE list that assigns a column.
func (s Statement) Assigns(column string) bool { return s.assignedTo(column) != nil }

// Increments reports whether s has the assignment column = column + 1, and so changes each row that it matches.
func (s Statement) Increments(column string) bool {
	value := s.assignedTo(column)
	isColumnPlusOne := strings.EqualFold(value.at(0).Name, column) && value.at(1).is("+") && value.at(2).is("1")
	return isColumnPlusOne && value.at(3).is(",", "WHERE", ";", "")
}

// assignedTo returns all that follows "column =" in a SET or an UPDATE list, or nil if there is no such assignment.
func (s Statement) assignedTo(column string) tokens {
	for i, t := range s.tokens {
		before := s.at(i - 1)
		if before.is(".") {
			before = s.at(i - 3) // before the table's name
		}
		if strings.EqualFold(t.Name, column) && s.at(i+1).is("=") && before.is("SET", "UPDATE", ",") {
			return s.tokens[i+2:]
		}
	}
	return nil
}

// Breaks says why s would stop working if t got a new column, or returns "".
func (s Statement) Breaks(t *Table, column string) string {
	if len(s.mentions(t)) == 0 {
		return ""
	}
	if s.insertsWithoutColumnList(t) {
		return "inserts with no column list; name the columns"
	}
	expansion := s.expandStars(t)
	switch {
	case expansion.widensInsert:
		return "inserts from SELECT *, which gains a column; name the columns"
	case expansion.unbalancesUnion:
		return "combines results over *, which gains a column; name the columns"
	case s.usesUnqualified(column) || s.Has("NATURAL"):
		return "may now take " + column + " from this table; put its own table's name before it"
	}
	return ""
}

// insertsWithoutColumnList reports whether s gives t its values by position: INSERT INTO t VALUES (…).
func (s Statement) insertsWithoutColumnList(t *Table) bool {
	for i, afterName := range s.mentions(t) {
		if afterName.eat("AS") {
			afterName.next() // the alias
		}
		verb := s.verb(i)
		inserts := verb == "INSERT" || verb == "REPLACE"
		if inserts && afterName.at(0).is("VALUES", "VALUE", "SELECT", "WITH") {
			return true
		}
	}
	return false
}

// usesUnqualified reports whether s refers to a column without saying which table has it.
func (s Statement) usesUnqualified(column string) bool {
	for i, t := range s.tokens {
		if !strings.EqualFold(t.Name, column) {
			continue
		}
		isQualifiedOrAlias := s.at(i-1).is(".", "AS")
		isFunctionOrTable := s.at(i+1).is("(", ".")
		isParameter := s.at(i-1).is("@", ":") || s.at(i-2).is("arg", "narg", "slice") // as in sqlc.arg(name)
		if !isQualifiedOrAlias && !isFunctionOrTable && !isParameter {
			return true
		}
	}
	return false
}

// readsStar reports whether some SELECT * in s reads t.
func (s Statement) readsStar(t *Table) bool {
	mentions := s.mentions(t)
	afterStar := false // whether the latest list of results has a star
	for i, tok := range s.tokens {
		switch {
		case tok.is("SELECT", "RETURNING"):
			afterStar = false
		case tok.is("*") && s.at(i-1).is("SELECT", "DISTINCT", ",", "."):
			afterStar = true
		}
		_, namesTable := mentions[i]
		if afterStar && namesTable {
			return true
		}
	}
	return false
}
