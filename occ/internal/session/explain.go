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
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// Reporting is what a session needs to describe the failures of the database.
type Reporting struct {
	ShowDriverMessages bool
	Tables             driver.Tables
}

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

// seeDriversMessage ends an error whose cause occ cannot put in its own words.
const seeDriversMessage = "errors.Unwrap has the driver's message, which may quote the value"

// conceal is Explain for an error that can only have come from the driver. It hides the driver's
// message, which may quote a column's value, behind a text that does not.
func (s Session) conceal(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	e := &failure.DBError{Cause: err, ShowCause: s.Reporting != nil && s.Reporting.ShowDriverMessages}
	e.Fault, e.Text = s.diagnose(err)
	if doubt, ok := errors.AsType[*driver.DoubtError](err); ok {
		e.Cause = doubt.Err
		// Whatever a proxy may answer, a commit is in doubt unless it is known to have failed.
		e.Doubt = !provesRollback(e.Fault)
	}
	switch {
	case ctx.Err() != nil:
		e.Fault, e.Kind, e.Text = driver.Failed, ctx.Err(), ctx.Err().Error()
	case e.Fault == driver.Unrelated:
		e.Fault, e.Text = driver.Failed, "the driver failed, perhaps to convert a value: "+seeDriversMessage
	case e.Fault == driver.Rejected:
		e.Kind = failure.ErrInvalid
	case e.Fault == driver.Duplicate:
		e.Kind = failure.ErrDuplicate
	case e.Fault == driver.Forbidden:
		e.Kind = failure.ErrForbidden
	case e.Fault == driver.Locked, e.Fault == driver.Busy && !s.Joined:
		e.Kind, e.Text = failure.ErrLocked, "the row is locked; try again later: "+e.Text
	case s.Joined && (e.Fault == driver.Transient || e.Fault == driver.Busy):
		e.Kind, e.Text = failure.ErrConflict, "your transaction lost a race; roll it back and start it again: "+e.Text
	}
	return e
}

// provesRollback reports whether a commit that failed with a fault is known not to have happened.
func provesRollback(fault driver.Fault) bool {
	return fault >= driver.Refused && fault <= driver.Locked
}

// diagnose is Dialect.Diagnose, which also knows the errors that all drivers have in common.
func (s Session) diagnose(err error) (driver.Fault, string) {
	if unfit, ok := errors.AsType[*driver.UnfitError](err); ok {
		return driver.Rejected, unfit.Reason
	}
	if fault, text := s.Dialect.Diagnose(err); fault != driver.Unrelated {
		return fault, text
	}
	if unconvertedArgument(err) {
		return driver.Rejected, "the driver cannot convert a value for its column: it is out of range, malformed or of another type"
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

// unconvertedArgument reports whether database/sql has failed on an argument, and so has sent nothing.
func unconvertedArgument(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if strings.HasPrefix(err.Error(), "sql: converting argument ") {
			return true
		}
	}
	return false
}

// Explain is [Session.Explain] for a failure that has just happened in this transaction,
// and so can name the column or the constraint.
func (t *Txn) Explain(ctx context.Context, err error) error {
	if _, explained := errors.AsType[*failure.DBError](err); explained || err == nil {
		return err
	}
	return t.blame(ctx, t.Session.Explain(ctx, err))
}

// conceal is [Session.conceal] in the same way.
func (t *Txn) conceal(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return t.blame(ctx, t.Session.conceal(ctx, err))
}

// blame asks the connection what a failure was about, and adds that to its error.
func (t *Txn) blame(ctx context.Context, err error) error {
	if err == nil || t.Reporting == nil || ctx.Err() != nil {
		return err
	}
	e, fromDatabase := errors.AsType[*failure.DBError](err)
	conn, remembers := t.conn.(driver.Blamer)
	if !fromDatabase || !remembers || e.Doubt {
		return err
	}
	refusal := conn.Blame(ctx, e.Cause, t.Reporting.Tables)
	addRefusal(e, refusal, t.Reporting.Tables)
	describeOwnColumn(e)
	return err
}

// addRefusal puts the names and the reason of a refusal into its error.
func addRefusal(e *failure.DBError, refusal driver.Refusal, tables driver.Tables) {
	e.Table, e.Constraint = refusal.Table, refusal.Constraint
	columns := refusal.Columns
	if columns == nil && refusal.Constraint != "" { // a check, whose columns no engine names
		columns = refusal.Written
		e.OnlySuspected = true
	}
	for _, name := range columns {
		if column, ok := tables(e.Table).Column(name); ok {
			name = column.Name // the statement may spell it in another case
		}
		e.Columns = append(e.Columns, name)
	}
	if refusal.Reason != "" {
		e.Text = refusal.Reason
	}
	// A server may answer a statement that is too large by closing the connection. To send it again would not help.
	if refusal.Reason != "" && e.Kind == nil {
		e.Fault, e.Kind = driver.Rejected, failure.ErrInvalid
	}
}

// ownColumns says what the columns of the occ_ tables hold that have no bound on their size.
var ownColumns = map[string]string{
	"occ_audit.changed_values": "the audit entry, with the old and new values of TableConfig.AuditValues, cannot be stored",
	"occ_reviews.proposal":     "the write cannot be held for review, which stores the values that it read and those that it proposes",
	"occ_requests.answer":      "the answer of Once cannot be stored",
}

// describeOwnColumn tells a failure in an occ_ table by what the service was storing there.
func describeOwnColumn(e *failure.DBError) {
	for _, column := range e.Columns {
		if what, ok := ownColumns[e.Table+"."+column]; ok {
			e.Text, e.Table, e.Columns = what+": "+e.Text, "", nil
			return
		}
	}
}

// scanned matches how database/sql and pgx begin to say that a column did not fit its field.
var scanned = regexp.MustCompile(`(?:sql: Scan error on column index |can't scan into dest\[)(\d+)`)

// nameTableAndColumn adds the table to a failure that occ does not know, and the column if a
// stored value did not fit its field.
func nameTableAndColumn(err error, t *row.Table) error {
	e, ok := errors.AsType[*failure.DBError](err)
	if !ok || t == nil {
		return err
	}
	unknown := e.Fault == driver.Failed || e.Fault == driver.Refused
	if !unknown || e.Kind != nil {
		return err
	}
	e.Table = t.Name
	match := scanned.FindStringSubmatch(e.Cause.Error())
	if match == nil || e.Fault != driver.Failed {
		return err
	}
	i, _ := strconv.Atoi(match[1])
	if i >= len(t.Columns) {
		return err
	}
	remedy := "change the value, or give the column an override in sqlc's config"
	if t.IsTimeColumn(i) && strings.Contains(e.Cause.Error(), "driver.Value type string into type *time.Time") {
		remedy = "the driver cannot read its text as a time, so store it again as YYYY-MM-DD HH:MM:SS+HH:MM. " +
			"With modernc.org/sqlite, add _time_format=sqlite to the DSN, so that your own queries write that"
	}
	e.Columns = []string{t.Columns[i].Name}
	e.Text = fmt.Sprintf("a stored value does not fit the Go type %s: %s; %s", t.Spec.Types[i], remedy, seeDriversMessage)
	return err
}
