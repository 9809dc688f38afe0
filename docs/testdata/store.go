// Package store stands for the reader's own sqlc package.
package store

import (
	"context"

	"github.com/occkit/occkit/gen/pgx"
	"github.com/occkit/occkit/occ"
)

type Order struct {
	ID         int64
	Status     string
	TotalCents int64
	UpdatedBy  string
	Version    int64
}

type ListOrdersParams struct {
	TenantID, Status string
	After            int64
	Limit            int32
}

type PlaceOrderParams struct {
	TenantID   string
	TotalCents int64
}

type (
	DBTX        = pgx.DBTX
	OrderTable  = occ.Table[Order, int64, DBTX]
	OrderConfig = occ.TableConfig[Order]
	OrderRule   = occ.Rule[Order]
	OrderChange = occ.Change[Order]
)

var OrderColumns struct {
	ID, TenantID, Status, TotalCents, UpdatedBy, Version string
	CardNumber, HeartbeatAt, UpdatedAt                   string
}

func NewOrderTable(context.Context, *occ.DB, OrderConfig) (*OrderTable, error)

func Query[Params, Result any](func(*Queries, context.Context, Params) (Result, error)) occ.Query[DBTX, Params, Result] {
	return nil
}

func OrderInsert[Params any](func(*Queries, context.Context, Params) (Order, error)) occ.Query[DBTX, Params, int64] {
	return nil
}

func ClaimQuery[Limit int | int32 | int64, Key any](func(*Queries, context.Context, Limit) ([]Key, error)) func(context.Context, DBTX, int) ([]Key, error) {
	return nil
}

type Queries struct{}

func New(DBTX) *Queries

func (*Queries) PendingOrders(ctx context.Context, limit int32) ([]int64, error)
func (*Queries) GetOrder(ctx context.Context, id int64) (Order, error)
func (*Queries) CreateOrder(ctx context.Context, id int64, status string, totalCents int64) error
func (*Queries) CreateRefund(ctx context.Context, ticket, cents int64) (int64, error)
func (*Queries) ListOrders(context.Context, ListOrdersParams) ([]Order, error)
func (*Queries) PlaceOrder(context.Context, PlaceOrderParams) (int64, error)
func (*Queries) AddOrder(context.Context, PlaceOrderParams) (Order, error)
func (*Queries) SaveStatus(ctx context.Context, status string, id, version int64) error
func (*Queries) Post(ctx context.Context, message string) error
