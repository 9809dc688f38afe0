package store

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/occtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// newTestPool returns a pool on an empty schema, which lasts as long as the test.
func newTestPool(t *testing.T, url string) *pgxpool.Pool {
	t.Helper()
	schema := "test_" + strings.ToLower(rand.Text())
	config, err := pgxpool.ParseConfig(url)
	must(t, err)
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(pool.Close)

	_, err = pool.Exec(t.Context(), "CREATE SCHEMA "+schema)
	must(t, err)
	t.Cleanup(func() {
		_, err := pool.Exec(context.Background(), "DROP SCHEMA "+schema+" CASCADE")
		must(t, err)
	})
	return pool
}

// newTestStore returns a store on empty tables.
func newTestStore(t *testing.T, config occ.Config) *SQLStore {
	t.Helper()
	pool := newTestPool(t, dbtest.Postgres.NewURL(t))
	migrations, err := filepath.Glob("../migrations/*.up.sql")
	must(t, err)
	for _, path := range migrations {
		script, err := os.ReadFile(path)
		must(t, err)
		_, err = pool.Exec(t.Context(), string(script))
		must(t, err)
	}

	s, err := NewStore(t.Context(), pool, config)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func openAccount(t *testing.T, s *SQLStore, owner string, cents int64) int64 {
	t.Helper()
	account, err := s.OpenAccount(t.Context(), owner, func(Account) error { return nil })
	must(t, err)
	_, err = s.Deposit(t.Context(), DepositParams{ID: account.ID, Cents: cents})
	must(t, err)
	return account.ID
}

func wantBalance(t *testing.T, s *SQLStore, id, cents int64) {
	t.Helper()
	account, err := s.GetAccount(t.Context(), id)
	must(t, err)
	if account.Balance != cents {
		t.Errorf("account %d has %d, want %d", id, account.Balance, cents)
	}
}

func TestAnAccountIsNotClosedOnMoneyThatHasJustArrived(t *testing.T) {
	rival := occtest.NewRival(t)
	s := newTestStore(t, occ.Config{Trace: rival.Trace})
	id := openAccount(t, s, "ann", 0)

	rival.Write(func(ctx context.Context) error {
		_, err := s.Deposit(ctx, DepositParams{ID: id, Cents: 500})
		return err
	})

	wantError(t, s.CloseAccount(t.Context(), id), ErrNotEmpty)
	wantBalance(t, s, id, 500)
}

func TestThePortedStoreKeepsItsPromises(t *testing.T) {
	s, ctx := newTestStore(t, occ.Config{}), t.Context()
	ann, bob := openAccount(t, s, "ann", 100), openAccount(t, s, "bob", 100)

	t.Run("a transfer returns what was stored", func(t *testing.T) {
		got, err := s.Transfer(ctx, CreateTransferParams{FromID: ann, ToID: bob, Cents: 30})
		must(t, err)
		stored, err := s.GetAccount(ctx, ann)
		must(t, err)
		if got.From != stored || got.From.Balance != 70 || got.To.Balance != 130 || got.Transfer.ID == 0 {
			t.Errorf("got %+v, with %+v stored", got, stored)
		}
		_, err = s.Transfer(ctx, CreateTransferParams{FromID: ann, ToID: bob, Cents: 71})
		wantError(t, err, ErrNoFunds)
	})

	t.Run("transfers and deposits all succeed side by side", func(t *testing.T) {
		var wg sync.WaitGroup
		for range 10 {
			for from, to := range map[int64]int64{ann: bob, bob: ann} {
				wg.Go(func() {
					_, transferErr := s.Transfer(ctx, CreateTransferParams{FromID: from, ToID: to, Cents: 5})
					_, depositErr := s.Deposit(ctx, DepositParams{ID: to, Cents: 1})
					if err := errors.Join(transferErr, depositErr); err != nil {
						t.Error(err)
					}
				})
			}
		}
		wg.Wait()
		wantBalance(t, s, ann, 80)
		wantBalance(t, s, bob, 140)
	})

	t.Run("a missing or deleted account is the driver's missing row", func(t *testing.T) {
		closed := openAccount(t, s, "cy", 0)
		must(t, s.CloseAccount(ctx, closed))
		for _, id := range []int64{closed, 999} {
			_, err := s.Transfer(ctx, CreateTransferParams{FromID: ann, ToID: id, Cents: 1})
			wantError(t, err, pgx.ErrNoRows)
			wantError(t, s.CloseAccount(ctx, id), pgx.ErrNoRows)
		}
		_, err := s.accounts.Delete(ctx, closed, nil)
		wantError(t, err, occ.ErrViolation)
	})

	t.Run("a duplicate is still the driver's error", func(t *testing.T) {
		_, err := s.OpenAccount(ctx, "ann", nil)
		pgErr, ok := errors.AsType[*pgconn.PgError](err)
		if !ok || pgErr.Code != "23505" {
			t.Errorf("got %v", err)
		}
	})

	t.Run("the account is rolled back with its transaction", func(t *testing.T) {
		errQueue := errors.New("the queue is full")
		account, err := s.OpenAccount(ctx, "di", func(Account) error { return errQueue })
		wantError(t, err, errQueue)
		_, err = s.GetAccount(ctx, account.ID)
		wantError(t, err, pgx.ErrNoRows)
	})

	t.Run("an ORM that saves a whole row cannot set its version back", func(t *testing.T) {
		before, err := s.GetAccount(ctx, ann)
		must(t, err)
		_, err = s.pool.Exec(ctx, "UPDATE accounts SET balance = 0, version = 1 WHERE id = $1", ann)
		must(t, err)
		_, err = s.accounts.Update(ctx, ann, func(context.Context, *Account) error { return nil }, occ.IfVersion(before.Version))
		wantError(t, err, occ.ErrConflict)
	})
}
