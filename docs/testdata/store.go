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
	DBTX       = pgx.DBTX
	OrderTable = occ.Table[Order, int64, DBTX]
)

func NewOrderTable(context.Context, *occ.DB, occ.TableConfig[Order]) (*OrderTable, error)

func New(DBTX) interface {
	PendingOrders(ctx context.Context, limit int32) ([]int64, error)
	GetOrder(ctx context.Context, id int64) (Order, error)
	CreateOrder(ctx context.Context, id int64, status string, totalCents int64) error
	CreateRefund(ctx context.Context, ticket, cents int64) (int64, error)
	ListOrders(context.Context, ListOrdersParams) ([]Order, error)
	PlaceOrder(context.Context, PlaceOrderParams) (int64, error)
	SaveStatus(ctx context.Context, status string, id, version int64) error
	Post(ctx context.Context, message string) error
}
