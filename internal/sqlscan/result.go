package sqlscan

import (
	"slices"
	"strings"
)

// branches returns the queries that ts combines with UNION, INTERSECT or EXCEPT, or else ts alone.
func (ts tokens) branches() []tokens {
	// In INSERT … SELECT … UNION … RETURNING, the result is that of the RETURNING.
	if _, _, hasReturning := ts.cut("RETURNING"); hasReturning {
		return []tokens{ts}
	}
	branches := ts.split("UNION", "INTERSECT", "EXCEPT")
	for i := range branches {
		branches[i].eat("ALL", "DISTINCT")
	}
	return branches
}

// A source is a table or a subquery that a result is taken from.
type source struct {
	schema, name Ident // of a table
	alias        Ident // what the query calls it; a table's name if it has no alias
	subquery     int   // the offset in the file of a subquery's opening bracket, or notSubquery
}

const notSubquery = -1

// result returns the items that one branch of a query selects or returns, and their
// sources. There is always an item, which is empty if the branch has no result.
func (ts tokens) result() (items []tokens, sources []source) {
	write, list, hasReturning := ts.cut("RETURNING")
	var from tokens
	if hasReturning {
		from = write.fromTarget()
	} else {
		list, from = ts.cutSelect()
	}
	return list.list(), from.sources()
}

// fromTarget returns an INSERT, UPDATE or DELETE from the name of its table on, without the rows to insert.
func (ts tokens) fromTarget() tokens {
	_, rest, _ := ts.cut("INSERT", "REPLACE", "UPDATE", "DELETE")
	for rest.eat("OR REPLACE", "OR IGNORE", "OR ABORT", "OR FAIL", "OR ROLLBACK", "INTO", "FROM") {
		continue
	}
	rest, _, _ = rest.cut("SELECT", "VALUES", "WITH")
	return rest
}

// cutSelect returns the select list of a query, and all that follows its FROM.
func (ts tokens) cutSelect() (list, from tokens) {
	_, rest, _ := ts.cut("SELECT")
	if rest.eat("DISTINCT ON") {
		rest = rest.afterBrackets()
	}
	rest.eat("DISTINCT", "ALL")
	list, from, _ = rest.cut("FROM")
	return list, from
}

// sources reads the tables and subqueries that ts starts with.
func (ts tokens) sources() []source {
	from, _, _ := ts.cut("WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "OFFSET", "FOR")
	// UPDATE a SET … FROM b has the same sources as FROM a, b.
	if target, assignments, isUpdate := from.cut("SET"); isUpdate {
		_, others, _ := assignments.cut("FROM")
		comma := tokens{{Ident: Ident{SQL: ","}}}
		from = slices.Concat(target, comma, others)
	}
	var sources []source
	for _, part := range from.split(",", "JOIN", "USING") {
		if s, ok := parseSource(part); ok {
			sources = append(sources, s)
		}
	}
	return sources
}

// notAliases are the keywords that can follow a table which has no alias.
var notAliases = strings.Fields("ON LEFT RIGHT FULL INNER CROSS NATURAL STRAIGHT_JOIN DEFAULT OVERRIDING USE FORCE IGNORE INDEXED NOT LOCK TABLESAMPLE")

// parseSource reads one item of a FROM clause, such as: billing.orders AS o.
func parseSource(ts tokens) (s source, ok bool) {
	ts.eat("LATERAL", "ONLY")
	if ts.at(0).is("(") {
		s.subquery = ts[0].offset
		ts = ts.afterBrackets()
	} else {
		s.subquery = notSubquery
		s.schema, s.name = ts.tableName()
		if s.name.Name == "" {
			return source{}, false
		}
	}
	s.alias = s.name
	ts.eat("AS")
	if next := ts.at(0); next.Name != "" && !next.is(notAliases...) {
		s.alias = next.Ident
	}
	return s, true
}

// A Listing is a result that spells out every column of a table, in its order. sqlc gives
// such a query the table's model, until the table gains a column that the query lacks.
type Listing struct {
	// Spans are the offsets of each column in the file.
	Spans [][2]int
	// Prefix goes before another column of the table: "o." or nothing.
	Prefix string
}

// Listings returns a Listing for each branch of s. It returns nil unless all of them list every
// column of t, and selecting another of its columns would certainly not change which rows come out.
func (s Statement) Listings(t *Table) []Listing {
	var all []Listing
	for _, branch := range s.branches() {
		for branch.at(0).is("(") {
			branch = branch[1:branch.closingBracket(0)]
		}
		listing, ok := branch.listing(t)
		if !ok {
			return nil
		}
		all = append(all, listing)
	}
	return all
}

func (ts tokens) listing(t *Table) (listing Listing, ok bool) {
	items, sources := ts.result()
	qualifier, listsAll := t.matchColumns(items)
	if !listsAll {
		return Listing{}, false
	}
	at := slices.IndexFunc(sources, func(s source) bool {
		aliasMatches := qualifier == "" || strings.EqualFold(qualifier, s.alias.Name)
		return aliasMatches && t.isNamed(s.schema, s.name)
	})
	if at < 0 {
		return Listing{}, false
	}
	alias := sources[at].alias
	if !ts.groupingAllowsAnyColumn(t, alias.Name) {
		return Listing{}, false
	}

	for _, item := range items {
		listing.Spans = append(listing.Spans, [2]int{item[0].offset, item.last().end()})
	}
	if qualifier != "" || len(sources) > 1 {
		listing.Prefix = alias.SQL + "."
	}
	return listing, true
}

// matchColumns reports whether items are exactly t's columns, in order and under their own
// names. It also returns the one qualifier that they have, such as the o of o.id, or "".
func (t *Table) matchColumns(items []tokens) (qualifier string, ok bool) {
	if len(items) != len(t.Columns) {
		return "", false
	}
	for i, item := range items {
		if len(item) == 0 {
			return "", false
		}
		table, column := item.tableName()
		item.eat("AS")
		keepsName := len(item) == 0 || (len(item) == 1 && strings.EqualFold(item[0].Name, column.Name))
		if !keepsName || !strings.EqualFold(column.Name, t.Columns[i].Name) {
			return "", false
		}
		if table.Name == "" {
			continue
		}
		if qualifier != "" && !strings.EqualFold(table.Name, qualifier) {
			return "", false
		}
		qualifier = table.Name
	}
	return qualifier, true
}

// groupingAllowsAnyColumn reports whether a query may select any column of t, which it calls alias.
// Every engine allows that if the query has no GROUP BY, or groups by the whole primary key.
func (ts tokens) groupingAllowsAnyColumn(t *Table, alias string) bool {
	_, clause, hasGroupBy := ts.cut("GROUP")
	if !hasGroupBy {
		return true
	}
	clause, _, _ = clause.cut("HAVING", "WINDOW", "ORDER", "LIMIT")
	clause.eat("BY")

	grouped := map[string]bool{}
	for _, term := range clause.list() {
		table, column := term.tableName()
		isPlainColumn := len(term) == 0
		isOfTable := table.Name == "" || strings.EqualFold(table.Name, alias)
		if isPlainColumn && isOfTable {
			grouped[strings.ToLower(column.Name)] = true
		}
	}
	for _, column := range t.PrimaryKey {
		if !grouped[strings.ToLower(column)] {
			return false
		}
	}
	return len(t.PrimaryKey) > 0
}
