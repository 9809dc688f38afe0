package sqlscan

import (
	"slices"
	"strings"
)

// closing returns the index of the bracket that closes the one at i, or the length.
func (ts tokens) closing(i int) int {
	for depth := 0; i < len(ts); i++ {
		if ts[i].is("(") {
			depth++
		} else if ts[i].is(")") {
			if depth--; depth == 0 {
				break
			}
		}
	}
	return i
}

// cut splits at the first of the words that stands outside brackets.
func (ts tokens) cut(words ...string) (before, after tokens, found bool) {
	for i := 0; i < len(ts); i++ {
		if ts[i].is("(") {
			i = ts.closing(i)
		} else if ts[i].is(words...) {
			return ts[:i], ts[i+1:], true
		}
	}
	return ts, nil, false
}

func (ts tokens) split(words ...string) (parts []tokens) {
	for found := true; found; {
		var part tokens
		part, ts, found = ts.cut(words...)
		parts = append(parts, part)
	}
	return parts
}

// arms returns the queries whose results ts combines, or ts alone.
func (ts tokens) arms() []tokens {
	if _, _, returns := ts.cut("RETURNING"); returns {
		return []tokens{ts}
	}
	arms := ts.split("UNION", "INTERSECT", "EXCEPT")
	for i := range arms {
		arms[i].eat("ALL", "DISTINCT")
	}
	return arms
}

// A source is a table or a subquery that a result is taken from.
type source struct {
	schema, name Ident
	alias        Ident
	bracket      int // the offset of a subquery, or else -1
}

// result returns the items that an arm selects or returns, and their sources.
func (ts tokens) result() (items []tokens, sources []source) {
	from, list, returns := ts.cut("RETURNING")
	if returns {
		_, from, _ = from.cut("INSERT", "REPLACE", "UPDATE", "DELETE")
		for from.eat("OR REPLACE", "OR IGNORE", "OR ABORT", "OR FAIL", "OR ROLLBACK", "INTO", "FROM") {
			continue
		}
		from, _, _ = from.cut("SELECT", "VALUES", "WITH")
	} else {
		_, list, _ = ts.cut("SELECT")
		if list.eat("DISTINCT ON") {
			list = list[min(list.closing(0)+1, len(list)):]
		}
		list.eat("DISTINCT", "ALL")
		list, from, _ = list.cut("FROM")
	}
	from, _, _ = from.cut("WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "OFFSET", "FOR")
	if target, rest, updates := from.cut("SET"); updates {
		_, rest, _ = rest.cut("FROM")
		from = slices.Concat(target, tokens{{Ident: Ident{SQL: ","}}}, rest)
	}
	for _, part := range from.split(",", "JOIN", "USING") {
		s := source{bracket: -1}
		if part.eat("LATERAL", "ONLY"); part.at(0).is("(") {
			s.bracket, part = part[0].offset, part[min(part.closing(0)+1, len(part)):]
		} else if s.schema, s.name = part.tableName(); s.name.Name == "" {
			continue
		}
		s.alias = s.name
		if part.eat("AS"); part.at(0).Name != "" && !part.at(0).is(afterSource...) {
			s.alias = part[0].Ident
		}
		sources = append(sources, s)
	}
	return list.list(), sources
}

var afterSource = strings.Fields("ON LEFT RIGHT FULL INNER CROSS NATURAL STRAIGHT_JOIN DEFAULT OVERRIDING USE FORCE IGNORE INDEXED NOT LOCK TABLESAMPLE")

// A widening follows a new column of a table through the stars of a statement.
type widening struct {
	table    *Table
	named    map[string]int // how many columns each WITH query gains
	brackets map[int]int    // and each subquery, by its offset
	inserts  bool           // the rows of an INSERT gain a column
	uneven   bool           // some arms that are combined gain different numbers
}

// widen follows a new column of t through s.
func (s Statement) widen(t *Table) widening {
	w := widening{table: t, named: map[string]int{}, brackets: map[int]int{}}
	w.gain(s.tokens, "")
	return w
}

// gain returns how many columns a query gains. It has a name if WITH gave it one.
func (w *widening) gain(query tokens, name string) (first int) {
	for i, arm := range query.arms() {
		if n := w.armGain(arm); i > 0 {
			w.uneven = w.uneven || n != first
		} else if first = n; name != "" {
			w.named[strings.ToLower(name)] = n // a later arm may recur
		}
	}
	return first
}

func (w *widening) armGain(arm tokens) int {
	name, last := "", 0
	for i := 0; i < len(arm); i++ {
		if arm.at(i-1).is("WITH", "RECURSIVE", ",") {
			name = arm[i].Name
		}
		if !arm[i].is("(") {
			continue
		}
		defines, end := "", arm.closing(i)
		if arm.at(i-1).is("AS", "MATERIALIZED") {
			defines = name
		}
		last = w.gain(arm[i+1:end], defines)
		w.brackets[arm[i].offset], i = last, end
	}
	rows, _, _ := arm.cut("RETURNING")
	if _, rest, ok := rows.cut("INSERT", "REPLACE"); ok && !rest.at(0).is("(") {
		_, _, plain := rest.cut("SELECT", "VALUES") // or else its query is in brackets
		w.inserts = w.inserts || w.stars(rest) > 0 || !plain && last > 0
	}
	if items, _ := arm.result(); len(items[0]) == 0 { // the arm is itself in brackets
		return last
	}
	return w.stars(arm)
}

// stars returns how many columns the stars in an arm's own result gain.
func (w *widening) stars(arm tokens) (n int) {
	items, sources := arm.result()
	for _, item := range items {
		for _, s := range sources {
			if item.at(len(item)-1).is("*") && (len(item) == 1 || strings.EqualFold(item.at(len(item)-3).Name, s.alias.Name)) {
				n += w.sourceGain(s)
			}
		}
	}
	return n
}

func (w *widening) sourceGain(s source) int {
	if n, ok := w.named[strings.ToLower(s.name.Name)]; ok {
		return n
	}
	if s.bracket < 0 && w.table.named(s.schema, s.name) {
		return 1
	}
	return w.brackets[s.bracket]
}

// A Listing is a result that spells out every column of a table, in its order.
type Listing struct {
	// Spans are the offsets of each column in the file.
	Spans [][2]int
	// Prefix goes before another column of the table: "o." or nothing.
	Prefix string
}

// Listings returns the result of each arm of s, if all of them list every column
// of t, and another of its columns would certainly not change which rows come out.
func (s Statement) Listings(t *Table) (all []Listing) {
	for _, arm := range s.arms() {
		for arm.at(0).is("(") {
			arm = arm[1:arm.closing(0)]
		}
		l, ok := arm.listing(t)
		if !ok {
			return nil
		}
		all = append(all, l)
	}
	return all
}

func (ts tokens) listing(t *Table) (l Listing, _ bool) {
	items, sources := ts.result()
	if len(items) != len(t.Columns) {
		return l, false
	}
	owner := ""
	for i, item := range items {
		if len(item) == 0 {
			return l, false
		}
		l.Spans = append(l.Spans, [2]int{item[0].offset, item[len(item)-1].end()})
		qualifier, name := item.tableName()
		item.eat("AS")
		renamed := len(item) > 1 || len(item) == 1 && !strings.EqualFold(item[0].Name, name.Name)
		if renamed || !strings.EqualFold(name.Name, t.Columns[i].Name) || owner != "" && qualifier.Name != "" && qualifier.Name != owner {
			return l, false
		}
		if qualifier.Name != "" {
			owner = qualifier.Name
		}
	}
	at := slices.IndexFunc(sources, func(s source) bool {
		return t.named(s.schema, s.name) && (owner == "" || strings.EqualFold(owner, s.alias.Name))
	})
	if at < 0 {
		return l, false
	}
	if owner != "" || len(sources) > 1 {
		l.Prefix = sources[at].alias.SQL + "."
	}
	// Every engine lets a query select what depends on a primary key that it groups by.
	_, group, groups := ts.cut("GROUP")
	group, _, _ = group.cut("HAVING", "WINDOW", "ORDER", "LIMIT")
	group.eat("BY")
	var grouped []string
	for _, term := range group.list() {
		if qualifier, name := term.tableName(); len(term) == 0 && (qualifier.Name == "" || strings.EqualFold(qualifier.Name, sources[at].alias.Name)) {
			grouped = append(grouped, strings.ToLower(name.Name))
		}
	}
	outside := func(column string) bool { return !slices.Contains(grouped, strings.ToLower(column)) }
	return l, !groups || len(t.PrimaryKey) > 0 && !slices.ContainsFunc(t.PrimaryKey, outside)
}
