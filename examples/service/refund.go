package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/occkit/occkit/examples/service/store"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occoffer"
)

// refundAction is stored in reviews, so it stays the same across deploys.
const refundAction = "refund"

// A refundInput is all that an agent decides. A reviewer may change the amount, and not the ticket.
type refundInput struct {
	Ticket int64 `json:"ticket" jsonschema:"The id of an open ticket."`
	Cents  int64 `json:"cents" occ:"editable" jsonschema:"How much to pay back."`
}

var supportRules = store.SupportRules{
	Customers: []store.CustomerRule{
		occ.Check("credit", func(c store.CustomerChange) error {
			if c.New != nil && c.New.CreditCents < 0 {
				return errors.New("the customer's credit does not cover this")
			}
			return nil
		}),
	},
	Refunds: []store.RefundRule{
		occ.RequireApproval("large refund", func(c store.RefundChange) bool {
			return c.New != nil && c.New.Cents > 500
		}),
	},
}

func (s *shop) defineRefund(ctx context.Context) (err error) {
	s.support, err = s.OpenSupport(ctx, supportRules)
	if err != nil {
		return err
	}
	s.refund, err = occ.NewAction(s.DB, refundAction, s.decideRefund)
	return err
}

// decideRefund inserts the refund, debits the customer and closes the ticket, all at once. For a
// refund that waits for a person it runs again at approval, on the credit as it is then.
func (s *shop) decideRefund(ctx context.Context, w *occ.Work, in refundInput) error {
	if in.Cents <= 0 {
		return occoffer.Refuse("a refund must be more than 0 cents")
	}
	ticket, err := s.support.Tickets.In(w).Get(ctx, in.Ticket)
	if err != nil {
		return err
	}
	if ticket.Status != "open" {
		return occoffer.Refuse("the ticket is closed")
	}
	customer, err := s.support.Customers.In(w).Get(ctx, ticket.CustomerID)
	if err != nil {
		return err
	}

	refund := store.CreateRefundParams{TenantID: ticket.TenantID, TicketID: ticket.ID, Cents: in.Cents}
	s.support.Refunds.In(w).Insert(func(ctx context.Context, tx store.DBTX) (int64, error) {
		return s.CreateRefund(ctx, tx, refund)
	})
	customer.CreditCents -= in.Cents
	ticket.Status = "closed"
	return nil
}

// noticeOutcome adds a row to an outbox, from which a mailer would tell the customer. It runs in the
// transaction that closes a review, however that closes, so no outcome is missed or told twice.
func (s *shop) noticeOutcome(ctx context.Context, tx store.DBTX, review occ.Review) error {
	if review.Action != refundAction {
		return nil
	}
	var in refundInput
	if err := json.Unmarshal(review.Input, &in); err != nil {
		return err
	}
	return s.CreateNotice(ctx, tx, store.CreateNoticeParams{
		ReviewID: review.ID,
		TenantID: review.Tenant,
		TicketID: in.Ticket,
		Outcome:  string(review.State),
	})
}
