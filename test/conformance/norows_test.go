package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestAMissingRowMatchesTheDriversOwnError(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.open(setup{})
		driversOwn := scan(w.ctx, v.pool, "SELECT id FROM accounts WHERE id = 9", new(int64))
		servicesOwn := fmt.Errorf("no such user: %w", sql.ErrNoRows)
		for _, err := range []error{
			failed(v.accounts.Get(w.ctx, 9)),
			failed(v.accounts.Update(w.ctx, 9, w.never)),
			failed(v.accounts.Delete(w.ctx, 9, w.never, occ.Lock(0))),
			failed(v.both(w.ctx, 1, 9, move)),
			failed(v.Work(w.ctx, func(context.Context, *occ.Work) error { return occ.ErrNotFound })),
		} {
			w.is(err, occ.ErrNotFound)
			w.is(err, driversOwn)
			w.is(err, sql.ErrNoRows)
			w.equal("whether it passes for another error", errors.Is(err, servicesOwn), false)
		}
	}, "pgx", "libpq", "mysql", "sqlite")
}
