package sqlscan

import (
	"fmt"
	"slices"
	"strings"
)

// An index is a unique index or constraint.
type index struct {
	name    string // empty if nothing can drop it
	primary bool
	terms   []tokens // columns or expressions, with any collation
	where   tokens   // the condition of a partial index
	columns []string // its entry in Unique; nil if it is partial or has an expression
}

// addUnique adds a unique index. Its terms are in the first brackets of ts, or are all of ts if that has none.
func (t *Table) addUnique(name string, ts tokens, primary bool) {
	t.dropIndex(name) // IF NOT EXISTS may repeat one
	added := index{name: name, primary: primary, terms: ts[ts.index("(")+1:].list()}
	if at := ts.index("WHERE"); at >= 0 {
		added.where = ts[at+1:]
	}
	var columns []string
	for _, term := range added.terms {
		if c := t.column(term.at(0).Name); c != nil {
			columns = append(columns, c.Name)
		}
	}
	hasExpression := len(columns) < len(added.terms)
	isPartial := added.where != nil
	if !hasExpression && !isPartial {
		added.columns = columns
		t.Unique = append(t.Unique, columns)
		if primary {
			t.PrimaryKey = columns
		}
	}
	t.indexes = append(t.indexes, added)
}

// indexNamed returns the place in t.indexes of the index with a name, or -1.
func (t *Table) indexNamed(name string) int {
	return slices.IndexFunc(t.indexes, func(x index) bool { return name != "" && strings.EqualFold(x.name, name) })
}

func (t *Table) dropIndex(name string) {
	i := t.indexNamed(name)
	if i < 0 {
		return
	}
	if t.indexes[i].primary {
		t.PrimaryKey = nil
	}
	if u := slices.IndexFunc(t.Unique, t.indexes[i].covers); u >= 0 {
		t.Unique = slices.Delete(t.Unique, u, u+1)
	}
	t.indexes = slices.Delete(t.indexes, i, i+1)
}

func (x index) covers(columns []string) bool { return slices.Equal(x.columns, columns) }

// Collisions returns a condition for each unique index, for use in a trigger. It is true if NEW has
// the same value in that index as the row called row, as in: NEW.code = old_row.code. Each is spelled
// like its index, or the database could not use the index to evaluate it.
func (t *Table) Collisions(row string) []string {
	var conditions []string
	for _, x := range t.allUniqueIndexes() {
		var parts []string
		for _, term := range x.terms {
			if term.last().is("ASC", "DESC", "AUTOINCREMENT") {
				term = term[:len(term)-1]
			}
			parts = append(parts, fmt.Sprintf("%s = %s", t.qualifyColumns(term, "NEW"), t.qualifyColumns(term, row)))
		}
		if x.where != nil {
			parts = append(parts, t.qualifyColumns(x.where, row))
		}
		conditions = append(conditions, strings.Join(parts, " AND "))
	}
	return conditions
}

// allUniqueIndexes returns the indexes that the files define, and one for each other
// set in t.Unique: a caller may have replaced that with what a database reports.
func (t *Table) allUniqueIndexes() []index {
	indexes := slices.Clone(t.indexes)
	for _, columns := range t.Unique {
		inFiles := slices.ContainsFunc(t.indexes, func(x index) bool { return x.covers(columns) })
		if inFiles {
			continue
		}
		var terms []tokens
		for _, name := range columns {
			terms = append(terms, tokens{{Ident: Quote(t.Engine, name)}})
		}
		indexes = append(indexes, index{terms: terms})
	}
	return indexes
}

// qualifyColumns returns the text of an expression with its columns taken from a row.
// For lower(code) and NEW, that is (lower(NEW.code)).
func (t *Table) qualifyColumns(expression tokens, row string) string {
	var text strings.Builder
	for i, tok := range expression {
		before, after := expression.at(i-1), expression.at(i+1)
		if i > 0 && before.end() < tok.offset {
			text.WriteByte(' ')
		}
		c, known := t.Column(tok.Name)
		isColumn := known && !after.is("(") && !before.is("COLLATE", "AS")
		switch {
		case after.is(".") && strings.EqualFold(tok.Name, t.Name.Name): // the table in table.column
			text.WriteString(row)
		case before.is(".") && known: // the column in table.column
			text.WriteString(c.SQL)
		case isColumn || len(expression) == 1:
			text.WriteString(row + "." + c.SQL)
		default:
			text.WriteString(tok.SQL)
		}
	}
	if len(expression) > 1 {
		return "(" + text.String() + ")"
	}
	return text.String()
}

// indexExpressions returns the terms and conditions of the unique indexes.
func (t *Table) indexExpressions() []tokens {
	var all []tokens
	for _, x := range t.indexes {
		all = append(all, x.terms...)
		all = append(all, x.where)
	}
	return all
}

// Indexed returns the columns that the unique indexes mention, some more than once.
func (t *Table) Indexed() []string {
	inUniqueSets := slices.Concat(t.Unique...)
	inExpressions := t.columnsIn(slices.Concat(t.indexExpressions()...))
	return append(inUniqueSets, inExpressions...)
}

// columnsIn returns the columns of t that an expression reads.
func (t *Table) columnsIn(ts tokens) (names []string) {
	for i, tok := range ts {
		if c := t.column(tok.Name); c != nil && !ts.at(i+1).is("(") {
			names = append(names, c.Name)
		}
	}
	return names
}

// Sources returns each of the columns once, and in place of a computed one those that it is computed from.
func (t *Table) Sources(columns []string) []string {
	var sources []string
	seen := map[string]bool{}
	queue := slices.Clone(columns)
	for len(queue) > 0 {
		name := queue[0]
		queue = queue[1:]
		if seen[name] {
			continue
		}
		seen[name] = true

		c, _ := t.Column(name)
		if inputs := t.columnsIn(c.computed); len(inputs) > 0 {
			queue = append(queue, inputs...)
		} else {
			sources = append(sources, c.Name)
		}
	}
	return sources
}

// needsHiddenColumn reports whether the definition of an index is of a kind for which InnoDB
// keeps a hidden column: a full-text index, or one on an expression.
func (ts tokens) needsHiddenColumn() bool {
	if ts.Has("FULLTEXT") {
		return true
	}
	hasTermInBrackets := ts.Has("( (") || ts.Has(", (")
	return hasTermInBrackets && !ts.Has("CHECK")
}

// Rebuilds reports whether InnoDB may have to rewrite t to add a column. It cannot
// add one instantly to a table that is compressed or has a hidden column.
func (t *Table) Rebuilds() bool {
	if t.Engine != MySQL {
		return false
	}
	if t.hasHiddenColumn || t.Created.Has("ROW_FORMAT = COMPRESSED") {
		return true
	}
	return slices.ContainsFunc(t.indexExpressions(), t.termNeedsHiddenColumn)
}

// maxIndexedVarchar is the longest VARCHAR that fits an InnoDB index: 3,072 bytes, at 4 a character.
const maxIndexedVarchar = 768

// termNeedsHiddenColumn reports whether a term of a unique index is an expression, or the whole
// of a long text. MariaDB keeps a hash of such a text in a hidden column; MySQL refuses the index.
func (t *Table) termNeedsHiddenColumn(term tokens) bool {
	if term.at(0).is("(") {
		return true
	}
	if hasPrefixLength := term.at(1).is("("); hasPrefixLength {
		return false
	}
	c, _ := t.Column(term.at(0).Name)
	if c.Type == "varchar" {
		return c.length > maxIndexedVarchar
	}
	return strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob")
}
