package main

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"io/fs"

	"github.com/occkit/occkit/dialects/sqlite"
	"github.com/occkit/occkit/examples/refunds/store"
	"github.com/occkit/occkit/occ"
)

// A shop is the service: its tables, its action, and the two things outside that it talks to.
type shop struct {
	db        *occ.DB
	customers *store.CustomerTable
	tickets   *store.TicketTable
	refunds   *store.RefundTable
	messages  *store.MessageTable
	refund    *occ.Action[refundInput]

	// askModel says how much to pay back for a complaint. Note is a reviewer's advice, or empty.
	askModel func(ctx context.Context, complaint, note string) (cents int64, err error)
	// send delivers a message. The receiver drops one whose key it has seen.
	send func(ctx context.Context, key, body string) error
}

//go:embed migrations
var migrations embed.FS

// migrate stands for your migration tool, on an empty database.
func migrate(ctx context.Context, pool *sql.DB) error {
	files, err := fs.Glob(migrations, "migrations/*.up.sql")
	if err != nil {
		return err
	}
	for _, file := range files {
		script, err := migrations.ReadFile(file)
		if err != nil {
			return err
		}
		if _, err := pool.ExecContext(ctx, string(script)); err != nil {
			return err
		}
	}
	return nil
}

// open defines the shop on a pool. OnReview is told of each refund that waits for a person.
func (s *shop) open(ctx context.Context, pool *sql.DB, onReview func(context.Context, occ.Review)) (err error) {
	s.db, err = sqlite.Open(ctx, pool, occ.Config{OnReview: onReview})
	if err != nil {
		return err
	}
	if err := s.define(ctx); err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

func (s *shop) define(ctx context.Context) error {
	if err := s.db.Migrate(ctx); err != nil {
		return err
	}
	var errs [5]error
	s.customers, errs[0] = store.NewCustomerTable(ctx, s.db, customerConfig)
	s.tickets, errs[1] = store.NewTicketTable(ctx, s.db, ticketConfig)
	s.refunds, errs[2] = store.NewRefundTable(ctx, s.db, refundConfig)
	s.messages, errs[3] = store.NewMessageTable(ctx, s.db, store.MessageConfig{NoAudit: true})
	s.refund, errs[4] = occ.NewAction(s.db, "refund", s.decideRefund)
	return errors.Join(errs[:]...)
}
