package session_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

func record(ctx context.Context, s session.Session) error {
	return s.Exec(ctx, driver.Write, func(store driver.Store) error { return store.InsertEntry(ctx, driver.Entry{}) })
}

func TestWorkIsRedoneOnlyIfItIsKnownToHaveFailedAndIsTheSessionsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		fault          fake.Fault
		joined, doubt  bool
		tries, entries int
		want           error
	}{
		"a deadlock":                 {fault: fake.Deadlock, tries: 2, entries: 1},
		"a lost reply":               {fault: fake.Unanswered, tries: 1, entries: 1, doubt: true, want: fake.Error(driver.Broken)},
		"a lost message":             {fault: fake.Dropped, tries: 1, doubt: true, want: fake.Error(driver.Broken)},
		"a deadlock of the caller's": {fault: fake.Deadlock, joined: true, tries: 1, want: failure.ErrConflict},
	} {
		synctest.Test(t, func(t *testing.T) {
			db, s := fake.New()
			db.Fail(c.fault)
			s.Joined = c.joined
			err := record(t.Context(), s)
			fake.Is(t, err, c.want)
			fake.Equal(t, name, []any{int(db.Begun.Load()), len(db.Data().Entries), failure.InDoubt(err)}, []any{c.tries, c.entries, c.doubt})
		})
	}
}

func TestRedoingEndsAtItsBoundOrWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, s := fake.New()
		db.Down.Store(true)
		began := time.Now()
		fake.Equal(t, "the fault", failure.FaultOf(record(t.Context(), s)), driver.Broken)
		fake.Equal(t, "the time", time.Since(began).Round(time.Second), session.RetryFor)

		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		fake.Is(t, record(brief, s), context.DeadlineExceeded)
		fake.Equal(t, "the time", time.Since(began).Round(time.Second), session.RetryFor+time.Second)
	})
}

func TestAFailureHasItsKindAndNotTheDriversWords(t *testing.T) {
	_, s := fake.New()
	for cause, kind := range map[error]error{
		fake.Error(driver.Rejected): failure.ErrInvalid, fake.Error(driver.Duplicate): failure.ErrDuplicate,
		fake.Error(driver.Locked): failure.ErrLocked, errors.New("cannot convert secret"): nil,
	} {
		err := s.Exec(t.Context(), driver.Read, func(driver.Store) error { return cause })
		if fake.Is(t, err, cause); kind != nil && !errors.Is(err, kind) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %v", err, kind)
		}
	}
}

func TestTheUsersErrorEndsTheWorkUnreadAndRollsItBack(t *testing.T) {
	db, s := fake.New()
	own := errors.New("sold out")
	err := s.Do(t.Context(), driver.Isolated, func(txn *session.Txn) error {
		fake.Is(t, record(t.Context(), txn.Session), nil)
		txn.Then(func() error { return nil })
		return txn.RunUserCode(nil, func(tx any) error {
			fake.Equal(t, "entries inside the work", len(tx.(*fake.Data).Entries), 1)
			return own
		})
	})
	fake.Equal(t, "the error, tries and entries", []any{failure.UnwrapUserError(err), int(db.Begun.Load()), len(db.Data().Entries)}, []any{own, 1, 0})
}

func TestQueuedCallsRunInOrderUpToTheFirstFailure(t *testing.T) {
	_, s := fake.New()
	var heard []bool
	err := s.Do(t.Context(), driver.Atomic, func(txn *session.Txn) error {
		get := func(store driver.Store) error { _, err := store.GetKey(t.Context(), nil); return err }
		insert := func(store driver.Store) error { return store.InsertKey(t.Context(), driver.Key{}, 0) }
		for _, query := range []func(driver.Store) error{get, insert, get, insert, get} {
			txn.Store(query, func(found bool) error { heard = append(heard, found); return nil })
		}
		return nil
	})
	fake.Is(t, err, failure.ErrDuplicate)
	fake.Equal(t, "what was found", heard, []bool{false, true, true})
}

func TestASessionReadsOnlyItsOwnTenantsRows(t *testing.T) {
	_, nobody := fake.New()
	table, tenant, operator := fake.Table(), nobody, nobody
	table.Tenant, tenant.Scope, operator.Operator = fake.Owner, tenancy.OfTenant("b"), true
	for want, s := range map[[3]bool]session.Session{{}: nobody, {false, true}: tenant, {true, true}: operator} {
		for i, sees := range want {
			found, err := s.Get(t.Context(), table.Ref(int64(i+1)), driver.Statement{})
			fake.Equal(t, "the row and the error", []any{found.IsValid(), err}, []any{sees, nil})
		}
	}
	fake.Is(t, nobody.RequireTenant(table), failure.ErrInvalid)
}

func TestTidyingUpGoesOnForASecondAfterItsCaller(t *testing.T) {
	for leaves, want := range map[time.Duration]time.Duration{0: time.Second, time.Minute: 10 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			caller, leave := context.WithTimeout(t.Context(), leaves)
			defer leave()
			ctx, cancel := session.Detached(caller, 10*time.Second)
			defer cancel()
			began := time.Now()
			<-ctx.Done()
			fake.Equal(t, "the time", time.Since(began), want)
		})
	}
}

func TestTidyOutlastsItsCallerWithoutHoldingThatUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began, finished := time.Now(), make(chan error)
		err := session.Cleanup(ctx, func(ctx context.Context) error {
			time.Sleep(10 * time.Second)
			finished <- ctx.Err()
			return nil
		})
		fake.Is(t, err, context.DeadlineExceeded)
		fake.Equal(t, "the caller's wait", time.Since(began), 1250*time.Millisecond)
		fake.Is(t, <-finished, nil)
	})
}

func TestAWriteIsSentAgainWhileItsReplyIsLostAndUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, s := fake.New()
		db.Fail(fake.Dropped, fake.Unanswered)
		resent, err := session.Resend(t.Context(), func() error {
			return s.Exec(t.Context(), driver.Write, func(store driver.Store) error { return store.InsertKey(t.Context(), driver.Key{}, 0) })
		})
		fake.Is(t, err, failure.ErrDuplicate)
		fake.Equal(t, "it was sent again, and the sends", []any{resent, db.Begun.Load()}, []any{true, int64(3)})

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = session.Resend(ctx, func() error { return &failure.DBError{Fault: driver.Broken, Doubt: true} })
		fake.Is(t, err, context.DeadlineExceeded)
		fake.Equal(t, "it is still in doubt", failure.InDoubt(err), true)
	})
}
