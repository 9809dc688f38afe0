package statement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// TakeApart checks a table's three generated queries against its Spec, word by word. It sets the
// table's Layout if they match, and otherwise its QueryError. For a table that has no generated
// queries it sets Direct. Capture returns the statement that a query sends.
func (x *Syntax) TakeApart(t *driver.Table, spec driver.Spec, capture func(func(tx any) error) Query) {
	l := newLayout(t, spec)
	if spec.Queries[driver.Get] == nil {
		t.Direct = x.spell(l)
		return
	}
	for verb, query := range spec.Queries {
		if query == nil {
			continue
		}
		if t.QueryError = x.readGenerated(l, driver.Verb(verb), capture(query)); t.QueryError != nil {
			return
		}
	}
	l.AllNames = strings.Join(l.Names, ", ")
	t.Layout = l
}

// newLayout returns a layout with what the catalog says, and no names yet.
func newLayout(t *driver.Table, spec driver.Spec) *driver.Layout {
	l := &driver.Layout{
		Spec:    spec,
		Names:   make([]string, len(spec.Columns)),
		Catalog: make([]driver.Column, len(spec.Columns)),
	}
	for i, name := range spec.Columns {
		l.Catalog[i], _ = t.Column(name)
	}
	outsideKey := func(name string) bool {
		return !slices.ContainsFunc(spec.Key, func(i int) bool { return l.Catalog[i].Name == name })
	}
	for n, unique := range t.Unique {
		if l.Index == "" && !slices.ContainsFunc(unique, outsideKey) {
			l.Index = t.Indexes[n]
		}
	}
	return l
}

// readGenerated checks one generated query, and notes in the layout how that spells its names.
func (x *Syntax) readGenerated(l *driver.Layout, verb driver.Verb, q Query) error {
	r := &reader{Syntax: x, Layout: l, rest: x.tokens(q.SQL)}
	var kind string
	switch verb {
	case driver.Get:
		kind = "get"
		r.get()
	case driver.Update:
		kind = "update"
		r.update()
	case driver.Delete:
		kind = "delete"
		r.delete()
	}
	r.skip(";")
	r.require(len(r.rest) == 0)
	r.require(r.parameters == len(q.Args))
	if r.failed {
		return fmt.Errorf("its generated %s does not match it: run `occ generate`, and keep occ's queries as that writes them", kind)
	}
	heading, _, _ := strings.Cut(q.SQL, "\n")
	if strings.HasPrefix(heading, "-- name:") {
		l.Headings[verb] = strings.TrimSpace(heading) + "\n"
	}
	return nil
}

// A reader consumes the tokens that a generated query must have.
type reader struct {
	*Syntax
	*driver.Layout
	rest       []token
	parameters int
	failed     bool
}

// require fails the reader unless something holds. It reads on all the same.
func (r *reader) require(holds bool) {
	if !holds {
		r.failed = true
	}
}

func (r *reader) get() {
	r.want("SELECT")
	r.allColumns()
	r.want("FROM")
	r.table()
	r.where(r.Key)
}

func (r *reader) update() {
	r.want("UPDATE")
	r.table()
	r.want("SET")
	for _, i := range r.Writes {
		r.bound(i)
		r.want(",")
	}
	r.column(r.Version)
	r.want("=")
	r.column(r.Version)
	r.want("+", "1")
	r.where(append(slices.Clone(r.Key), r.Version))
	if r.skip("RETURNING") {
		r.allColumns()
		r.Returns = !r.OmitReturning
	}
}

func (r *reader) delete() {
	r.want("DELETE", "FROM")
	r.table()
	r.where(append(slices.Clone(r.Key), r.Version))
}

func (r *reader) next() (t token) {
	if len(r.rest) == 0 {
		r.failed = true
		return token{text: " "}
	}
	t, r.rest = r.rest[0], r.rest[1:]
	return t
}

// skip consumes a word if it comes next, and reports whether it did.
func (r *reader) skip(word string) bool {
	found := len(r.rest) > 0 && r.rest[0].is(word)
	if found {
		r.next()
	}
	return found
}

func (r *reader) want(words ...string) {
	for _, word := range words {
		r.require(r.skip(word))
	}
}

// named consumes a name, and returns it as it is spelled. Where quotes make the case
// count, it must be the catalog's.
func (r *reader) named(name string) string {
	t := r.next()
	isQuoted := t.name() != t.text
	if r.postgres() && isQuoted {
		r.require(t.name() == name)
	} else {
		r.require(strings.EqualFold(t.name(), name))
	}
	return t.text
}

func (r *reader) table() {
	spelled := ""
	isQualified := len(r.rest) > 1 && r.rest[1].is(".")
	if r.Schema != "" || isQualified {
		spelled = r.named(r.Schema) + "."
		r.want(".")
	}
	r.Table = spelled + r.named(r.Name)
}

func (r *reader) column(i int) {
	name := r.Catalog[i].Name
	if name == "" { // the caller reports a column that the database lacks
		name = r.Columns[i]
	}
	r.Names[i] = r.named(name)
}

func (r *reader) allColumns() {
	for i := range r.Columns {
		if i > 0 {
			r.want(",")
		}
		r.column(i)
	}
}

// bound consumes `column = parameter`, where the parameter is the next.
func (r *reader) bound(i int) {
	r.column(i)
	r.want("=")
	r.parameters++
	r.require(r.next().parameter == r.parameters)
}

func (r *reader) where(columns []int) {
	r.want("WHERE")
	for n, i := range columns {
		if n > 0 {
			r.want("AND")
		}
		r.bound(i)
	}
}
