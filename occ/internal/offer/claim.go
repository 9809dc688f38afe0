package offer

import (
	"context"
	"errors"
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
	// Seconds is how long it lasts, for a caller whose clock differs or that has none.
	Seconds float64 `json:"lease_seconds"`
}

// A ClaimedRow is a row with its lease.
type ClaimedRow struct {
	Lease
	// Unfinished counts the earlier claims of the row that did not finish.
	Unfinished int `json:"unfinished"`
	// LastReview is set if one of those ended in a review, and says how the last such was closed.
	LastReview *Review `json:"last_review,omitempty"`
	ShownRow
}

// Claim leases the first row of the service's query that is free and that the caller may see. If
// there is none, it waits for one until the timeout. With an idempotency key, which may be empty,
// a repeat gets the same row and lease.
func (t *Table[Row, Key, DBTX]) Claim(
	ctx context.Context, op *Operation[Row, Key, DBTX], sent projection.Members, idempotencyKey string, timeout time.Duration,
) (ClaimedRow, error) {
	params, err := op.decode(ctx, sent)
	if err != nil {
		return ClaimedRow{}, err
	}
	options := []occ.Option{occ.LeaseFor(t.LeaseFor)}
	if idempotencyKey != "" {
		options = append(options, occ.Idempotent(idempotencyKey, sent))
	}
	candidates := func(ctx context.Context, _ DBTX, limit int) ([]Key, error) {
		return t.visibleCandidates(ctx, op, params, limit)
	}
	row, held, err := t.acquire(ctx, candidates, timeout, options)
	if err != nil {
		return ClaimedRow{}, err
	}

	shown, err := t.Show(ctx, &row)
	if err != nil {
		_ = t.source.DB().Release(ctx, held.Token, false) // if this fails, the lease runs out
		if errors.Is(err, occ.ErrNotFound) {              // the row has been hidden since the query
			return ClaimedRow{}, occ.ErrLeaseLost
		}
		return ClaimedRow{}, err
	}
	return ClaimedRow{
		Lease:      t.showLease(held),
		Unfinished: held.Unfinished,
		LastReview: showClosedReview(held.Review),
		ShownRow:   shown,
	}, nil
}

// acquire first tries without waiting, so that a row which is free does not count against the
// limit of waiters, and its claim is not cut short by the timeout.
func (t *Table[Row, Key, DBTX]) acquire(
	ctx context.Context, candidates func(context.Context, DBTX, int) ([]Key, error), timeout time.Duration, options []occ.Option,
) (Row, occ.Lease, error) {
	// The candidates are listed with no connection held, since the service's Visible may need one.
	ctx = lease.WithOwnReads(ctx, true)

	row, held, err := t.source.Acquire(ctx, candidates, options...)
	if !errors.Is(err, occ.ErrNothingToClaim) {
		return row, held, err
	}
	timedOut, err := t.Waits.run(ctx, timeout, func(ctx context.Context) (err error) {
		row, held, err = t.source.Acquire(ctx, candidates, append(options, occ.WaitToClaim())...)
		return err
	})
	if timedOut {
		return row, held, occ.ErrNothingToClaim
	}
	return row, held, err
}

// visibleCandidates returns the keys of the query's first rows that the caller may see, up to want
// of them. A claim's query cannot be paged, so it is run with a larger limit until it gives enough.
func (t *Table[Row, Key, DBTX]) visibleCandidates(ctx context.Context, op *Operation[Row, Key, DBTX], params reflect.Value, want int) ([]Key, error) {
	const growth = 4
	for limit := want; ; limit *= growth {
		result, err := t.runQuery(ctx, op, params, nil, limit)
		if err != nil {
			return nil, err
		}
		keys := t.firstVisibleKeys(ctx, result.ofTenant, want)
		reachedEnd := len(result.all) < limit
		if len(keys) == want || reachedEnd {
			return keys, nil
		}
		if len(result.all)-len(keys) >= maxScan {
			return nil, t.tooManyHidden(op)
		}
	}
}

func (t *Table[Row, Key, DBTX]) firstVisibleKeys(ctx context.Context, rows []Row, want int) []Key {
	var keys []Key
	for i := range rows {
		if len(keys) == want {
			break
		}
		if t.isVisible(ctx, &rows[i]) {
			keys = append(keys, t.View.KeyOf(&rows[i]))
		}
	}
	return keys
}

func (t *Table[Row, Key, DBTX]) showLease(held occ.Lease) Lease {
	return Lease{Token: held.Token, Expires: held.Expires, Seconds: t.LeaseFor.Seconds()}
}

var errBadToken = projection.Refuse("a lease must be the token that a claim returned, unchanged, which has %d characters", len(lease.Token{}.String()))

// WithLease returns a context whose writes commit only while a lease is held. The token is their
// fencing token.
func WithLease(ctx context.Context, token string) (context.Context, error) {
	if _, err := lease.ParseToken(token); err != nil {
		return ctx, errBadToken
	}
	return occ.WithLease(ctx, token), nil
}

// Renew extends a lease.
func (t *Table[Row, Key, DBTX]) Renew(ctx context.Context, token string) (Lease, error) {
	held, err := t.source.DB().Renew(ctx, token)
	if err != nil {
		return Lease{}, explainBadToken(err)
	}
	return t.showLease(held), nil
}

// Release ends a lease.
func (t *Table[Row, Key, DBTX]) Release(ctx context.Context, token string, finished bool) error {
	err := t.source.DB().Release(ctx, token, finished)
	return explainBadToken(err)
}

// explainBadToken is for a call whose only input is a token, which is then what is invalid.
func explainBadToken(err error) error {
	if errors.Is(err, occ.ErrInvalid) {
		return errBadToken
	}
	return err
}
