package occ

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"io"
	"math"
	"net"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/retry"
)

const (
	// redoFor bounds the redoing of work that met a deadlock or a busy database.
	redoFor = 30 * time.Second
	// reconnects bounds the redoing of work whose connection broke.
	reconnects = 8
)

var redoPolicy = retry.Policy{Attempts: math.MaxInt, Base: 2 * time.Millisecond, Cap: 200 * time.Millisecond}

// run calls fn once, on the pool or in the caller's transaction.
func (db *DB) run(ctx context.Context, mode driver.Mode, fn func(driver.Conn) error) error {
	if db.joined {
		return db.explain(ctx, db.dialect.Join(ctx, db.tx, fn))
	}
	return db.explain(ctx, db.dialect.Run(ctx, mode, fn))
}

// persist calls try until it gives an answer that a moment's wait will not change.
func (db *DB) persist(ctx context.Context, try func() error) error {
	return db.redo(ctx, try(), try)
}

// redo is persist for a first try that has already ended in err. It never
// repeats a write that may have landed, nor anything in a caller's transaction.
func (db *DB) redo(ctx context.Context, err error, try func() error) error {
	if err == nil || db.joined {
		return err
	}
	start := time.Now()
	for failures := 1; !inDoubt(err); failures++ {
		if !passing(err) || time.Since(start) > redoFor || faultOf(err) == driver.Broken && failures >= reconnects {
			break
		}
		if ended := redoPolicy.Wait(ctx, failures); ended != nil {
			return errors.Join(ended, err)
		}
		err = try()
	}
	return err
}

// query runs one of the queries on the occ_ tables.
func query[T any](ctx context.Context, db *DB, mode driver.Mode, fn func(driver.Store) (T, error)) (result T, err error) {
	err = db.exec(ctx, mode, func(s driver.Store) error {
		result, err = fn(s)
		return err
	})
	return result, err
}

// exec is query without a result.
func (db *DB) exec(ctx context.Context, mode driver.Mode, fn func(driver.Store) error) error {
	return db.persist(ctx, func() error {
		return db.run(ctx, mode, func(c driver.Conn) error { return fn(c.Store()) })
	})
}

// A dbError is a failure of the database or its driver. Their messages can quote
// the values of columns, so it has a text of its own.
type dbError struct {
	fault driver.Fault
	text  string
	cause error
	doubt bool  // a write may have been committed
	also  error // what else it counts as
}

func (e *dbError) Error() string        { return "occ: " + e.text }
func (e *dbError) Unwrap() error        { return e.cause }
func (e *dbError) Is(target error) bool { return e.also != nil && errors.Is(e.also, target) }

// explain turns a failure of the database into a dbError, and leaves occ's own
// errors and the user's as they are.
func (db *DB) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if doubt, ok := err.(*driver.DoubtError); ok { //nolint:errorlint // only the dialect's own wrapper counts
		e := db.conceal(ctx, doubt.Err)
		e.doubt = true
		return e
	}
	if _, explained := errors.AsType[*dbError](err); explained {
		return err
	}
	if fault, _ := db.diagnose(err); fault == driver.Unrelated {
		return err
	}
	return db.conceal(ctx, err)
}

// fromQuery explains the error of a table's own query. No rows is not a failure.
func (db *DB) fromQuery(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return db.conceal(ctx, err)
}

// conceal is explain for an error that can only have come from the driver.
func (db *DB) conceal(ctx context.Context, err error) *dbError {
	if e, ok := err.(*dbError); ok { //nolint:errorlint // a wrapped one has more to hide
		return e
	}
	e := &dbError{cause: err}
	switch e.fault, e.text = db.diagnose(err); {
	case ctx.Err() != nil:
		e.fault, e.also, e.text = driver.Failed, ctx.Err(), ctx.Err().Error()
	case e.fault == driver.Unrelated:
		e.fault = driver.Failed
		e.text = "the driver failed, perhaps to convert a value: errors.Unwrap has its message, which may quote the value"
	case e.fault == driver.Rejected, e.fault == driver.Duplicate:
		e.also = ErrInvalid
	case e.fault == driver.Locked, e.fault == driver.Busy && !db.joined:
		e.also, e.text = ErrLocked, "the row is locked; try again later: "+e.text
	case db.joined && (e.fault == driver.Transient || e.fault == driver.Busy):
		e.also, e.text = ErrConflict, "your transaction lost a race; roll it back and start it again: "+e.text
	}
	return e
}

func (db *DB) diagnose(err error) (driver.Fault, string) {
	if fault, text := db.dialect.Diagnose(err); fault != driver.Unrelated {
		return fault, text
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return driver.Broken, e.Error()
	}
	for _, lost := range []error{io.EOF, io.ErrUnexpectedEOF, sqldriver.ErrBadConn, sql.ErrConnDone} {
		if errors.Is(err, lost) {
			return driver.Broken, "the connection to the database broke"
		}
	}
	if errors.Is(err, sql.ErrTxDone) {
		return driver.Failed, "the transaction has already ended"
	}
	return driver.Unrelated, ""
}

func faultOf(err error) driver.Fault {
	if e, ok := errors.AsType[*dbError](err); ok {
		return e.fault
	}
	return driver.Unrelated
}

// passing reports whether the same work may succeed a moment later.
func passing(err error) bool {
	fault := faultOf(err)
	return fault == driver.Transient || fault == driver.Busy || fault == driver.Broken
}

func inDoubt(err error) bool {
	e, ok := errors.AsType[*dbError](err)
	return ok && e.doubt
}

// detached returns a context for tidying up, which goes on after ctx has ended.
func detached(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
}
