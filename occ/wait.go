package occ

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// pollEvery is how often waiters look for what other processes have done.
const pollEvery = 200 * time.Millisecond

// watches is what a DB's waiters share.
type watches struct {
	notifier    poll.Notifier[notificationKey]
	rowPolls    poll.Batcher[watchedRow, bool]
	reviewPolls poll.Batcher[review.Watched, bool]
}

// A notificationKey is rung for a row, for a table with no name, and for a review with no table.
type notificationKey struct {
	table *row.Table
	name  string
}

// notifyWaiters wakes those in this process who wait on a row, or for something to claim.
func (db *DB) notifyWaiters(s session.Session, id row.ID) {
	if !s.Joined { // or it may not commit
		db.notifier.Notify(notificationKey{id.Table, id.Text})
		db.notifier.Notify(notificationKey{table: id.Table})
	}
}

// Wait returns a row once it satisfies until, and [ErrNotFound] if there is none or it goes.
// A write in this process wakes it at once, and any other within a quarter of a second. It
// sees states of the row, not every step between them, and holds no connection.
func (t *Table[Row, Key, DBTX]) Wait(ctx context.Context, key Key, until func(Row) bool) (Row, error) {
	var found reflect.Value
	ref := t.def.Ref(key)
	err := t.db.wait(ctx, ref, func() notificationKey { return notificationKey{ref.Table, ref.Text} }, func(ctx, woken context.Context, s session.Session) (done bool, err error) {
		if found, err = s.Get(ctx, ref, driver.Statement{}); err != nil {
			return true, err
		} else if !found.IsValid() {
			return true, ref.NotFound()
		}
		seen := t.def.Clone(found)
		if until(rowOf[Row](found)) {
			return true, nil
		}
		given := ref.Text
		if ref = ref.WithStoredKey(found); ref.Text != given { // its bell goes by the key as it is stored
			return false, nil
		}
		return false, await(woken, &t.db.rowPolls, poll.Request[watchedRow, bool]{
			BatchKey: pollKey(s, t.def),
			Item:     watch(s, ref, seen),
			Within:   pollEvery,
			Query:    func(ctx context.Context, rows []watchedRow) ([]bool, error) { return moved(ctx, s, rows) },
		})
	})
	if err != nil {
		found = reflect.Value{}
	}
	return rowOf[Row](found), err
}

// WaitForReview returns a review once it is closed: at once if this process closes it, and
// otherwise within a quarter of a second.
func (db *DB) WaitForReview(ctx context.Context, id string) (r Review, err error) {
	var stored *review.Review
	err = db.wait(ctx, row.Ref{}, func() notificationKey { return notificationKey{name: strings.ToLower(id)} }, func(ctx, woken context.Context, s session.Session) (bool, error) {
		if _, _, stored, err = db.findReview(ctx, id); err != nil || stored.State != review.Open {
			return true, err
		}
		key := s.BatchKey
		if s.ReadsForOthers() {
			key = anySettings
		}
		return false, await(woken, &db.reviewPolls, poll.Request[review.Watched, bool]{
			BatchKey: key,
			Item:     review.Watched{Caller: s.Caller, ID: stored.ID},
			Within:   pollEvery,
			Query:    func(ctx context.Context, all []review.Watched) ([]bool, error) { return review.Closed(ctx, s, all) },
		})
	})
	if err == nil {
		r, _ = reviewOf(stored)
	}
	return r, err
}

// wait calls look until it is done. The second context that look gets ends when the bell rings.
func (db *DB) wait(
	ctx context.Context, ref row.Ref, bell func() notificationKey, look func(ctx, woken context.Context, s session.Session) (done bool, _ error),
) (err error) {
	c := &call{db: db, op: OpWait, ref: ref}
	ctx, end := c.trace(ctx, SpanCall)
	defer func() { end(outcomeOfWait(ctx, err)) }()
	if db.joined {
		return failure.Invalid("a wait cannot be part of your own transaction, which would not see what it waits for")
	}
	s, err := db.session(ctx)
	if err == nil && ref.Table != nil {
		err = s.RequireTenant(ref.Table)
	}
	for done := false; !done && err == nil; {
		err = db.listening(ctx, bell(), func(woken context.Context) (err error) {
			done, err = look(ctx, woken, s)
			return err
		})
		if !done && err == nil {
			err = ctx.Err()
		}
	}
	return err
}

// listening calls fn with a context that ends when a bell rings.
func (db *DB) listening(ctx context.Context, b notificationKey, fn func(woken context.Context) error) error {
	woken, wake := context.WithCancel(ctx)
	defer wake()
	defer db.notifier.Listen(b, wake)()
	return fn(woken)
}

// await polls until the answer is that something has changed, or ctx ends. A poll that fails counts
// as a change, so that the waiter looks for itself, and meets any failure that lasts.
func await[Q any](ctx context.Context, topic *poll.Batcher[Q, bool], q poll.Request[Q, bool]) error {
	for {
		if changed, err := topic.Do(ctx, q); errors.Is(err, failure.ErrClosed) {
			return err
		} else if err != nil || changed {
			return nil //nolint:nilerr // the waiter looks for itself
		}
	}
}

// outcomeOfWait is that of a claim too. To come back with nothing is no failure of either.
func outcomeOfWait(ctx context.Context, err error) Outcome {
	switch {
	case err == nil:
		return OutcomeDone
	case errors.Is(err, ErrNothingToClaim), ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return OutcomeIdle
	case errors.Is(err, ErrLeaseLost):
		return OutcomeLeaseLost
	}
	return OutcomeFailed
}
