package sqlscan

import (
	"strings"
)

// mentions returns the places where s names t as a table, and what follows each.
func (s Statement) mentions(t *Table) map[int]tokens {
	found := map[int]tokens{}
	for i := 1; i < len(s.tokens); i++ {
		rest := s.tokens[i:]
		if t.named(rest.tableName()) && s.wantsTable(i) {
			found[i] = rest
		}
	}
	return found
}

// wantsTable reports whether a name at i is a table's, and not a column's.
func (s Statement) wantsTable(i int) bool {
	before := i - 1
	if s.at(before).is(",") { // then it depends on the clause
		for depth := 0; before >= 0 && (depth > 0 || !s.at(before).is("(", "FROM", "UPDATE", "TRUNCATE", "USING", "SELECT", "SET", "BY", "RETURNING")); before-- {
			if s.at(before).is(")") {
				depth++
			} else if s.at(before).is("(") {
				depth--
			}
		}
	}
	return s.at(before).is("FROM", "JOIN", "USING") || s.verb(before+1) != ""
}

// verb returns how the table named at i is written, or "".
func (s Statement) verb(i int) string {
	for i--; i >= 0; i-- {
		switch t := s.at(i); {
		case t.is("REPLACE", "DELETE", "MERGE", "TRUNCATE", "INSERT"):
			return strings.ToUpper(t.SQL)
		case t.is("UPDATE") && !s.at(i-1).is("FOR", "DO", "KEY"):
			return "UPDATE"
		case t.is("JOIN", ",") && (s.at(0).is("TRUNCATE") || s.at(0).is("UPDATE") && i < s.index("SET")):
			return strings.ToUpper(s.at(0).SQL) // of several tables
		case !t.is("INTO", "FROM", "ONLY", "TABLE", "OR", "IGNORE", "ABORT", "FAIL", "ROLLBACK", "LOW_PRIORITY"):
			return ""
		}
	}
	return ""
}

// Writes returns how s writes t: INSERT, UPSERT, REPLACE, UPDATE, DELETE, MERGE
// or TRUNCATE. It returns "" if s does not.
func (s Statement) Writes(t *Table) string {
	mentions, inserts := s.mentions(t), ""
	for i := range s.tokens {
		if _, ok := mentions[i]; !ok {
			continue
		}
		switch verb := s.verb(i); {
		case verb == "INSERT" && (s.Has("DO UPDATE") || s.Has("DUPLICATE KEY UPDATE")):
			return "UPSERT"
		case verb == "REPLACE" && s.at(0).is("UPDATE"):
			return "UPDATE"
		case verb == "INSERT": // another part of the statement may do more
			inserts = verb
		case verb != "":
			return verb
		}
	}
	if len(mentions) > 0 && s.at(0).is("DELETE") && !s.at(1).is("FROM") {
		return "DELETE" // MySQL's DELETE alias FROM
	}
	return inserts
}

// Target returns the table of a plain INSERT or UPDATE, or "".
func (s Statement) Target() string {
	if ts := s.tokens; ts.eat("INSERT INTO", "UPDATE") {
		_, name := ts.tableName()
		return name.Name
	}
	return ""
}

// Span returns the offsets of s in its file.
func (s Statement) Span() (start, end int) { return s.tokens[0].offset, s.at(len(s.tokens) - 1).end() }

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
	widened, bare := s.widen(t), false
	for i, tok := range s.tokens {
		bare = bare || strings.EqualFold(tok.Name, column) && !s.at(i-1).is(".", "AS", "@", ":") &&
			!s.at(i+1).is("(", ".") && !s.at(i-2).is("arg", "narg", "slice")
	}
	switch {
	case widened.inserts:
		return "inserts from SELECT *, which gains a column; name the columns"
	case widened.uneven:
		return "combines results over *, which gains a column; name the columns"
	case bare || s.Has("NATURAL"):
		return "may now take " + column + " from this table; put its own table's name before it"
	}
	return ""
}

// readsStar reports whether some SELECT * in s reads t.
func (s Statement) readsStar(t *Table) bool {
	mentions, inStar := s.mentions(t), false
	for i, tok := range s.tokens {
		inStar = inStar && !tok.is("SELECT", "RETURNING") || tok.is("*") && s.at(i-1).is("SELECT", "DISTINCT", ",", ".")
		if _, mentioned := mentions[i]; inStar && mentioned {
			return true
		}
	}
	return false
}
