package occ

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// A Rule is an invariant of a table: a [Lifecycle], an [Ownership], a [Check] or a
// [Guarded]. It holds on every path that writes through occ. A rule may be asked
// more than once about a write, and must not change the rows that it is shown.
type Rule[Row any] interface {
	// compile mentions Row so that a rule fits only its own table. Handle is a
	// sample of what the DB lends to queries.
	compile(_ *Row, handle any) (rule, error)
}

// A Change is a write, as a rule sees it.
type Change[Row any] struct {
	Actor Actor
	// Old is nil for an insert, and New for a delete. New is the row as it would be
	// stored, with its new version and what triggers did.
	Old, New *Row
	// Override reports whether the call has the option [Override].
	Override bool
}

// A rule is a Rule without its type. It has a guard exactly if it queries.
type rule struct {
	name  string
	guard func(row reflect.Value) Ref
	check func(ctx context.Context, tx any, c *call, before, after reflect.Value) error
}

type ruleFunc[Row any] func(handle any) (rule, error)

func (f ruleFunc[Row]) compile(_ *Row, handle any) (rule, error) { return f(handle) }

func changeOf[Row any](c *call, before, after reflect.Value) Change[Row] {
	return Change[Row]{c.actor, pointer[Row](before), pointer[Row](after), c.override}
}

// Check returns a rule that refuses a write if check returns an error. The error's
// text goes to the caller, so say what would be allowed.
func Check[Row any](name string, check func(Change[Row]) error) Rule[Row] {
	return ruleFunc[Row](func(any) (rule, error) {
		if check == nil {
			return rule{name: name}, errors.New("its function is nil")
		}
		return rule{name: name, check: func(_ context.Context, _ any, c *call, before, after reflect.Value) error {
			return check(changeOf[Row](c, before, after))
		}}, nil
	})
}

// Guarded returns a rule that queries other rows. Check runs in the commit's
// transaction, after all its writes. Any error from it is a refusal, except one from
// the database.
//
// Guard names the row that stands for all that check reads, such as the budget of a
// line item. Each write that the rule governs locks that row and raises its version,
// so two of them cannot both pass on a view that lacks the other. Every table whose
// writes could break the invariant needs such a rule, with the same guard. Guard may
// return the row's own Ref, or the zero Ref if the row belongs to nothing.
func Guarded[Row, DBTX any](
	name string, guard func(Row) Ref, check func(ctx context.Context, tx DBTX, change Change[Row]) error,
) Rule[Row] {
	return ruleFunc[Row](func(handle any) (rule, error) {
		if guard == nil || check == nil {
			return rule{name: name}, errors.New("it needs a guard and a check")
		}
		if _, fits := handle.(DBTX); !fits {
			return rule{name: name}, fmt.Errorf("its check takes a %s, where it should take sqlc's DBTX", reflect.TypeFor[DBTX]())
		}
		return rule{
			name:  name,
			guard: func(row reflect.Value) Ref { return guard(rowOf[Row](row)) },
			check: func(ctx context.Context, tx any, c *call, before, after reflect.Value) error {
				return check(ctx, tx.(DBTX), changeOf[Row](c, before, after))
			},
		}, nil
	})
}

// A Violation is one rule that a write broke.
type Violation struct {
	Row  Ref
	Rule string
	Err  error // what the rule said
}

// A ViolationError lists every rule that a write broke. It matches [ErrViolation],
// and each rule's own error.
type ViolationError struct{ Violations []Violation }

// Error names each rule, with what it said.
func (e *ViolationError) Error() string {
	parts := make([]string, len(e.Violations))
	for i, v := range e.Violations {
		parts[i] = fmt.Sprintf("%s breaks rule %q: %v", v.Row, v.Rule, v.Err)
	}
	return "occ: " + strings.Join(parts, "; ")
}

// Unwrap returns ErrViolation and the rules' errors.
func (e *ViolationError) Unwrap() []error {
	errs := []error{ErrViolation}
	for _, v := range e.Violations {
		errs = append(errs, v.Err)
	}
	return errs
}
