package store

import (
	"context"
	"errors"

	"github.com/occkit/occkit/examples/service/store/mysql"
	"github.com/occkit/occkit/examples/service/store/postgres"
	"github.com/occkit/occkit/examples/service/store/sqlite"
	"github.com/occkit/occkit/internal/anyengine"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

type (
	// A Customer has a credit, from which refunds are paid.
	Customer = postgres.Customer
	// A Ticket is a customer's complaint.
	Ticket = postgres.Ticket
	// A Refund is money paid back for a ticket.
	Refund = postgres.Refund
	// CustomerRule is an invariant of the customers.
	CustomerRule = postgres.CustomerRule
	// CustomerChange is a write to a customer.
	CustomerChange = postgres.CustomerChange
	// RefundRule is an invariant of the refunds.
	RefundRule = postgres.RefundRule
	// RefundChange is a write to a refund.
	RefundChange = postgres.RefundChange
	// CreateRefundParams are sqlc's.
	CreateRefundParams = postgres.CreateRefundParams
	// CreateNoticeParams are sqlc's.
	CreateNoticeParams = postgres.CreateNoticeParams
)

// The names of each table's columns.
var (
	CustomerColumns = postgres.CustomerColumns
	TicketColumns   = postgres.TicketColumns
	RefundColumns   = postgres.RefundColumns
)

// Support has the tables of customer support.
type Support struct {
	Customers *postgres.CustomerTable
	Tickets   *postgres.TicketTable
	Refunds   *postgres.RefundTable
}

// SupportRules are the rules of those tables.
type SupportRules struct {
	Customers []CustomerRule
	Refunds   []RefundRule
}

// OpenSupport fills the tables of customer support. The tenant acme gets customer 1, with a credit of
// 1,000 cents and the open tickets 7, 8 and 9.
func (s *Store) OpenSupport(ctx context.Context, rules SupportRules) (*Support, error) {
	customers := postgres.CustomerSpec()
	tickets := postgres.TicketSpec()
	refunds := postgres.RefundSpec()
	switch s.Engine {
	case dburl.MySQL:
		customers = anyengine.Spec[Customer, int64, DBTX](mysql.CustomerSpec())
		tickets = anyengine.Spec[Ticket, int64, DBTX](mysql.TicketSpec())
		refunds = anyengine.Spec[Refund, int64, DBTX](mysql.RefundSpec())
	case dburl.SQLite:
		customers = anyengine.Spec[Customer, int64, DBTX](sqlite.CustomerSpec())
		tickets = anyengine.Spec[Ticket, int64, DBTX](sqlite.TicketSpec())
		refunds = anyengine.Spec[Refund, int64, DBTX](sqlite.RefundSpec())
	}

	var (
		support Support
		errs    [3]error
	)
	support.Customers, errs[0] = occ.NewTable(ctx, s.DB, customers, postgres.CustomerConfig{TenantColumn: CustomerColumns.TenantID, Rules: rules.Customers})
	support.Tickets, errs[1] = occ.NewTable(ctx, s.DB, tickets, postgres.TicketConfig{TenantColumn: TicketColumns.TenantID})
	support.Refunds, errs[2] = occ.NewTable(ctx, s.DB, refunds, postgres.RefundConfig{TenantColumn: RefundColumns.TenantID, Rules: rules.Refunds})
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return &support, s.Exec(ctx,
		"INSERT INTO example_customers (id, tenant_id, email, credit_cents) VALUES (1, 'acme', 'carol@example.com', 1000)",
		"INSERT INTO example_tickets (id, tenant_id, customer_id) VALUES (7, 'acme', 1), (8, 'acme', 1), (9, 'acme', 1)",
	)
}

// CreateRefund runs sqlc's query of that name.
func (s *Store) CreateRefund(ctx context.Context, tx DBTX, p CreateRefundParams) (int64, error) {
	switch s.Engine {
	case dburl.MySQL:
		return mysql.New(tx).CreateRefund(ctx, mysql.CreateRefundParams(p))
	case dburl.SQLite:
		return sqlite.New(tx).CreateRefund(ctx, sqlite.CreateRefundParams(p))
	}
	return postgres.New(tx).CreateRefund(ctx, p)
}

// CreateNotice runs sqlc's query of that name.
func (s *Store) CreateNotice(ctx context.Context, tx DBTX, p CreateNoticeParams) error {
	switch s.Engine {
	case dburl.MySQL:
		return mysql.New(tx).CreateNotice(ctx, mysql.CreateNoticeParams(p))
	case dburl.SQLite:
		return sqlite.New(tx).CreateNotice(ctx, sqlite.CreateNoticeParams(p))
	}
	return postgres.New(tx).CreateNotice(ctx, p)
}
