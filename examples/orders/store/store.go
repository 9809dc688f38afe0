// Package store is the examples' database. A service has one engine, and calls its
// generated NewOrderTable; this package picks among three by a URL.
package store

import (
	"context"
	"embed"

	"github.com/occkit/occkit/examples/internal/demo"
	"github.com/occkit/occkit/examples/orders/store/mysql"
	"github.com/occkit/occkit/examples/orders/store/postgres"
	"github.com/occkit/occkit/examples/orders/store/sqlite"
	"github.com/occkit/occkit/internal/anyengine"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

// Order is sqlc's model, which is alike on all engines.
type Order = sqlite.Order

// OrderTable is occ's typed table.
type OrderTable = sqlite.OrderTable

// OrderConfig holds its settings.
type OrderConfig = sqlite.OrderConfig

// OrderRule is one of its invariants.
type OrderRule = sqlite.OrderRule

// OrderChange is a write to it.
type OrderChange = sqlite.OrderChange

// OrderColumns has the name of each of its columns.
var OrderColumns = sqlite.OrderColumns

// DBTX is what sqlc's queries run on.
type DBTX = sqlite.DBTX

// Queries are the service's own sqlc queries.
type Queries interface {
	CreateOrder(ctx context.Context, id int64, status string, totalCents int64) error
	SetStatus(ctx context.Context, status, updatedBy string, id int64) error
}

// A Store is an open database with an orders table.
type Store struct {
	*demo.Database
	Orders *OrderTable
	// New is sqlc's New for the engine.
	New func(DBTX) Queries
}

//go:embed schema
var schema embed.FS

// Open makes the table example_orders afresh, with order 101 pending at version 1.
// An empty URL means a temporary SQLite file.
func Open(ctx context.Context, url string, config occ.Config, orders OrderConfig) (*Store, error) {
	db, err := demo.Open(ctx, url, config, schema, "example_orders")
	if err != nil {
		return nil, err
	}
	s := &Store{Database: db, New: func(tx DBTX) Queries { return sqlite.New(tx) }}
	spec := sqlite.Spec()
	switch db.Engine {
	case dburl.Postgres:
		spec, s.New = anyengine.Spec[Order, int64, DBTX](postgres.Spec()), func(tx DBTX) Queries { return postgres.New(tx) }
	case dburl.MySQL:
		spec, s.New = anyengine.Spec[Order, int64, DBTX](mysql.Spec()), func(tx DBTX) Queries { return mysql.New(tx) }
	}
	if s.Orders, err = occ.NewTable(ctx, db.DB, spec, orders); err == nil {
		err = s.New(db.Pool).CreateOrder(ctx, 101, "pending", 12_000)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return s, nil
}
