package statement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// TakeApart checks a table's three generated queries against its Spec, word by word,
// and sets the table's Layout or its Misfit; or, if it has none, its Direct. Capture returns what a query sends.
func (x *Syntax) TakeApart(t *driver.Table, spec driver.Spec, capture func(func(tx any) error) Query) {
	l := &driver.Layout{Spec: spec, Names: make([]string, len(spec.Columns)), Catalog: make([]driver.Column, len(spec.Columns))}
	for i, name := range spec.Columns {
		l.Catalog[i], _ = t.Column(name)
	}
	for n, unique := range t.Unique {
		outside := func(name string) bool {
			return !slices.ContainsFunc(spec.Key, func(i int) bool { return l.Catalog[i].Name == name })
		}
		if l.Index == "" && !slices.ContainsFunc(unique, outside) {
			l.Index = t.Indexes[n]
		}
	}
	if spec.Queries[driver.Get] == nil {
		t.Direct = x.spell(l)
		return
	}
	for verb, read := range []func(*reader){(*reader).get, (*reader).update, (*reader).delete} {
		if spec.Queries[verb] == nil {
			continue
		}
		q := capture(spec.Queries[verb])
		r := &reader{Syntax: x, Layout: l, rest: x.tokens(q.SQL)}
		read(r)
		r.skip(";")
		if r.failed || len(r.rest) > 0 || r.parameters != len(q.Args) {
			t.QueryError = fmt.Errorf("its generated %s does not match it: run `occ generate`, and keep occ's queries as that writes them",
				[]string{"get", "update", "delete"}[verb])
			return
		}
		if heading, _, _ := strings.Cut(q.SQL, "\n"); strings.HasPrefix(heading, "-- name:") {
			l.Headings[verb] = strings.TrimSpace(heading) + "\n"
		}
	}
	t.Layout = l
}

// A reader consumes the tokens that a generated query must have.
type reader struct {
	*Syntax
	*driver.Layout
	rest       []token
	parameters int
	failed     bool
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
	if r.Returns = r.skip("RETURNING"); r.Returns {
		r.allColumns()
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

func (r *reader) skip(word string) bool {
	found := len(r.rest) > 0 && r.rest[0].is(word)
	if found {
		r.next()
	}
	return found
}

func (r *reader) want(words ...string) {
	for _, word := range words {
		r.failed = !r.skip(word) || r.failed
	}
}

// named consumes a name, and returns it as it is spelled. Where quotes make the case
// count, it must be the catalog's.
func (r *reader) named(name string) string {
	t := r.next()
	exact := r.Numbered && t.name() != t.text
	r.failed = r.failed || t.name() != name && (exact || !strings.EqualFold(t.name(), name))
	return t.text
}

func (r *reader) table() {
	spelled := ""
	if r.Schema != "" || len(r.rest) > 1 && r.rest[1].is(".") {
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
	r.failed = r.next().parameter != r.parameters || r.failed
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
