// Package store is the service's database. A service has one engine, and calls sqlc's
// queries and its generated NewOrderTable; this package picks among three by a URL.
package store

import (
	"context"
	"embed"

	"github.com/occkit/occkit/examples/internal/demo"
	"github.com/occkit/occkit/examples/service/store/mysql"
	"github.com/occkit/occkit/examples/service/store/postgres"
	"github.com/occkit/occkit/examples/service/store/sqlite"
	"github.com/occkit/occkit/internal/anyengine"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

type (
	// Order is sqlc's model, which is alike on all engines.
	Order = postgres.Order
	// OrderTable is occ's typed table.
	OrderTable = postgres.OrderTable
	// OrderConfig holds its settings.
	OrderConfig = postgres.OrderConfig
	// OrderRule is one of its invariants.
	OrderRule = postgres.OrderRule
	// OrderChange is a write to it.
	OrderChange = postgres.OrderChange
	// DBTX is what sqlc's queries run on.
	DBTX = postgres.DBTX
	// CreateOrderParams are sqlc's.
	CreateOrderParams = postgres.CreateOrderParams
	// ListOrdersParams are sqlc's.
	ListOrdersParams = postgres.ListOrdersParams
)

// OrderColumns has the name of each column of the orders.
var OrderColumns = postgres.OrderColumns

// A Store is an open database with an orders table. [Store.OpenSupport] gives the other tables.
type Store struct {
	*demo.Database
	Orders *OrderTable
}

//go:embed schema
var schema embed.FS

// Open makes the example's tables afresh, with the pending orders 101, 102 and 103 of the
// tenant acme. An empty URL means a temporary SQLite file.
func Open(ctx context.Context, url string, config occ.Config, orders OrderConfig) (*Store, error) {
	db, err := demo.Open(ctx, url, config, schema,
		"example_orders", "example_notices", "example_refunds", "example_tickets", "example_customers")
	if err != nil {
		return nil, err
	}
	s := &Store{Database: db}
	if err := s.openOrders(ctx, orders); err != nil {
		db.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) openOrders(ctx context.Context, config OrderConfig) (err error) {
	s.Orders, err = occ.NewTable(ctx, s.DB, s.Spec(), config)
	if err != nil {
		return err
	}
	return s.Exec(ctx, "INSERT INTO example_orders (id, tenant_id, total_cents) VALUES (101, 'acme', 12000), (102, 'acme', 48000), (103, 'acme', 95000)")
}

// Spec returns what was generated for the orders, on the store's engine.
func (s *Store) Spec() occ.Spec[Order, int64, DBTX] {
	switch s.Engine {
	case dburl.MySQL:
		return anyengine.Spec[Order, int64, DBTX](mysql.OrderSpec())
	case dburl.SQLite:
		return anyengine.Spec[Order, int64, DBTX](sqlite.OrderSpec())
	}
	return postgres.OrderSpec()
}

// CreateOrder runs sqlc's query of that name.
func (s *Store) CreateOrder(ctx context.Context, tx DBTX, p CreateOrderParams) (int64, error) {
	switch s.Engine {
	case dburl.MySQL:
		return mysql.New(tx).CreateOrder(ctx, mysql.CreateOrderParams(p))
	case dburl.SQLite:
		return sqlite.New(tx).CreateOrder(ctx, sqlite.CreateOrderParams(p))
	}
	return postgres.New(tx).CreateOrder(ctx, p)
}

// ListOrders runs sqlc's query of that name.
func (s *Store) ListOrders(ctx context.Context, tx DBTX, p ListOrdersParams) ([]Order, error) {
	switch s.Engine {
	case dburl.MySQL:
		return asOrders(mysql.New(tx).ListOrders(ctx, mysql.ListOrdersParams(p)))
	case dburl.SQLite:
		params := sqlite.ListOrdersParams{TenantID: p.TenantID, Status: p.Status, After: p.After, Limit: int64(p.Limit)}
		return asOrders(sqlite.New(tx).ListOrders(ctx, params))
	}
	return postgres.New(tx).ListOrders(ctx, p)
}

func asOrders[Row mysql.Order | sqlite.Order](rows []Row, err error) ([]Order, error) {
	converted := make([]Order, len(rows))
	for i, row := range rows {
		converted[i] = Order(row)
	}
	return converted, err
}
