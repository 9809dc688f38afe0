package session

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// Explain turns a failure of the database into a failure.DBError, and leaves occ's own
// errors and the user's as they are.
func (s Session) Explain(ctx context.Context, err error) error {
	if _, explained := errors.AsType[*failure.DBError](err); explained || err == nil {
		return err
	}
	if fault, _ := s.diagnose(err); fault == driver.Unrelated {
		return err
	}
	return s.conceal(ctx, err)
}

const unconverted = "errors.Unwrap has the driver's message, which may quote the value"

// conceal is Explain for an error that can only have come from the driver.
func (s Session) conceal(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	e := &failure.DBError{Cause: err}
	if doubt, ok := errors.AsType[*driver.DoubtError](err); ok {
		e.Cause, e.Doubt = doubt.Err, true
	}
	e.Fault, e.Text = s.diagnose(err)
	// Whatever a proxy may answer, a commit is in doubt unless it is known to have failed.
	e.Doubt = e.Doubt && (e.Fault < driver.Refused || e.Fault == driver.Broken)
	switch {
	case ctx.Err() != nil:
		e.Fault, e.Kind, e.Text = driver.Failed, ctx.Err(), ctx.Err().Error()
	case e.Fault == driver.Unrelated:
		e.Fault, e.Text = driver.Failed, "the driver failed, perhaps to convert a value: "+unconverted
	case e.Fault == driver.Rejected:
		e.Kind = failure.ErrInvalid
	case e.Fault == driver.Duplicate:
		e.Kind = failure.ErrDuplicate
	case e.Fault == driver.Locked, e.Fault == driver.Busy && !s.Joined:
		e.Kind, e.Text = failure.ErrLocked, "the row is locked; try again later: "+e.Text
	case s.Joined && (e.Fault == driver.Transient || e.Fault == driver.Busy):
		e.Kind, e.Text = failure.ErrConflict, "your transaction lost a race; roll it back and start it again: "+e.Text
	}
	return e
}

func (s Session) diagnose(err error) (driver.Fault, string) {
	if fault, text := s.Dialect.Diagnose(err); fault != driver.Unrelated {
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

// scanned matches how database/sql and pgx begin to say that a column did not fit its field.
var scanned = regexp.MustCompile(`(?:sql: Scan error on column index |can't scan into dest\[)(\d+)`)

// locate names the table, and the column if it can, in the error of a value that the
// driver could not convert.
func locate(err error, t *row.Table) error {
	e, ok := errors.AsType[*failure.DBError](err)
	if !ok || t == nil || e.Fault != driver.Failed || e.Kind != nil {
		return err
	}
	e.Text = "table " + t.Name + ": " + e.Text
	if m := scanned.FindStringSubmatch(e.Cause.Error()); m != nil {
		if i, _ := strconv.Atoi(m[1]); i < len(t.Columns) {
			e.Text = fmt.Sprintf("a value in column %q of %s does not fit the Go type %s: change the value, or give the column an override in sqlc's config; %s",
				t.Columns[i].Name, t.Name, t.Spec.Types[i], unconverted)
		}
	}
	return err
}
