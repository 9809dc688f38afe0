package occ

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/occkit/occkit/occ/internal/row"
)

// A Rule is an invariant of a table: a [Lifecycle], an [Ownership], a [Check], a
// [Guarded] or a [RequireApproval]. It holds on every path that writes through occ. A rule may be asked
// more than once about a write, and must not change the rows that it is shown.
type Rule[Row any] interface {
	// compile mentions Row so that a rule fits only its own table.
	compile(*Row, *row.Table) (row.Rule, error)
}

// A Change is a write, as a rule sees it.
type Change[Row any] struct {
	Actor Actor
	// Roles are those from [WithRoles].
	Roles []string
	// Old is nil for an insert, and New for a delete. New is the row as it stands after
	// all of the commit's writes, with its new version and what triggers did.
	Old, New *Row
	// Override reports whether the call has the option [Override].
	Override bool
}

// IsInsert reports whether the write makes a new row. Only New is set.
func (c Change[Row]) IsInsert() bool { return c.Old == nil && c.New != nil }

// IsUpdate reports whether the write changes a row that exists. Old and New are both set.
func (c Change[Row]) IsUpdate() bool { return c.Old != nil && c.New != nil }

// IsDelete reports whether the write removes a row. Only Old is set.
func (c Change[Row]) IsDelete() bool { return c.Old != nil && c.New == nil }

type ruleFunc[Row any] func(*row.Table) (row.Rule, error)

func (f ruleFunc[Row]) compile(_ *Row, t *row.Table) (row.Rule, error) { return f(t) }

func changeOf[Row any](w *row.Write) Change[Row] {
	return Change[Row]{
		Actor:    Actor{ID: w.Actor, Model: w.Model},
		Roles:    w.Roles,
		Old:      pointer[Row](w.Old),
		New:      pointer[Row](w.New),
		Override: w.Override,
	}
}

var errNilFunc = errors.New("its function is nil")

// Check returns a rule that refuses a write if check returns an error. The error's
// text goes to the caller, so say what would be allowed. Check runs inside the commit,
// which holds a connection, so it must not query: a rule that does is [Guarded].
func Check[Row any](name string, check func(Change[Row]) error) Rule[Row] {
	return ruleFunc[Row](func(*row.Table) (row.Rule, error) {
		r := row.Rule{Name: name, Check: func(_ context.Context, _ any, w *row.Write) error { return check(changeOf[Row](w)) }}
		if check == nil {
			return r, errNilFunc
		}
		return r, nil
	})
}

// Guarded returns a rule that queries other rows, and is safe from write skew. Check runs in the
// commit's transaction, after all its writes. Any error from it is a refusal, except one from
// the database. The commit holds a connection, so check must query through tx and never
// through the pool, and guard must not query at all.
//
// Guard names the row that stands for all that check reads, such as the budget of a
// line item. Each write that the rule governs locks that row and raises its version,
// so two of them cannot both pass on a view that lacks the other. Every table whose
// writes could break the invariant needs such a rule, with the same guard. Guard may
// return the row's own Ref, or the zero Ref if the row belongs to nothing.
func Guarded[Row, DBTX any](
	name string, guard func(Row) Ref, check func(ctx context.Context, tx DBTX, change Change[Row]) error,
) Rule[Row] {
	return ruleFunc[Row](func(t *row.Table) (r row.Rule, err error) {
		r = row.Rule{Name: name, Guard: func(of reflect.Value) row.Ref { return guard(rowOf[Row](of)).ref }}
		r.Check, err = querying(t, check)
		if guard == nil {
			err = errors.New("it needs a guard")
		}
		return r, err
	})
}

// querying wraps a function of the user's that takes sqlc's DBTX, so that a commit can call it without
// knowing its types. It checks that the DBTX is the table's.
func querying[Row, DBTX any](t *row.Table, fn func(context.Context, DBTX, Change[Row]) error) (row.Effect, error) {
	run := func(ctx context.Context, tx any, w *row.Write) error { return fn(ctx, tx.(DBTX), changeOf[Row](w)) }
	if fn == nil {
		return run, errNilFunc
	}
	if _, fits := t.Catalog.Handle.(DBTX); !fits {
		return run, fmt.Errorf("its function takes a %s, where it should take sqlc's DBTX", reflect.TypeFor[DBTX]())
	}
	return run, nil
}

// A TableEffect is the service's own code in the commit of each write to a table. [Effect]
// makes one.
type TableEffect[Row any] interface {
	compile(*Row, *row.Table) (row.Effect, error)
}

type effectFunc[Row any] func(*row.Table) (row.Effect, error)

func (f effectFunc[Row]) compile(_ *Row, t *row.Table) (row.Effect, error) { return f(t) }

// Effect has queries run in the commit of every insert, update and delete of a table,
// whichever way that came: to add a row to an outbox, say. They run after the write and before
// the rules, and are rolled back with it. Run is called again if the transaction has to be, so
// it should do nothing but use tx. An error from it ends the call.
func Effect[Row, DBTX any](name string, run func(ctx context.Context, tx DBTX, change Change[Row]) error) TableEffect[Row] {
	return effectFunc[Row](func(t *row.Table) (row.Effect, error) {
		effect, err := querying(t, run)
		if err != nil {
			err = fmt.Errorf("effect %q: %w", name, err)
		}
		return effect, err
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
