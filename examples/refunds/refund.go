package main

import (
	"context"
	"errors"

	"github.com/occkit/occkit/examples/refunds/store"
	"github.com/occkit/occkit/occ"
)

var (
	customerConfig = store.CustomerConfig{TenantColumn: store.CustomerColumns.TenantID}
	ticketConfig   = store.TicketConfig{TenantColumn: store.TicketColumns.TenantID}
	refundConfig   = store.RefundConfig{
		TenantColumn: store.RefundColumns.TenantID,
		Rules:        []store.RefundRule{largeRefund},
		Effects:      []occ.TableEffect[store.Refund]{tellCustomer}, // fills the outbox
	}

	largeRefund = occ.RequireApproval("large refund", func(c store.RefundChange) bool {
		return c.New != nil && c.New.Cents > 500
	})
)

var (
	errTicketClosed = errors.New("the ticket is no longer open")
	errBadAmount    = errors.New("a refund must be more than 0, and within the customer's credit")
)

type refundInput struct {
	Ticket int64
	Cents  int64 `occ:"editable"` // a reviewer may change the amount, but not the ticket
}

func (s *shop) decideRefund(ctx context.Context, w *occ.Work, in refundInput) error {
	ticket, err := s.tickets.In(w).Get(ctx, in.Ticket)
	if err != nil {
		return err
	}
	if ticket.Status != "open" { // an approval may come days later
		return errTicketClosed
	}
	customer, err := s.customers.In(w).Get(ctx, ticket.CustomerID)
	if err != nil {
		return err
	}
	if in.Cents <= 0 || in.Cents > customer.CreditCents {
		return errBadAmount
	}

	ticket.Status = "refunded"
	customer.CreditCents -= in.Cents
	s.refunds.In(w).Insert(store.Query((*store.Queries).CreateRefund).With(store.CreateRefundParams{
		TenantID: ticket.TenantID, CustomerID: customer.ID, TicketID: ticket.ID, Cents: in.Cents,
	}))
	return nil
}
