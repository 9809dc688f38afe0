package sqlscan

import (
	"fmt"
	"slices"
	"strings"
)

// An index is a unique index or constraint.
type index struct {
	name    string   // empty for a constraint
	terms   []tokens // columns or expressions, with any collation
	where   tokens
	columns []string // its entry in Unique; nil if it is partial or has an expression
}

// addUnique takes an index from the first brackets of ts on.
func (t *Table) addUnique(name string, ts tokens, primary bool) {
	t.dropIndex(name) // IF NOT EXISTS may repeat one
	x := index{name: name, terms: ts[ts.index("(")+1:].list()}
	if at := ts.index("WHERE"); at >= 0 {
		x.where = ts[at+1:]
	}
	for _, term := range x.terms {
		if c := t.column(term.at(0).Name); c != nil {
			x.columns = append(x.columns, c.Name)
		}
	}
	if len(x.columns) < len(x.terms) || x.where != nil {
		x.columns = nil
	} else if t.Unique = append(t.Unique, x.columns); primary {
		t.PrimaryKey = x.columns
	}
	t.indexes = append(t.indexes, x)
}

func (t *Table) dropIndex(name string) {
	i := slices.IndexFunc(t.indexes, func(x index) bool { return name != "" && strings.EqualFold(x.name, name) })
	if i < 0 {
		return
	}
	if u := slices.IndexFunc(t.Unique, t.indexes[i].covers); u >= 0 {
		t.Unique = slices.Delete(t.Unique, u, u+1)
	}
	t.indexes = slices.Delete(t.indexes, i, i+1)
}

func (x index) covers(columns []string) bool { return slices.Equal(x.columns, columns) }

// Collisions returns the conditions under which a trigger's NEW takes the place
// of row r. Each is spelled like its index, or the database could not use that.
func (t *Table) Collisions(r string) (all []string) {
	indexes := slices.Clone(t.indexes)
	for _, columns := range t.Unique { // a database may have more than the files show
		if !slices.ContainsFunc(t.indexes, func(x index) bool { return x.covers(columns) }) {
			var x index
			for _, name := range columns {
				x.terms = append(x.terms, tokens{{Ident: Quote(t.Engine, name)}})
			}
			indexes = append(indexes, x)
		}
	}
	for _, x := range indexes {
		var terms []string
		for _, term := range x.terms {
			if term.at(len(term)-1).is("ASC", "DESC", "AUTOINCREMENT") {
				term = term[:len(term)-1]
			}
			terms = append(terms, fmt.Sprintf("%s = %s", t.spell(term, "NEW"), t.spell(term, r)))
		}
		if x.where != nil {
			terms = append(terms, t.spell(x.where, r))
		}
		all = append(all, strings.Join(terms, " AND "))
	}
	return all
}

// spell returns an expression with its columns taken from row.
func (t *Table) spell(ts tokens, row string) string {
	var text strings.Builder
	for i, tok := range ts {
		if i > 0 && ts[i-1].end() < tok.offset {
			text.WriteByte(' ')
		}
		switch c, known := t.Column(tok.Name); {
		case ts.at(i+1).is(".") && strings.EqualFold(tok.Name, t.Name.Name):
			text.WriteString(row)
		case ts.at(i-1).is(".") && known:
			text.WriteString(c.SQL)
		case len(ts) == 1, known && !ts.at(i+1).is("(") && !ts.at(i-1).is("COLLATE", "AS"):
			text.WriteString(row + "." + c.SQL)
		default:
			text.WriteString(tok.SQL)
		}
	}
	if len(ts) > 1 {
		return "(" + text.String() + ")"
	}
	return text.String()
}

// indexText returns the terms and conditions of the unique indexes.
func (t *Table) indexText() (all []tokens) {
	for _, x := range t.indexes {
		all = append(append(all, x.terms...), x.where)
	}
	return all
}

// Indexed returns the columns that the unique indexes mention, some more than once.
func (t *Table) Indexed() []string {
	return append(slices.Concat(t.Unique...), t.columnsIn(slices.Concat(t.indexText()...))...)
}

func (t *Table) columnsIn(ts tokens) (names []string) {
	for i, tok := range ts {
		if c := t.column(tok.Name); c != nil && !ts.at(i+1).is("(") {
			names = append(names, c.Name)
		}
	}
	return names
}

// Sources returns each of the columns once, and for a computed one those that it is computed from.
func (t *Table) Sources(columns []string) (sources []string) {
	columns = slices.Clone(columns)
	for i := 0; i < len(columns); i++ {
		c, _ := t.Column(columns[i])
		switch from := t.columnsIn(c.computed); {
		case slices.Index(columns, columns[i]) < i:
		case len(from) > 0:
			columns = append(columns, from...)
		default:
			sources = append(sources, c.Name)
		}
	}
	return sources
}

// preventsInstant reports whether the definition of an index is of a kind that
// InnoDB keeps in a hidden column.
func (ts tokens) preventsInstant() bool {
	return ts.Has("FULLTEXT") || !ts.Has("CHECK") && (ts.Has("( (") || ts.Has(", ("))
}

// Rebuilds reports whether InnoDB may have to rewrite t to add a column. MariaDB
// has a hidden column for a unique index on long text, which MySQL refuses.
func (t *Table) Rebuilds() bool {
	return t.Engine == MySQL && (t.copied || t.Created.Has("ROW_FORMAT = COMPRESSED") ||
		slices.ContainsFunc(t.indexText(), func(term tokens) bool {
			c, _ := t.Column(term.at(0).Name)
			long := strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob") || c.Type == "varchar" && c.length > 768
			return term.at(0).is("(") || long && !term.at(1).is("(")
		}))
}
