package offer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

var errTooManyWaiters = errors.New("occ: too many requests wait")

type caller struct{ tenant, actor string }

// waiters counts the requests that wait. No caller can take all of the places.
type waiters struct {
	most int

	mu    sync.Mutex
	total int
	by    map[caller]int
}

func (w *waiters) join(c caller) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.total == w.most || w.by[c] == max(1, w.most/10) {
		return false
	}
	w.total++
	w.by[c]++
	return true
}

func (w *waiters) leave(c caller) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.total--
	w.by[c]--
	if w.by[c] == 0 {
		delete(w.by, c)
	}
}

// Patience returns how long a caller has asked to wait.
func (d *Desk[Row, Key, DBTX]) Patience(name string, seconds float64) (time.Duration, error) {
	if !(seconds >= 0 && seconds <= d.MaxWait.Seconds()) {
		return 0, projection.Refuse("%q must be from 0 to %g seconds: ask again to wait longer", name, d.MaxWait.Seconds())
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// waiting runs wait for at most a time, and reports whether that ran out.
func (d *Desk[Row, Key, DBTX]) waiting(ctx context.Context, patience time.Duration, wait func(context.Context) error) (timedOut bool, err error) {
	if patience == 0 {
		return true, nil
	}
	c := caller{occ.TenantFrom(ctx), occ.ActorFrom(ctx).ID}
	if !d.waiters.join(c) {
		return false, errTooManyWaiters
	}
	defer d.waiters.leave(c)
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = wait(bounded)
	patienceRanOut := bounded.Err() != nil && ctx.Err() == nil
	if patienceRanOut && errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, occ.ErrUnknownOutcome) {
		return true, nil
	}
	return false, err
}

// Wait returns a row once it is past a version, or as it is when the time is up.
func (d *Desk[Row, Key, DBTX]) Wait(ctx context.Context, key Key, version int64, patience time.Duration) (State, error) {
	var row Row
	timedOut, err := d.waiting(ctx, patience, func(bounded context.Context) (err error) {
		row, err = d.Table.Wait(bounded, key, func(row Row) bool { return d.Version(&row) > version || !d.sees(ctx, &row) })
		return err
	})
	if timedOut {
		return d.Get(ctx, key)
	}
	if err != nil {
		return State{}, err
	}
	return d.Show(ctx, &row)
}

// A Review is what the author of a write may know of its review.
type Review struct {
	ID       string          `json:"review_id"`
	State    occ.ReviewState `json:"state"`
	Rules    []string        `json:"rules,omitempty"`
	Reviewer string          `json:"reviewer,omitempty"`
	Reason   string          `json:"reason,omitempty"`
}

// Review returns a review of the caller's own once it has closed, or as it is when the
// time is up.
func (d *Desk[Row, Key, DBTX]) Review(ctx context.Context, id string, patience time.Duration) (Review, error) {
	r, err := d.Table.DB().Review(ctx, id)
	// A review whose values can no longer be read comes with an error, and can still close.
	if r.ID == "" {
		return Review{}, err
	}
	if r.Actor.ID != occ.ActorFrom(ctx).ID {
		return Review{}, occ.ErrNotFound
	}
	err = nil
	if r.State == occ.ReviewOpen {
		_, err = d.waiting(ctx, patience, func(ctx context.Context) error {
			closed, err := d.Table.DB().WaitForReview(ctx, id)
			if err == nil {
				r = closed
			}
			return err
		})
	}
	return Review{r.ID, r.State, r.Rules, r.Reviewer, r.Note}, err
}
