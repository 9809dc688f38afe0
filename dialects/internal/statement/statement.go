// Package statement alters a table's queries on their way from sqlc to the
// database. It parses no SQL: it appends to a get, and drops whole lines of an
// update, which `occ generate` lays out like this:
//
//	-- name: OccUpdateOrder :one
//	UPDATE orders SET
//	  status = $1,
//	  updated_by = $2,
//	  version = version + 1
//	WHERE id = $3
//	  AND version = $4
//	RETURNING id, status, updated_by, version
package statement

import (
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

// A Syntax is how one engine spells what is added to a query.
type Syntax struct {
	// Numbered parameters are $1, $2 and so on, rather than ?.
	Numbered bool
	// Shared, Exclusive and NoWait end a locking read.
	Shared, Exclusive, NoWait string
	// Record joins an update and its bookkeeping in one statement. It may be nil.
	Record func(update string, args []any, r *driver.Record) (string, []any)
}

// Rewrite returns the query and the arguments to send.
func (x *Syntax) Rewrite(s *driver.Statement, query string, args []any) (string, []any) {
	if s.Assign != nil {
		query, args = x.keep(s.Assign, query, args)
	}
	if s.Record != nil {
		return x.Record(query, args, s.Record)
	}
	if s.UnlessKey != nil {
		args = append(args, s.UnlessKey)
		query += "  AND NOT EXISTS (SELECT 1 FROM occ_keys WHERE idem_key = " + x.parameter(len(args)) + ")\n"
	}
	if s.UnlessQueue != nil {
		args = append(args, s.UnlessQueue)
		query += "  AND NOT EXISTS (SELECT 1 FROM occ_turns WHERE queue = " + x.parameter(len(args)) + ")\n"
	}
	switch s.Lock {
	case driver.Shared:
		query += "\n" + x.Shared
	case driver.Exclusive:
		query += "\n" + x.Exclusive
	}
	if s.NoWait {
		query += " " + x.NoWait
	}
	return query, args
}

// keep drops the assignments that are not wanted, with their arguments.
func (x *Syntax) keep(assign []bool, query string, args []any) (string, []any) {
	const heading = 2 // the name and UPDATE … SET
	var b strings.Builder
	b.Grow(len(query))
	kept := make([]any, 0, len(args))
	next, i := 0, -heading
	for line := range strings.Lines(query) {
		hasParameter := i >= 0 && i != len(assign) && next < len(args)
		switch {
		case !hasParameter:
			b.WriteString(line)
		case i > len(assign) || assign[i]:
			kept = append(kept, args[next])
			x.renumber(&b, line, len(kept))
		}
		if hasParameter {
			next++
		}
		i++
	}
	return b.String(), kept
}

// renumber writes a line whose last word is a parameter, as parameter n.
func (x *Syntax) renumber(b *strings.Builder, line string, n int) {
	if x.Numbered {
		at := strings.LastIndexByte(line, '$') + 1
		b.WriteString(line[:at])
		b.WriteString(strconv.Itoa(n))
		line = strings.TrimLeft(line[at:], "0123456789")
	}
	b.WriteString(line)
}

func (x *Syntax) parameter(n int) string {
	if x.Numbered {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}
