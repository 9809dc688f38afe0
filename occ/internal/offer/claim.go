package offer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/projection"
)

// A Lease is a caller's hold on a row.
type Lease struct {
	Token   string    `json:"lease"`
	Expires time.Time `json:"expires"`
	// Seconds is for a caller whose clock differs, or that has none.
	Seconds float64 `json:"lease_seconds"`
}

// Claimed is a row with its lease.
type Claimed struct {
	Lease
	Unfinished int `json:"unfinished"`
	State
}

// Claim leases the first row of the service's query that is free, and that the caller
// sees. The key, if it is not empty, makes that safe to send again.
func (d *Desk[Row, Key, DBTX]) Claim(
	ctx context.Context, op *Operation[Row, Key, DBTX], given projection.Members, key string, patience time.Duration,
) (Claimed, error) {
	params, err := op.decode(ctx, given)
	if err != nil {
		return Claimed{}, err
	}
	options := []occ.Option{occ.LeaseFor(d.LeaseFor)}
	if key != "" {
		options = append(options, occ.Idempotent(key, given))
	}
	// Visible may use the pool, so it must not be called on the connection that a claim would lend.
	candidates := func(ctx context.Context, _ DBTX, limit int) ([]Key, error) {
		return d.candidates(ctx, op, params, limit)
	}
	acquire := func(ctx context.Context, options ...occ.Option) (Row, occ.Lease, error) {
		return d.Table.Acquire(lease.WithOwnReads(ctx, true), candidates, options...)
	}
	// A claim that can be had at once takes no waiter's place, and has no deadline of ours.
	row, held, err := acquire(ctx, options...)
	if errors.Is(err, occ.ErrNothingToClaim) {
		var timedOut bool
		timedOut, err = d.waiting(ctx, patience, func(ctx context.Context) (err error) {
			row, held, err = acquire(ctx, append(options, occ.WaitToClaim())...)
			return err
		})
		if timedOut {
			err = occ.ErrNothingToClaim
		}
	}
	if err != nil {
		return Claimed{}, err
	}
	state, err := d.Show(ctx, &row)
	if err != nil {
		// If the release fails, the lease runs out.
		_ = d.Table.DB().Release(ctx, held.Token, false)
	}
	if errors.Is(err, occ.ErrNotFound) { // it has left the caller's sight since the query
		err = occ.ErrLeaseLost
	}
	return Claimed{d.lease(held), held.Unfinished, state}, err
}

// candidates asks the query for more and more rows, until enough are in the caller's sight.
func (d *Desk[Row, Key, DBTX]) candidates(ctx context.Context, op *Operation[Row, Key, DBTX], params reflect.Value, want int) ([]Key, error) {
	for limit := want; ; limit *= 4 {
		if err := op.setPage(params, nil, limit); err != nil {
			return nil, fmt.Errorf("table %s: %q: %w", d.Name, op.Name, err)
		}
		var listed int // with other tenants' rows, which Find leaves out
		rows, err := d.Table.Find(ctx, func(ctx context.Context, tx DBTX) ([]Row, error) {
			all, err := op.query(ctx, tx, params.Interface())
			listed = len(all)
			return all, err
		})
		if err != nil {
			return nil, err
		}
		var keys []Key
		for i := 0; i < len(rows) && len(keys) < want; i++ {
			if d.sees(ctx, &rows[i]) {
				keys = append(keys, d.TypedKeyOf(&rows[i]))
			}
		}
		if len(keys) == want || listed < limit {
			return keys, nil
		}
		if listed-len(keys) >= maxScan {
			return nil, d.tooManyHidden(op)
		}
	}
}

func (d *Desk[Row, Key, DBTX]) lease(l occ.Lease) Lease {
	return Lease{l.Token, l.Expires, d.LeaseFor.Seconds()}
}

var errToken = projection.Refuse("a lease must be the token that a claim returned, unchanged, which has %d characters", len(lease.Token{}.String()))

// WithLease returns a context whose writes commit only while a lease is held.
func WithLease(ctx context.Context, token string) (context.Context, error) {
	if _, err := lease.ParseToken(token); err != nil {
		return ctx, errToken
	}
	return occ.WithLease(ctx, token), nil
}

// Renew extends a lease.
func (d *Desk[Row, Key, DBTX]) Renew(ctx context.Context, token string) (Lease, error) {
	l, err := d.Table.DB().Renew(ctx, token)
	return d.lease(l), badToken(err)
}

// Release ends a lease.
func (d *Desk[Row, Key, DBTX]) Release(ctx context.Context, token string, finished bool) error {
	return badToken(d.Table.DB().Release(ctx, token, finished))
}

func badToken(err error) error {
	if errors.Is(err, occ.ErrInvalid) {
		return errToken
	}
	return err
}
