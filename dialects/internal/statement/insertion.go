package statement

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/occkit/occkit/occ/driver"
)

// Watch notes what one of the user's statements does to the table of an insertion, which
// may be nil. It returns the statement without the clauses that would let an INSERT meet
// an existing row, so that the database itself refuses a duplicate, under any race.
func (x *Syntax) Watch(in *driver.Insertion, q Query) Query {
	if in == nil {
		return q
	}
	r := x.readingOf(in, q.SQL)
	in.Inserted, in.Unclear = in.Inserted || r.inserts, in.Unclear || r.unclear
	if r.plain == nil {
		return q
	}
	if r.parameters != len(q.Args) { // some go by name, or the driver will say that they do not fit
		in.Unclear = true
		return q
	}
	b := Builder{Syntax: x}
	numbers := map[int]int{} // PostgreSQL infers one type for all uses of a parameter
	for _, p := range r.plain {
		switch b.text(p.text); {
		case p.arg < 0:
		case x.Numbered && numbers[p.arg] > 0:
			b.number(numbers[p.arg])
		default:
			b.arg(q.Args[p.arg])
			numbers[p.arg] = len(b.args)
		}
	}
	return b.query()
}

// A reading is what a statement does to a table.
type reading struct {
	inserts, unclear bool
	plain            []part // the statement to send instead, or nil
	parameters       int
}

// Readings are kept for as many statements as a service is likely to have.
var (
	readings sync.Map
	kept     atomic.Int64
)

func (x *Syntax) readingOf(in *driver.Insertion, query string) reading {
	type subject struct {
		*Syntax
		schema, name, query string
	}
	s := subject{x, in.Schema, in.Name, query}
	if r, ok := readings.Load(s); ok {
		return r.(reading)
	}
	r := x.read(in, query)
	if len(query) < 1<<13 && kept.Add(1) < 1<<10 {
		readings.Store(s, r)
	}
	return r
}

var modifiers = []string{"OR", "REPLACE", "IGNORE", "ABORT", "FAIL", "ROLLBACK", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "INTO", "FROM", "ONLY"}

func (x *Syntax) read(in *driver.Insertion, query string) (r reading) {
	tokens := x.tokens(query)
	for _, t := range tokens {
		if r.parameters = max(r.parameters, t.parameter); t.opaque {
			return reading{unclear: true}
		}
	}
	among := func(i int, words ...string) bool { return i < len(tokens) && slices.ContainsFunc(words, tokens[i].is) }
	var plain []part
	from, altered := 0, false
	for i := 0; i < len(tokens); i++ {
		if !among(i, "INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE") {
			continue
		}
		verb, name := i, i+1
		for among(name, modifiers...) {
			name++
		}
		table := name
		if among(name+1, ".") {
			table += 2
		}
		if table >= len(tokens) || !strings.EqualFold(tokens[table].name(), in.Name) ||
			table > name && in.Schema != "" && !strings.EqualFold(tokens[name].name(), in.Schema) {
			continue
		}
		if i = table; !among(verb, "INSERT", "REPLACE") {
			r.unclear = true
			continue
		}
		// Find where the statement ends, whether it has VALUES, and any clause for a conflict.
		values, selects, clause := false, false, -1
		for depth := 0; i+1 < len(tokens) && (depth > 0 || !among(i+1, ")", ";", "RETURNING")); i++ {
			switch {
			case among(i+1, "("):
				depth++
			case among(i+1, ")"):
				depth--
			case depth > 0 || clause >= 0:
			case among(i+1, "ON") && among(i+2, "CONFLICT", "DUPLICATE"):
				clause = i + 1
			default:
				values, selects = values || among(i+1, "VALUES", "VALUE", "SET"), selects || among(i+1, "SELECT")
			}
		}
		r.inserts, r.unclear = true, r.unclear || !values || selects
		plain = append(plain, split(query, tokens, from, tokens[verb].at)...)
		plain, from = append(plain, part{"INSERT INTO ", -1}), tokens[name].at
		altered = altered || clause >= 0 || slices.ContainsFunc(tokens[verb:name], func(t token) bool { return t.is("REPLACE") || t.is("IGNORE") })
		if clause >= 0 {
			plain, from = append(plain, split(query, tokens, from, tokens[clause].at)...), tokens[i].end()
		}
	}
	if altered {
		r.plain = slices.Concat(plain, split(query, tokens, from, len(query)))
	}
	return r
}
