package occ

import "context"

// A Query is one of the service's own queries, ready to run on the connection that occ chooses.
// The generated function Query makes one of a method of sqlc's:
//
//	list := store.Query((*store.Queries).ListOrders)
//
// An offer takes it as it is, and fills in the parameters. For other calls, use [Query.With].
type Query[DBTX, Params, Result any] func(ctx context.Context, tx DBTX, params Params) (Result, error)

// With gives the query its parameters, for [Table.Find], [Table.Insert] and [Rows.Insert].
func (q Query[DBTX, Params, Result]) With(params Params) func(ctx context.Context, tx DBTX) (Result, error) {
	return func(ctx context.Context, tx DBTX) (Result, error) { return q(ctx, tx, params) }
}
