package session

import (
	"context"
	"reflect"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A Session says where statements run, and for whom.
type Session struct {
	Dialect driver.Dialect
	Traits  driver.Traits
	// Reporting may be nil, and then errors name no column.
	Reporting *Reporting

	// Joined says that statements run in Tx, the caller's own transaction.
	Joined bool
	Tx     any

	tenancy.Caller

	// inside is set in the session of a Txn. Whatever is run on that session joins the Txn.
	inside *Txn
	// held is an open transaction, which Begin returns instead of starting one.
	held *Txn
	// locked is set by WithLockedRows.
	locked map[row.ID]bool
	// savepoint is set by WithSavepoint.
	savepoint *Savepoint
}

// Pooled returns the session outside any transaction.
func (s Session) Pooled() Session {
	s.Joined, s.Tx = false, nil
	s.inside, s.held, s.locked, s.savepoint = nil, nil, nil, nil
	return s
}

// InTransactionOf returns a pooled session in the caller's transaction that another has joined, if any.
func (s Session) InTransactionOf(other Session) Session {
	s.Joined, s.Tx = other.Joined, other.Tx
	return s
}

// Holding returns a session whose next Begin, Try or Do continues an open transaction, and ends it.
func (s Session) Holding(t *Txn) Session {
	s.held = t
	return s
}

// WithLockedRows returns a session that sees some rows as they are now, which the caller's transaction
// has locked. On InnoDB only a locking read does, and any other returns the row of the snapshot.
func (s Session) WithLockedRows(rows map[row.ID]bool) Session {
	if s.Joined && s.Traits.LocksPastSnapshot {
		s.locked = rows
	}
	return s
}

// Holds reports whether the transaction that was given to Holding is still open.
func (s Session) Holds() bool { return s.held != nil && !s.held.ended }

// Inside returns a session that runs statements in the held transaction without ending it. If none
// is held, that is s itself.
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

// Owning returns the session of the tenant who owns a row, and so its history and reviews:
// see [tenancy.Caller.Owning].
func (s Session) Owning(t *row.Table, found reflect.Value) Session {
	return s.As(s.Caller.Owning(t, found))
}

// Begin starts a Txn, which the caller must close.
func (s Session) Begin(ctx context.Context, mode driver.Mode) (*Txn, error) {
	if s.Holds() {
		return s.held, nil
	}
	conn, err := s.connect(ctx, mode)
	if err != nil {
		return nil, s.Explain(ctx, err)
	}
	t := &Txn{Session: s, ctx: ctx, conn: conn}
	t.commitsWrites = mode != driver.Read && !s.Joined
	t.inside = t
	t.held = nil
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
		Mode:      mode,
		Settings:  s.OwnSettings(),
		CallerKey: s.BatchKey,
		Joined:    s.Joined,
		Tx:        s.Tx,
		PoolWait:  poolWait(ctx),
	}
}

// Try calls fn once with a Txn, and commits what it has sent and queued. Inside another Txn, it
// sends the statements and leaves the commit to that one.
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

// Do is Try, with retries after transient errors. So fn may be called several times.
func (s Session) Do(ctx context.Context, mode driver.Mode, fn func(*Txn) error) error {
	try := func() error { return s.Try(ctx, mode, fn) }
	return s.Retry(ctx, time.Time{}, try(), try)
}
