package sqldb

import (
	"context"
	"database/sql"
	"errors"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// A Pipeline sends many statements in one round trip, on the connections of a pool of occ's own.
type Pipeline interface {
	// Run runs a batch's statements in order, up to the first that fails, and fills in their answers.
	Run(ctx context.Context, db DBTX, batch *Batch) error
	// Begin returns the statements that start a transaction.
	Begin(level sql.IsolationLevel) []string
	// IsFailedCheck recognizes the error of a query that begins with statement.FailUnlessOne.
	IsFailedCheck(err error) bool
	// SelectExactly is for a column whose values would lose digits in a batch's answer. It returns what to
	// select instead of its name, and the function that makes the column's value of that. Otherwise it returns "".
	SelectExactly(column driver.Column, name string) (expression string, convert func(any) any)
}

// A Batch is statements that travel together.
type Batch struct {
	Statements []Statement
	// Sent counts the statements that may have reached the server. Answered counts those up to the
	// last whose answer has come. A failure is of one between the two.
	Sent, Answered int
}

// A Statement is one of a [Batch], with its answer.
type Statement struct {
	statement.Query
	// ColumnTypes has the type of the column that each of the first arguments is for. Any further
	// arguments are for the occ_ tables.
	ColumnTypes []string
	Wants       Answer
	// NoPrepare has the statement fail with ErrNeedsPrepare, unless its arguments can be part of its text.
	NoPrepare bool

	Rows     [][]any
	Affected int64
}

// ErrNeedsPrepare is the failure of a statement with NoPrepare.
var ErrNeedsPrepare = errors.New("occ: the statement has to be prepared")

// An Answer is what is needed of a statement's result.
type Answer int

// The answers.
const (
	NoAnswer     Answer = iota // so its failure cannot be told from that of the next statement
	AffectedRows               // in Statement.Affected
	ResultRows                 // in Statement.Rows
)

// A pipelinedConn is a conn that sends each batch of steps in one round trip. The statements that
// begin its transaction wait to go with the first batch, and COMMIT goes with the last.
type pipelinedConn struct {
	*conn
	// db is the pool, or the conn's own connection.
	db DBTX
	// opening begins the transaction, if there is to be one. Begun says that it has been sent.
	opening []string
	begun   bool
}

// beginPipelined is Begin for a conn on a pool that has a Pipeline. It sends nothing.
func (c *conn) beginPipelined(ctx context.Context) (driver.Conn, error) {
	level, needsTransaction := c.engine.Isolation(c.Mode)
	c.failure = c.enter(ctx)
	needsOneConnection := needsTransaction || c.Mode != driver.Read || c.own != nil
	if c.failure == nil && needsOneConnection {
		c.failure = c.takeConn(ctx)
	}
	if c.failure != nil {
		c.Close(ctx)
		return nil, c.failure
	}
	p := &pipelinedConn{conn: c, db: c.raw}
	if needsTransaction {
		p.useTransaction(level)
	}
	return p, nil
}

// useTransaction has all further statements run in one transaction.
func (p *pipelinedConn) useTransaction(level sql.IsolationLevel) {
	p.opening = p.engine.Pipeline.Begin(level)
	p.raw = opener{p}
	p.commit = func(ctx context.Context) error {
		if !p.begun {
			return nil
		}
		return Exec(ctx, p.db, "COMMIT")
	}
	// database/sql does not know of the transaction, and would give it to the pool's next user.
	p.rollback = func(ctx context.Context) error {
		if p.begun {
			p.execOrDiscard(ctx, "ROLLBACK")
		}
		return nil
	}
}

func (p *pipelinedConn) mustOpen() bool { return p.opening != nil && !p.begun }

// Send takes one round trip, and one more for each step that has to run alone.
func (p *pipelinedConn) Send(ctx context.Context, steps ...*driver.Step) error {
	rest, err := p.sendUpToLastBatch(ctx, steps)
	switch {
	case err != nil:
		return err
	case p.needsNoBatch(rest):
		return p.conn.Send(ctx, rest...)
	}
	return p.sendBatch(ctx, rest)
}

func (p *pipelinedConn) Commit(ctx context.Context, steps ...*driver.Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	carriesRecords := len(steps) > 0 && steps[0].With != nil
	isMoreThanOneWrite := p.Mode == driver.Write && (len(steps) > 1 || carriesRecords)
	if isMoreThanOneWrite && p.opening == nil {
		p.useTransaction(sql.LevelDefault)
	}
	switch {
	case carriesRecords:
		return p.commitWithRecords(ctx, steps)
	case p.opening == nil && p.needsNoBatch(steps):
		return p.conn.Commit(ctx, steps...)
	case p.opening == nil: // they only read
		return p.noteCommit(ctx, p.Send(ctx, steps...))
	}

	rest, err := p.sendUpToLastBatch(ctx, steps)
	switch {
	case err != nil:
		return err
	case len(rest) == 0:
		return p.conn.Commit(ctx)
	}
	b := p.newBatch()
	b.commits = true
	b.addSteps(rest)
	return p.finishCommit(ctx, b, b.runAndCommit(ctx))
}

// needsNoBatch reports whether steps take one round trip anyway. A statement that travels
// alone stays prepared, which saves the server work.
func (p *pipelinedConn) needsNoBatch(steps []*driver.Step) bool {
	gainsByBatch := p.mustOpen() || p.lockTimeout > 0 // each limit on a wait makes another statement
	return len(steps) == 0 || len(steps) == 1 && !gainsByBatch
}

// sendUpToLastBatch sends all up to the last step that cannot be part of a batch, and returns the rest.
func (p *pipelinedConn) sendUpToLastBatch(ctx context.Context, steps []*driver.Step) (rest []*driver.Step, _ error) {
	first := 0
	for n, s := range steps {
		if !p.mustRunAlone(s) {
			continue
		}
		if err := p.Send(ctx, steps[first:n]...); err != nil {
			return nil, err
		}
		if err := p.conn.Send(ctx, s); err != nil {
			return nil, err
		}
		first = n + 1
	}
	return steps[first:], nil
}

// mustRunAlone reports whether a step cannot be part of a batch.
func (p *pipelinedConn) mustRunAlone(s *driver.Step) bool {
	switch {
	case s.Table == nil:
		return false
	case s.Layout == nil: // a query that is wired by hand may do anything, and so cannot be called twice
		return true
	case s.Verb == driver.Get:
		return false
	case s.Exact != nil: // its arguments go into expressions, so no column's type tells how to spell them
		return true
	}
	mustReadWarnings := p.engine.Values.CheckStored != nil
	return s.Verb == driver.Update && mustReadWarnings
}

// sendBatch sends steps in a batch that does not commit.
func (p *pipelinedConn) sendBatch(ctx context.Context, steps []*driver.Step) error {
	b := p.newBatch()
	if p.opening != nil && hasUpdatesToCombine(steps) {
		b.combinesUpdates = true
		b.add(purpose{}, command("SAVEPOINT "+combinedSavepoint, AffectedRows))
	}
	b.addSteps(steps)
	err := b.run(ctx)
	if b.mustSendUpdatesSingly(err) {
		b = p.newBatch()
		b.add(purpose{}, command("ROLLBACK TO "+combinedSavepoint, NoAnswer))
		b.addSteps(steps)
		err = b.run(ctx)
	}
	return b.deliver(ctx, err)
}

// finishCommit takes the result of a batch that ends with COMMIT.
func (p *pipelinedConn) finishCommit(ctx context.Context, b *batch, runErr error) error {
	err := b.deliver(ctx, runErr)
	switch {
	case runErr == nil && err != nil: // it has committed, but an answer could not be scanned
		return p.noteCommit(ctx, scanError{err})
	case runErr == nil:
		return p.noteCommit(ctx, nil)
	case b.Sent < len(b.Statements), p.stoppedBeforeCommit(ctx, runErr):
		return err
	}
	return p.noteCommit(ctx, runErr)
}

// stoppedBeforeCommit reports whether the transaction is still open after an error that would
// otherwise leave its commit in doubt. Such an error may be a proxy's, but may as well be the server's
// answer to an earlier statement of the batch.
func (p *pipelinedConn) stoppedBeforeCommit(ctx context.Context, err error) bool {
	fault, _ := p.Diagnose(&driver.DoubtError{Err: err})
	leavesDoubt := fault < driver.Refused || fault > driver.Locked
	return leavesDoubt && p.alive(ctx) == nil
}

// A scanError hides its cause from Diagnose, which might take that for proof of a rollback.
type scanError struct{ cause error }

func (e scanError) Error() string { return e.cause.Error() }

// An opener is the DBTX for the statements of a transaction that are not part of a batch. It begins
// the transaction before the first of them.
type opener struct{ conn *pipelinedConn }

func (o opener) open(ctx context.Context) error {
	if !o.conn.mustOpen() {
		return nil
	}
	return o.conn.newBatch().run(ctx)
}

func (o opener) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := o.open(ctx); err != nil {
		return nil, err
	}
	return o.conn.db.ExecContext(ctx, query, args...)
}

func (o opener) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := o.open(ctx); err != nil {
		return nil, err
	}
	return o.conn.db.QueryContext(ctx, query, args...)
}

func (o opener) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if err := o.open(ctx); err != nil {
		return reply{err: err}.row(ctx, o.conn.echo)
	}
	return o.conn.db.QueryRowContext(ctx, query, args...)
}

func (opener) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }
