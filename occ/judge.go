package occ

import (
	"context"
	"reflect"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// Judge asks one rule about a change, with no database: for a test, say. It returns a
// [*ViolationError], a [*HeldError] with no review, or nil. It cannot ask a [Guarded] rule, nor
// an [Ownership] with Columns, which need a table.
func Judge[Row any](rule Rule[Row], c Change[Row]) error {
	r, err := rule.compile(nil, new(row.Table))
	if r.Guard != nil {
		return failure.Invalid("rule %q queries, so it cannot be judged without a database: test it on its table", r.Name)
	}
	if err != nil {
		return failure.Invalid("rule %q cannot be judged by itself: %v", r.Name, err)
	}
	w := &row.Write{
		Author: &row.Author{Actor: c.Actor.ID, Model: c.Actor.Model, Roles: c.Roles, Override: c.Override},
		Old:    reflect.ValueOf(c.Old).Elem(),
		New:    reflect.ValueOf(c.New).Elem(),
	}
	if r.Gate != nil {
		if r.Gate(w) {
			return &HeldError{Rules: []string{r.Name}}
		}
		return nil
	}
	if err := r.Check(context.Background(), nil, w); err != nil {
		return &ViolationError{[]Violation{{Rule: r.Name, Err: err}}}
	}
	return nil
}
