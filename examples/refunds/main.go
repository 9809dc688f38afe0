// Refunds is the program of docs/refunds.md and docs/outbox.md. Workers claim the tickets of two
// tenants, a model proposes refunds, a person approves the large one, and a relay tells the customers.
//
//	go run ./examples/refunds
//
// It runs on a temporary SQLite file.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/occkit/occkit/occ"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// openPool makes a database in a directory. Each of its two tenants has a customer and an open ticket.
func openPool(ctx context.Context, dir string) (*sql.DB, error) {
	pool, err := sql.Open("sqlite", filepath.Join(dir, "shop.db")+"?_pragma=journal_mode(wal)&_pragma=busy_timeout(5000)")
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, pool); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	_, err = pool.ExecContext(ctx, `
		INSERT INTO customers (id, tenant_id, credit_cents) VALUES (1, 'acme', 1000), (2, 'globex', 1000);
		INSERT INTO tickets (id, tenant_id, customer_id, complaint) VALUES (7, 'acme', 1, 'broken'), (8, 'globex', 2, 'late')`)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return pool, nil
}

func run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "occ-example-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	pool, err := openPool(ctx, dir)
	if err != nil {
		return err
	}
	defer pool.Close()

	sayf := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	s := &shop{
		askModel: func(_ context.Context, complaint, _ string) (int64, error) {
			cents := map[string]int64{"broken": 800, "late": 100}[complaint]
			sayf("model: %d cents for %q", cents, complaint)
			return cents, nil
		},
		send: func(_ context.Context, key, body string) error {
			sayf("relay: %s: %s", key, body)
			return nil
		},
	}
	var waiting occ.Review
	err = s.open(ctx, pool, func(_ context.Context, review occ.Review) {
		sayf("review: %s has a %s to approve", review.Tenant, review.Rules[0])
		waiting = review
	})
	if err != nil {
		return err
	}
	defer s.db.Close()

	if err := drain(func() error { return s.claimTicket(ctx, "worker-1") }); err != nil {
		return err
	}
	sayf("review: ann approves 600 cents")
	if err := s.approveLess(ctx, waiting.ID); err != nil {
		return err
	}
	return drain(func() error { return s.claimMessage(ctx) })
}

// drain claims until nothing is left. A service would wait for more, with occ.WaitToClaim.
func drain(claim func() error) error {
	for {
		err := claim()
		if errors.Is(err, occ.ErrNothingToClaim) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// approveLess does what a supervisor would do on the review page.
func (s *shop) approveLess(ctx context.Context, reviewID string) error {
	ctx = occ.WithTenant(ctx, "acme") // the reviewer's, from their sign-in
	review, err := s.db.ReviewWith(ctx, reviewID, json.RawMessage(`{"Cents": 600}`))
	if err != nil {
		return err
	}
	return s.db.Approve(ctx, review.ID, review.Approval("ann"))
}
