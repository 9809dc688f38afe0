//go:build unix

package torture

import (
	"context"
	"errors"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/torture/history"
)

// leaseLife is short, so that a pause outlasts it and a killed holder is soon replaced.
const leaseLife = 100 * time.Millisecond

// underLease has a write made by a holder that goes on whatever it is told.
func (c *call) underLease(write func(context.Context) error) func(context.Context) error {
	hold := func(ctx context.Context, j job) error {
		c.reply.Granted = jobRow(j)
		time.Sleep(c.Stall)
		return write(context.WithoutCancel(ctx))
	}
	candidates := func(context.Context, any, int) ([]int64, error) { return []int64{place{c.Bank, c.Slot}.id()}, nil }
	options := []occ.Option{occ.LeaseFor(leaseLife), occ.WaitToClaim()}
	return func(ctx context.Context) error {
		if c.Kind == history.Claim {
			if c.Stall > 0 {
				options = append(options, occ.HoldFor(time.Millisecond))
			}
			return c.claimToWrite(ctx, candidates, hold, options)
		}
		j, lease, err := c.jobs.Acquire(ctx, candidates, options...)
		if err != nil {
			return err
		}
		err = hold(occ.WithLease(ctx, lease.Token), j)
		_ = c.db.Release(ctx, lease.Token, err == nil) // or it runs out
		return err
	}
}

// claimToWrite makes a write under a claim, and returns what came of the write. Claim also reports
// a lease that passed on after the write was answered, which takes nothing from that answer.
func (c *call) claimToWrite(
	ctx context.Context, candidates func(context.Context, any, int) ([]int64, error),
	write func(context.Context, job) error, options []occ.Option,
) error {
	answered := false
	err := c.jobs.Claim(ctx, candidates, func(ctx context.Context, j job) error {
		err := write(ctx, j)
		answered = err == nil
		return err
	}, options...)
	if answered && errors.Is(err, occ.ErrLeaseLost) {
		return nil
	}
	return err
}
