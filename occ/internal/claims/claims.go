// Package claims lets workers share out rows, so that no two work on one at a time.
//
// A claim is a lease on a row: it holds no connection, and runs out if its holder dies. That alone
// is not safe, since a holder may only have paused. So every write that is made under a claim
// carries a fence, as a fencing token would: its commit checks that the lease is still the holder's.
//
//	claim, err := search.Take(ctx)      // list the candidates, lease one, and list again
//	err = claim.Run(ctx, s, limit, fn)  // renew the lease while fn runs, and then end it
//
// A write inside fn meets this package only through [Held]: for that fence, and to tie the lease to a
// review if the write has to wait for a person.
package claims

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Service holds what the claims of one DB share.
type Service struct {
	poller  *poll.Poller
	renewer *lease.Renewer

	// taking holds the names of the leases that a search in this process is trying for.
	taking sync.Map
	// contention holds a *contention for each table.
	contention sync.Map
}

// NewService returns a Service.
func NewService(p *poll.Poller, renewer *lease.Renewer) *Service {
	return &Service{poller: p, renewer: renewer}
}

// A Claim is a lease on a row, in the hands of its holder.
type Claim struct {
	// Token is what the holder has to show. A claim from [WithToken] has nothing else.
	Token string
	// Stored is the lease as it was taken, and Tenant is that of its holder.
	Stored driver.Lease
	Tenant string
	Ref    row.Ref
	Row    reflect.Value
	// PastReviews are the reviews, all closed, of the last claim on the row that ended in any.
	PastReviews []review.Review

	// service is nil for a claim from WithToken.
	service *Service
	lease   lease.Lease
	// outer is the claim that the holder was under when it took this one, or nil.
	outer *Claim
	// first reports that nothing was stored of the row before.
	first bool
	// lose cancels the context of the function that runs under the claim.
	lose func()
	// released reports that this function has ended the lease itself.
	released atomic.Bool
}

type claimKey struct{}

// From returns the innermost claim that a context is under, or nil.
func From(ctx context.Context) *Claim {
	c, _ := ctx.Value(claimKey{}).(*Claim)
	return c
}

// WithToken returns a context that is under the claim which a token stands for.
func WithToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, claimKey{}, &Claim{Token: token, outer: From(ctx)})
}

// Without returns a context that is under no claim.
func Without(ctx context.Context) context.Context { return context.WithValue(ctx, claimKey{}, nil) }

// Run calls a function under a claim, which it renews for at most maxHold, and then ends. If the
// claim turns out to have passed to another holder, that is the error, whatever fn has returned.
func (c *Claim) Run(ctx context.Context, s session.Session, maxHold time.Duration, fn func(context.Context) error) (err error) {
	fnCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c.lose = func() { cancel(lease.ErrLost) }
	c.outer = From(ctx)
	stopRenewing := c.service.renewer.KeepAlive(ctx, s, c.lease, maxHold, c.lose)

	endLease := c.lease.Fail // which stands if fn fails or panics
	defer func() {
		stopRenewing()
		endErr := endLease(ctx, s)
		switch {
		case !errors.Is(endErr, failure.ErrLeaseLost):
			c.service.renewer.Warn(ctx, "release a claim", endErr) // it will run out by itself
		case !c.released.Load():
			err = endErr
		}
	}()

	err = fn(context.WithValue(fnCtx, claimKey{}, c))
	switch {
	case err == nil:
		endLease = c.lease.Finish
	case c.service.wasStopped(ctx, fnCtx):
		endLease = c.lease.Stop
	}
	if cancelledByLoss(fnCtx, err) {
		return lease.ErrLost
	}
	return err
}

// wasStopped reports whether a claim's function was told to stop for a reason that says nothing of
// its row: the caller has cancelled its context, or has closed the DB.
func (sv *Service) wasStopped(callerCtx, fnCtx context.Context) bool {
	if sv.poller.Closed() {
		return true
	}
	cause := context.Cause(fnCtx)
	ranOutOfTime := errors.Is(cause, context.DeadlineExceeded) || errors.Is(cause, failure.ErrLeaseLost)
	return errors.Is(callerCtx.Err(), context.Canceled) && !ranOutOfTime
}

// cancelledByLoss reports whether err comes of a context that the loss of its lease has cancelled.
func cancelledByLoss(ctx context.Context, err error) bool {
	return errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), failure.ErrLeaseLost)
}

// withdraw ends a claim whose work has not begun.
func (c *Claim) withdraw(ctx context.Context, s session.Session) {
	c.service.renewer.Warn(ctx, "release a claim", c.lease.Withdraw(ctx, s, c.first))
}
