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

// A notificationKey says what a waiter waits for. It is one of three things:
//
//   - a row: its table, and its key as the name
//   - any write to a table: the table alone
//   - the closing of a review: its ID as the name, in lower case
type notificationKey struct {
	table *row.Table
	name  string
}

// notifyWaiters wakes those in this process who wait on a row, or for something to claim.
func (db *DB) notifyWaiters(s session.Session, id row.ID) {
	if s.Joined { // the caller's transaction may yet roll back
		return
	}
	db.notifier.Notify(notificationKey{table: id.Table, name: id.Text})
	db.notifier.Notify(notificationKey{table: id.Table})
}

// Wait returns a row once it satisfies until, and [ErrNotFound] if there is none or it is deleted.
// It sees states of the row, not every step between them, and holds no connection.
//
// A write through the same DB wakes it at once. It finds any other by polling, within a quarter of
// a second. That can take longer if many waiters cannot share a poll, as on a table that is wired by
// hand: a DB spends at most 80 round trips a second on all such polls together.
func (t *Table[Row, Key, DBTX]) Wait(ctx context.Context, key Key, until func(Row) bool) (Row, error) {
	ref := t.def.Ref(key)
	var found reflect.Value
	listenFor := func() notificationKey { return notificationKey{table: ref.Table, name: ref.Text} }
	look := func(ctx, woken context.Context, s session.Session) (done bool, err error) {
		found, err = s.Get(ctx, ref, driver.Statement{})
		if err != nil {
			return true, err
		}
		if !found.IsValid() {
			return true, ref.NotFound()
		}
		seen := t.def.Clone(found) // until may change what it is given
		if until(rowOf[Row](found)) {
			return true, nil
		}
		// Writers notify under the key as it is stored. If the caller has spelled it another way,
		// start again, and listen for that.
		listenedFor := ref.Text
		ref = ref.WithStoredKey(found)
		if ref.Text != listenedFor {
			return false, nil
		}
		return false, awaitChange(woken, &t.db.rowPolls, rowPoll(s, ref, seen))
	}
	if err := t.db.wait(ctx, ref, listenFor, look); err != nil {
		var none Row
		return none, err
	}
	return rowOf[Row](found), nil
}

// WaitForReview returns a review once it is closed. That is at once if the same DB closes it, and
// otherwise as soon as [Table.Wait] would see a write.
func (db *DB) WaitForReview(ctx context.Context, id string) (Review, error) {
	var stored *review.Review
	listenFor := func() notificationKey { return notificationKey{name: strings.ToLower(id)} }
	look := func(ctx, woken context.Context, s session.Session) (done bool, err error) {
		_, _, stored, err = db.findReview(ctx, id)
		if err != nil || stored.State != review.Open {
			return true, err
		}
		return false, awaitChange(woken, &db.reviewPolls, reviewPoll(s, stored.ID))
	}
	if err := db.wait(ctx, row.Ref{}, listenFor, look); err != nil {
		return Review{}, err
	}
	closed, _ := reviewOf(stored)
	return closed, nil
}

// A lookFunc reads what a waiter waits for, and reports whether the wait is over. If it is not, the
// function blocks until there is reason to look again, or woken ends.
type lookFunc func(ctx, woken context.Context, s session.Session) (done bool, _ error)

// wait calls look until it is done. It listens from before each look, so that no write between the
// read and the wait is missed. Ref is the row that is waited on, or zero.
func (db *DB) wait(ctx context.Context, ref row.Ref, listenFor func() notificationKey, look lookFunc) (err error) {
	c := &call{db: db, op: OpWait, ref: ref}
	ctx, endSpan := c.trace(ctx, SpanCall)
	defer func() { endSpan(outcomeOfWait(ctx, err)) }()
	if db.joined {
		return failure.Invalid("a wait cannot be part of your own transaction, which would not see what it waits for")
	}
	s, err := db.session(ctx)
	if err != nil {
		return err
	}
	if ref.Table != nil {
		if err := s.RequireTenant(ref.Table); err != nil {
			return err
		}
	}
	for {
		var done bool
		err := db.listening(ctx, listenFor(), func(woken context.Context) (err error) {
			done, err = look(ctx, woken, s)
			return err
		})
		if done || err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// listening calls fn with a context that also ends when a key is notified.
func (db *DB) listening(ctx context.Context, key notificationKey, fn func(woken context.Context) error) error {
	woken, wake := context.WithCancel(ctx)
	defer wake()
	stop := db.notifier.Listen(key, wake)
	defer stop()
	return fn(woken)
}

// awaitChange polls until the answer is that something has changed, or ctx ends. A poll that fails counts
// as a change, so that the waiter looks for itself, and meets any failure that lasts.
func awaitChange[Q any](ctx context.Context, polls *poll.Batcher[Q, bool], request poll.Request[Q, bool]) error {
	for {
		changed, err := polls.Do(ctx, request)
		if errors.Is(err, failure.ErrClosed) {
			return err
		}
		if err != nil || changed {
			return nil //nolint:nilerr // the waiter looks for itself
		}
	}
}

// outcomeOfWait returns the outcome for the span of a wait or a claim. To come back with nothing is
// no failure of either.
func outcomeOfWait(ctx context.Context, err error) Outcome {
	contextEnded := ctx.Err() != nil && errors.Is(err, ctx.Err())
	switch {
	case err == nil:
		return OutcomeDone
	case contextEnded, errors.Is(err, ErrNothingToClaim):
		return OutcomeIdle
	case errors.Is(err, ErrLeaseLost):
		return OutcomeLeaseLost
	}
	return OutcomeFailed
}
