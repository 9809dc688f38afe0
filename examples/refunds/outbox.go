package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/occkit/occkit/examples/refunds/store"
	"github.com/occkit/occkit/occ"
)

var tellCustomer = occ.Effect("tell the customer", func(ctx context.Context, tx store.DBTX, c store.RefundChange) error {
	if !c.IsInsert() {
		return nil
	}
	return store.New(tx).CreateMessage(ctx, store.CreateMessageParams{
		CustomerID: c.New.CustomerID,
		Body:       fmt.Sprintf("We have refunded %d cents for ticket %d.", c.New.Cents, c.New.TicketID),
	})
})

// maxSends is how often a message is tried before it is marked as failed.
const maxSends = 30

// claimMessage sends one message that is due.
func (s *shop) claimMessage(ctx context.Context, options ...occ.Option) error {
	ctx = occ.WithActor(ctx, occ.Actor{ID: "relay"})
	dueMessages := store.ClaimQuery((*store.Queries).DueMessages)
	return s.messages.Claim(ctx, dueMessages, s.relay, options...)
}

func (s *shop) relay(ctx context.Context, message store.Message) error {
	failures := occ.LeaseFrom(ctx).Unfinished // errors and crashes alike
	if failures >= maxSends {
		return s.markMessage(ctx, message.ID, "failed")
	}
	key := fmt.Sprint("message-", message.ID) // the same on every try
	if err := s.send(ctx, key, message.Body); err != nil {
		backoff := min(time.Second<<failures, time.Hour)
		return errors.Join(err, s.postponeMessage(ctx, message.ID, backoff))
	}
	return s.markMessage(ctx, message.ID, "sent")
}

// markMessage takes a message off the relay's list for good.
func (s *shop) markMessage(ctx context.Context, id int64, status string) error {
	_, err := s.messages.Update(ctx, id, func(_ context.Context, message *store.Message) error {
		message.Status = status
		return nil
	})
	return err
}

// postponeMessage takes a message off that list for a while.
func (s *shop) postponeMessage(ctx context.Context, id int64, wait time.Duration) error {
	_, err := s.messages.Update(ctx, id, func(_ context.Context, message *store.Message) error {
		message.NotBefore = time.Now().Add(wait).Unix() + 1 // rounded up
		return nil
	})
	return err
}
