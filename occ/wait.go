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
	rowPolls    poll.Batcher[*watchedRow, bool]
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
	var satisfied reflect.Value
	listenFor := func() notificationKey { return notificationKey{table: ref.Table, name: ref.Text} }
	look := func(ctx, woken context.Context, s *session.Session) (pause, error) {
		found, err := s.Get(ctx, ref, driver.Statement{})
		if err != nil {
			return nil, err
		}
		if !found.IsValid() {
			return nil, ref.NotFound()
		}
		seen := t.def.Clone(found) // until may change what it is given
		if until(rowOf[Row](found)) {
			satisfied = found
			return nil, nil
		}
		// Writers notify under the key as it is stored. If the caller has spelled it another way,
		// start again, and listen for that.
		listenedFor := ref.Text
		ref = ref.WithStoredKey(found)
		if ref.Text != listenedFor {
			return noPause, nil
		}
		return untilChanged(woken, &t.db.rowPolls, rowPoll(s, ref, seen)), nil
	}
	err := t.db.wait(ctx, t.def, listenFor, look)
	return rowOf[Row](satisfied), err
}

// WaitForReview returns a review once it is closed. That is at once if the same DB closes it, and
// otherwise as soon as [Table.Wait] would see a write.
func (db *DB) WaitForReview(ctx context.Context, id string) (Review, error) {
	var stored *review.Review
	listenFor := func() notificationKey { return notificationKey{name: strings.ToLower(id)} }
	look := func(ctx, woken context.Context, s *session.Session) (pause, error) {
		_, _, found, err := db.findReview(ctx, id)
		if err != nil {
			return nil, err
		}
		if found.State != review.Open {
			stored = found
			return nil, nil
		}
		return untilChanged(woken, &db.reviewPolls, reviewPoll(s, found.ID)), nil
	}
	if err := db.wait(ctx, nil, listenFor, look); err != nil {
		return Review{}, err
	}
	closed, _ := reviewOf(stored)
	return closed, nil
}

// A lookFunc reads what a waiter waits for. Unless the wait is over, it returns the pause before the
// next look, which also ends with woken.
//
// It does not block by itself, since a waiter's stack is most of its memory. The runtime shrinks that
// only if little of it is in use.
type lookFunc func(ctx, woken context.Context, s *session.Session) (pause, error)

// A pause blocks until there is reason to look again.
type pause func() error

func noPause() error { return nil }

// wait calls look until the wait is over. It listens from before each look, so that no write between the
// read and the pause is missed. Table is that of the row which is waited on, or nil.
func (db *DB) wait(ctx context.Context, table *row.Table, listenFor func() notificationKey, look lookFunc) (err error) {
	ctx, endSpan := db.traceWait(ctx, table)
	defer func() { endSpan(outcomeOfWait(ctx, err)) }()
	s, err := db.waitersSession(ctx, table)
	if err != nil {
		return err
	}
	for {
		over := false
		err := db.listening(ctx, listenFor(), func(woken context.Context) error {
			pause, err := look(ctx, woken, s)
			if pause == nil {
				over = true
				return err
			}
			return pause()
		})
		if over || err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// traceWait starts the span of a wait.
func (db *DB) traceWait(ctx context.Context, table *row.Table) (context.Context, func(Outcome)) {
	c := &call{db: db, op: OpWait}
	c.ref.Table = table
	return c.trace(ctx, SpanCall)
}

// waitersSession returns the session of a wait, if the caller may wait.
func (db *DB) waitersSession(ctx context.Context, table *row.Table) (*session.Session, error) {
	if db.joined {
		return nil, failure.Invalid("a wait cannot be part of your own transaction, which would not see what it waits for")
	}
	s, err := db.session(ctx)
	if err == nil && table != nil {
		err = s.RequireTenant(table)
	}
	return &s, err
}

// listening calls fn with a context that also ends when a key is notified.
func (db *DB) listening(ctx context.Context, key notificationKey, fn func(woken context.Context) error) error {
	woken, wake := context.WithCancel(ctx)
	defer wake()
	stop := db.notifier.Listen(key, wake)
	defer stop()
	return fn(woken)
}

// untilChanged returns the pause that lasts until a poll finds that something has changed, or ctx ends.
// A poll that fails counts as a change, so that the waiter looks for itself, and meets any failure that lasts.
func untilChanged[Q any](ctx context.Context, polls *poll.Batcher[Q, bool], request poll.Request[Q, bool]) pause {
	request.Until = func(changed bool) bool { return changed }
	pending := polls.Submit(ctx, request)
	return func() error {
		if _, err := pending.Wait(); errors.Is(err, failure.ErrClosed) {
			return err
		}
		return nil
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
