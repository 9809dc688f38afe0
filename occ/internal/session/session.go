// Package session runs work on the database: on the pool, in a caller's transaction or
// under a lock that is held. It redoes what fails in passing, tells a failed commit from
// a doubtful one, and hides other tenants' rows.
package session

import (
	"context"
	"errors"
	"math"
	"reflect"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/tenancy"
	"github.com/occkit/occkit/retry"
)

// A Session says where work runs, and for whom.
type Session struct {
	Dialect driver.Dialect
	Traits  driver.Traits
	// Reporting may be nil, and then errors name no column.
	Reporting *Reporting

	// Joined has the work run in Tx, the caller's transaction.
	Joined bool
	Tx     any

	tenancy.Caller

	inside    *Txn // that all work is part of
	held      *Txn // that the next work takes over
	savepoint *Savepoint
}

// Pooled returns the session outside any transaction.
func (s Session) Pooled() Session {
	s.Joined, s.Tx = false, nil
	s.inside, s.held, s.savepoint = nil, nil, nil
	return s
}

// Holding returns a session whose next work goes on in an open transaction, and ends it.
func (s Session) Holding(t *Txn) Session {
	s.held = t
	return s
}

// Holds reports whether the next work goes on in an open transaction.
func (s Session) Holds() bool { return s.held != nil && !s.held.ended }

// Inside returns the session whose work is part of the transaction that s holds, if it holds one.
func (s Session) Inside() Session {
	if s.Holds() {
		return s.held.Session
	}
	return s
}

// As returns the session for another caller. Inside a transaction, its settings must be the same.
func (s Session) As(c tenancy.Caller) Session {
	s.Caller = c
	return s
}

// Owning returns the session that has a row's records: see [tenancy.Caller.Owning].
func (s Session) Owning(t *row.Table, found reflect.Value) Session {
	return s.As(s.Caller.Owning(t, found))
}

// Begin starts work, which the caller must close.
func (s Session) Begin(ctx context.Context, mode driver.Mode) (*Txn, error) {
	if s.Holds() {
		return s.held, nil
	}
	conn, err := s.connect(ctx, mode)
	if err != nil {
		return nil, s.Explain(ctx, err)
	}
	t := &Txn{Session: s, ctx: ctx, conn: conn, writes: mode != driver.Read && !s.Joined}
	t.inside, t.held = t, nil
	return t, nil
}

func (s Session) connect(ctx context.Context, mode driver.Mode) (driver.Conn, error) {
	if conn := s.savepoint.take(); conn != nil {
		return conn, nil
	}
	return s.Dialect.Begin(ctx, s.access(ctx, mode))
}

func (s Session) access(ctx context.Context, mode driver.Mode) driver.Access {
	return driver.Access{
		Mode: mode, Settings: s.OwnSettings(), CallerKey: s.BatchKey, Joined: s.Joined, Tx: s.Tx, PoolWait: poolWait(ctx),
	}
}

// Try calls fn once, and commits what it has done and queued.
func (s Session) Try(ctx context.Context, mode driver.Mode, fn func(*Txn) error) error {
	if s.inside != nil {
		t := &Txn{Session: s, ctx: ctx, conn: s.inside.conn}
		if err := fn(t); err != nil {
			return err
		}
		return t.Flush()
	}
	t, err := s.Begin(ctx, mode)
	if err != nil {
		return err
	}
	defer t.Close()
	if err := fn(t); err != nil {
		return err
	}
	return t.Commit()
}

// Do is Try, until it gives an answer that a moment's wait will not change.
func (s Session) Do(ctx context.Context, mode driver.Mode, fn func(*Txn) error) error {
	try := func() error { return s.Try(ctx, mode, fn) }
	return s.Retry(ctx, time.Time{}, try(), try)
}

// ReadDurably calls look, and succeeds only if no failover can undo what that has read. The standby
// gets commits in order, so it is enough that it confirms a later one: of a key that has expired.
func (s Session) ReadDurably(ctx context.Context, look func(Session) error) error {
	if err := s.CheckStandby(ctx); err != nil {
		return err
	}
	if !s.Traits.Standby.Seen() {
		return look(s)
	}
	return s.Do(ctx, driver.Isolated, func(t *Txn) error {
		err := look(t.Session)
		key := driver.Key{IdemKey: s.Scope.Key(append([]byte{dbformat.OwnKey}, dbformat.NewID()...)), OpID: dbformat.NewOpID()}
		t.Store(func(store driver.Store) error { return store.InsertKey(ctx, key, 0) }, nil)
		return err
	})
}

// CheckStandby asks the server whether it has been given a synchronous standby, unless it is
// known to have one or can have none.
func (s Session) CheckStandby(ctx context.Context) error {
	standby := s.Traits.Standby
	if standby == nil || standby.Seen() {
		return nil
	}
	has, err := Query(ctx, s, driver.Read, func(store driver.Store) (int64, error) { return store.Standby(ctx) })
	standby.Note(has != 0)
	return err
}

// RetryFor bounds the redoing of work that fails in passing.
const RetryFor = 30 * time.Second

// Backoff spaces the tries of such work.
var Backoff = retry.Policy{Attempts: math.MaxInt, Base: 2 * time.Millisecond, Cap: 200 * time.Millisecond}

// Retry tries work again that has ended in err, at the given time or just now. It never
// repeats a write that may have landed, nor a part of a transaction.
func (s Session) Retry(ctx context.Context, since time.Time, err error, try func() error) error {
	if err == nil || s.Joined || s.inside != nil {
		return err
	}
	if since.IsZero() {
		since = time.Now()
	}
	for failures := 1; failure.IsTransient(err) && !failure.InDoubt(err) && time.Since(since) < RetryFor; failures++ {
		if ended := Backoff.Wait(ctx, failures); ended != nil {
			return errors.Join(ended, err)
		}
		err = try()
	}
	return err
}

// Query runs one of the queries on the occ_ tables.
func Query[T any](ctx context.Context, s Session, mode driver.Mode, fn func(driver.Store) (T, error)) (result T, err error) {
	err = s.Exec(ctx, mode, func(store driver.Store) (err error) {
		result, err = fn(store)
		return err
	})
	return result, err
}

// Find is Query for one row, and returns nil if there is none.
func Find[T any](ctx context.Context, s Session, fn func(driver.Store) (T, error)) (found *T, err error) {
	var result T
	err = s.Do(ctx, driver.Read, func(t *Txn) error {
		t.Store(func(store driver.Store) (err error) {
			result, err = fn(store)
			return err
		}, func(ok bool) error {
			if ok {
				found = &result
			}
			return nil
		})
		return nil
	})
	return found, err
}

// FindKey returns a row of occ_keys, or nil.
func (s Session) FindKey(ctx context.Context, name []byte) (*driver.Key, error) {
	return Find(ctx, s, func(store driver.Store) (driver.Key, error) { return store.GetKey(ctx, name) })
}

// Exec is Query without a result.
func (s Session) Exec(ctx context.Context, mode driver.Mode, fn func(driver.Store) error) error {
	return s.Do(ctx, mode, func(t *Txn) error {
		t.Store(fn, nil)
		return nil
	})
}

// Get reads a row. No row is no error.
func (s Session) Get(ctx context.Context, ref row.Ref, how driver.Statement) (found reflect.Value, err error) {
	err = s.Do(ctx, driver.Read, func(t *Txn) error {
		t.Read(ref, how, &found)
		return nil
	})
	return found, err
}

// GetAll reads rows together.
func (s Session) GetAll(ctx context.Context, refs []row.Ref) ([]reflect.Value, error) {
	found := make([]reflect.Value, len(refs))
	return found, s.Do(ctx, driver.Read, func(t *Txn) error {
		for i, ref := range refs {
			t.Read(ref, driver.Statement{}, &found[i])
		}
		return nil
	})
}

// Describe reads a table from the catalog.
func (s Session) Describe(ctx context.Context, spec driver.Spec) (table driver.Table, err error) {
	err = s.Do(ctx, driver.Read, func(t *Txn) (err error) {
		table, err = t.conn.Describe(ctx, spec)
		return s.Explain(ctx, err)
	})
	return table, err
}
