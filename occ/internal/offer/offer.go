// Package offer is what remote callers can do with a table, whichever way they come.
// A service declares an occoffer.Offer. HTTP and MCP each open it as a [Desk], and add only
// their own spelling of requests and answers.
package offer

import (
	"context"
	"reflect"
)

// DeskOf is set by package occoffer, which thus need not export an offer's desk.
var DeskOf func(offer any) (desk any, _ error)

// Open returns the desk of an *occoffer.Offer.
func Open[Row, Key, DBTX any](offer any) (*Desk[Row, Key, DBTX], error) {
	desk, err := DeskOf(offer)
	if err != nil {
		return nil, err
	}
	return desk.(*Desk[Row, Key, DBTX]), nil
}

// A Kind is a sort of [Operation].
type Kind string

// The kinds.
const (
	Find   Kind = "find"
	Create Kind = "create"
	Claim  Kind = "claim"
	Action Kind = "action"
)

// Declared is an operation as the service added it. One of its functions is set, and
// takes a value of the type params.
type Declared[Row, Key, DBTX any] struct {
	kind              Kind
	name, description string
	params            reflect.Type

	query  func(context.Context, DBTX, any) ([]Row, error)
	create func(context.Context, DBTX, any) (Key, error)
	decide func(context.Context, *Row, any) error
}

// DeclareQuery declares a [Find] or the [Claim].
func DeclareQuery[Key, Row, DBTX, Params any](
	kind Kind, name, description string, query func(context.Context, DBTX, Params) ([]Row, error),
) Declared[Row, Key, DBTX] {
	return Declared[Row, Key, DBTX]{
		kind: kind, name: name, description: description, params: reflect.TypeFor[Params](),
		query: func(ctx context.Context, tx DBTX, p any) ([]Row, error) { return query(ctx, tx, p.(Params)) },
	}
}

// DeclareCreate declares the [Create].
func DeclareCreate[Row, Key, DBTX, Params any](
	description string, create func(context.Context, DBTX, Params) (Key, error),
) Declared[Row, Key, DBTX] {
	return Declared[Row, Key, DBTX]{
		kind: Create, name: string(Create), description: description, params: reflect.TypeFor[Params](),
		create: func(ctx context.Context, tx DBTX, p any) (Key, error) { return create(ctx, tx, p.(Params)) },
	}
}

// DeclareAction declares an [Action].
func DeclareAction[Key, DBTX, Row, Input any](
	name, description string, decide func(context.Context, *Row, Input) error,
) Declared[Row, Key, DBTX] {
	return Declared[Row, Key, DBTX]{
		kind: Action, name: name, description: description, params: reflect.TypeFor[Input](),
		decide: func(ctx context.Context, row *Row, in any) error { return decide(ctx, row, in.(Input)) },
	}
}
