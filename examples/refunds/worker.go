package main

import (
	"context"
	"errors"

	"github.com/occkit/occkit/examples/refunds/store"
	"github.com/occkit/occkit/occ"
)

// claimTicket handles one open ticket, of any tenant.
func (s *shop) claimTicket(ctx context.Context, worker string, options ...occ.Option) error {
	ctx = occ.WithActor(ctx, occ.Actor{ID: worker})
	ctx = occ.AcrossTenants(ctx, "refund worker")
	openTickets := store.ClaimQuery((*store.Queries).OpenTickets)
	return s.tickets.Claim(ctx, openTickets, s.handleTicket, options...)
}

func (s *shop) handleTicket(ctx context.Context, ticket store.Ticket) error {
	ctx = occ.WithTenant(ctx, ticket.TenantID) // from here on, no other tenant's row exists
	lease := occ.LeaseFrom(ctx)
	if lease.Unfinished >= 3 {
		return s.closeTicket(ctx, ticket.ID, "set_aside")
	}
	var note string
	if review := lease.Review; review != nil { // an earlier claim ended in a review
		switch review.State {
		case occ.ReviewRejected:
			return s.closeTicket(ctx, ticket.ID, "declined")
		case occ.ReviewExpired:
			return s.closeTicket(ctx, ticket.ID, "set_aside")
		case occ.ReviewSentBack:
			note = review.Note
		}
	}

	cents, err := s.askModel(ctx, ticket.Complaint, note) // slow, and outside the action
	if err != nil {
		return err
	}
	_, err = s.refund.Run(ctx, refundInput{Ticket: ticket.ID, Cents: cents})
	if errors.Is(err, occ.ErrNeedsReview) || errors.Is(err, errTicketClosed) {
		return nil // a person has it now, or has closed it meanwhile
	}
	return err
}

// closeTicket takes a ticket off the workers' list with no refund, unless somebody has closed it already.
func (s *shop) closeTicket(ctx context.Context, id int64, status string) error {
	_, err := s.tickets.Update(ctx, id, func(_ context.Context, ticket *store.Ticket) error {
		if ticket.Status == "open" {
			ticket.Status = status
		}
		return nil
	})
	return err
}
