package offer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A Kind says which of occoffer's functions added an [Operation].
type Kind string

// The kinds, for AddFind, AddCreate, AddClaim and AddAction.
const (
	KindFind   Kind = "find"
	KindCreate Kind = "create"
	KindClaim  Kind = "claim"
	KindAction Kind = "action"
)

// A Declaration is an operation as the service added it, before it has been checked.
type Declaration[Row, Key, DBTX any] struct {
	Kind              Kind
	Name, Description string

	// paramsType is the struct that the service's function takes. The operations of one table
	// have different structs, so the functions below take theirs as any.
	paramsType reflect.Type

	// Exactly one of these is set.
	query  func(context.Context, DBTX, any) ([]Row, error)
	create func(context.Context, DBTX, any) (Key, error)
	decide func(context.Context, *Row, any) error

	// defineAction comes with decide. It is [defineRowAction] for the type of the input.
	defineAction func(*occ.Table[Row, Key, DBTX]) *rowAction[Row, Key]
}

// DeclareQuery declares an operation of [KindFind] or [KindClaim].
func DeclareQuery[Key, Row, DBTX, Params any](
	kind Kind, name, description string, query func(context.Context, DBTX, Params) ([]Row, error),
) Declaration[Row, Key, DBTX] {
	return Declaration[Row, Key, DBTX]{
		Kind:        kind,
		Name:        name,
		Description: description,
		paramsType:  reflect.TypeFor[Params](),
		query: func(ctx context.Context, tx DBTX, params any) ([]Row, error) {
			return query(ctx, tx, params.(Params))
		},
	}
}

// DeclareCreate declares the operation of [KindCreate].
func DeclareCreate[Row, Key, DBTX, Params any](
	description string, create func(context.Context, DBTX, Params) (Key, error),
) Declaration[Row, Key, DBTX] {
	return Declaration[Row, Key, DBTX]{
		Kind:        KindCreate,
		Name:        string(KindCreate),
		Description: description,
		paramsType:  reflect.TypeFor[Params](),
		create: func(ctx context.Context, tx DBTX, params any) (Key, error) {
			return create(ctx, tx, params.(Params))
		},
	}
}

// DeclareAction declares an operation of [KindAction].
func DeclareAction[Key, DBTX, Row, Input any](
	name, description string, decide func(context.Context, *Row, Input) error,
) Declaration[Row, Key, DBTX] {
	return Declaration[Row, Key, DBTX]{
		Kind:        KindAction,
		Name:        name,
		Description: description,
		paramsType:  reflect.TypeFor[Input](),
		decide: func(ctx context.Context, row *Row, input any) error {
			return decide(ctx, row, input.(Input))
		},
		defineAction: func(table *occ.Table[Row, Key, DBTX]) *rowAction[Row, Key] {
			return defineRowAction(table, name, decide)
		},
	}
}

// An Operation is a query or a decision of the service's own, which callers give parameters to.
type Operation[Row, Key, DBTX any] struct {
	Declaration[Row, Key, DBTX]
	Parameters

	// A query's parameters for paging, which are never the caller's. After has an element for
	// each column of the key, which is nil if the query has no parameter for that column.
	limit *projection.Param
	after []*projection.Param

	// action is nil unless this is an action whose reviews can store its input.
	action *rowAction[Row, Key]
}

// OperationsOf returns the table's operations of one kind.
func (t *Table[Row, Key, DBTX]) OperationsOf(kind Kind) []*Operation[Row, Key, DBTX] {
	var ops []*Operation[Row, Key, DBTX]
	for _, op := range t.Operations {
		if op.Kind == kind {
			ops = append(ops, op)
		}
	}
	return ops
}

// reservedParams has the names that the front ends put beside a query's own parameters.
var reservedParams = map[Kind][]string{
	KindFind:  {"find", "cursor"},
	KindClaim: {"wait", "wait_seconds", "idempotency_key"},
}

// newOperation checks a declaration against the table and the operations before it.
func (t *Table[Row, Key, DBTX]) newOperation(declaration Declaration[Row, Key, DBTX]) (*Operation[Row, Key, DBTX], error) {
	if err := t.checkName(declaration); err != nil {
		return nil, err
	}
	// The caller of an action has given the key. Any other operation chooses the row itself.
	if declaration.Kind != KindAction && !t.View.ListsKey() {
		return nil, fmt.Errorf("callers could not tell which row they got: list the key, %q, in Read", projection.Names(t.View.Key))
	}
	params, err := t.View.Params(declaration.paramsType)
	if err != nil {
		return nil, err
	}

	op := &Operation[Row, Key, DBTX]{Declaration: declaration, Parameters: Parameters{Params: params}}
	op.reserveTenant(t.tenantColumn)
	if op.query != nil {
		params.SkipColumnChecks()
		if err := t.reservePaging(op); err != nil {
			return nil, err
		}
	}
	for _, name := range reservedParams[op.Kind] {
		if slices.Contains(params.Names(), name) {
			return nil, fmt.Errorf("its parameter %q has a name that occ uses: rename it", name)
		}
	}
	return op, nil
}

var (
	nameSyntax = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,31}$`)
	// builtInNames are those of the tools and routes that are not the service's own.
	builtInNames = []string{"get", "update", "delete", "history", "wait", "create", "claim", "renew", "release", "review", "reviews"}
)

func (t *Table[Row, Key, DBTX]) checkName(declaration Declaration[Row, Key, DBTX]) error {
	name := declaration.Name
	namedByService := declaration.Kind == KindFind || declaration.Kind == KindAction
	isAllowed := nameSyntax.MatchString(name) && !slices.Contains(builtInNames, name)
	if namedByService && !isAllowed {
		return fmt.Errorf("name it with up to 32 small letters, digits, hyphens and underscores, and none of %q", builtInNames)
	}
	for _, earlier := range t.Operations {
		if earlier.Name == name {
			return errors.New("it was added twice")
		}
	}
	return nil
}

// reservePaging takes "limit" and "after" away from the callers of a query. A claim always starts
// from the top and needs no "after", but it may have one if it shares the query of a find.
func (t *Table[Row, Key, DBTX]) reservePaging(op *Operation[Row, Key, DBTX]) error {
	op.limit = op.Params.Reserve("limit")
	if op.limit == nil {
		return errors.New(`its query must be bounded: give it the parameter "limit", as in LIMIT sqlc.arg('limit')`)
	}
	for _, column := range t.View.Key {
		name := "after"
		if len(t.View.Key) > 1 {
			name += "_" + column.Name
		}
		after := op.Params.Reserve(name)
		isNeeded := op.Kind == KindFind && column.Name != t.tenantColumn
		if after == nil && isNeeded {
			return fmt.Errorf("its query must be paged: order it by the key, and give it the parameter %q for the key to start after", name)
		}
		op.after = append(op.after, after)
	}
	return nil
}
