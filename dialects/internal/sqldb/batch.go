package sqldb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"slices"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// A batch turns steps into the statements of a [Batch], and their answers into the steps' results.
// sqlc's methods send one statement at a time, so each is called twice: on a DBTX that records
// its statement, and on one that has the answer.
type batch struct {
	Batch
	conn *pipelinedConn
	// purposes has one for each statement.
	purposes []purpose
	// commits says that the batch will end with COMMIT.
	commits bool
	// combinesUpdates says that it has set combinedSavepoint, so that updates may share a statement.
	combinesUpdates bool
}

// A purpose says what a statement of a batch is for.
type purpose struct {
	// steps are those that it serves. Its failure is that of the first.
	steps []*driver.Step
	// given is the statement with its arguments as they were given, which explains a failure.
	given statement.Query
	// scan, unless it is nil, sets the steps' errors from the answer.
	scan func(ctx context.Context, answer *Statement)
	// combinedUpdates says that it updates the rows of all its steps.
	combinedUpdates bool
}

// newBatch returns a batch that begins the transaction, if that is still to be done.
func (p *pipelinedConn) newBatch() *batch {
	b := &batch{conn: p}
	if p.mustOpen() {
		for _, query := range p.opening {
			b.add(purpose{}, command(query, NoAnswer))
		}
	}
	return b
}

// command returns a statement that has no arguments.
func command(query string, wants Answer) Statement {
	return Statement{Query: statement.Query{SQL: query}, Wants: wants}
}

// add appends a statement, with its arguments as the engine's [Values] want them.
func (b *batch) add(p purpose, s Statement) {
	p.given = s.Query
	// Those of combined updates have been checked one update at a time. And BEGIN may go just ahead of a
	// statement of the user's, which the conn must still remember as its last.
	if len(s.Args) > 0 && !p.combinedUpdates {
		s.Args = b.conn.outgoing(s.SQL, s.Args)
	}
	b.purposes = append(b.purposes, p)
	b.Statements = append(b.Statements, s)
}

func (b *batch) addSteps(steps []*driver.Step) {
	for len(steps) > 0 {
		added := b.addFirst(steps)
		steps = steps[added:]
	}
}

// addFirst adds the first step, with those after it that can share its statement, and returns how many that is.
func (b *batch) addFirst(steps []*driver.Step) (added int) {
	s := steps[0]
	switch {
	case s.Record:
		return b.addRecords(steps)
	case s.Table != nil && s.Verb == driver.Get:
		return b.addGets(steps)
	case s.Table != nil:
		return b.addWrites(steps)
	case s.Store != nil:
		b.addOwnQuery(s)
	case s.Savepoint != "":
		b.add(purpose{steps: steps[:1]}, command(b.conn.savepointSQL(s.Savepoint), AffectedRows))
	case s.RollbackTo != "":
		b.add(purpose{steps: steps[:1]}, command("ROLLBACK TO "+b.conn.savepointSQL(s.RollbackTo), AffectedRows))
	default: // the engine has no deferred checks, and no settings
		s.Ran = true
	}
	return 1
}

// addRecords adds the first steps, as far as they insert records. The counts of their rows are asked
// for only to tell which has failed, so the last before COMMIT needs none.
func (b *batch) addRecords(steps []*driver.Step) (added int) {
	for _, insert := range b.conn.builder().UnpreparedRecords(steps) {
		added += len(insert.Steps)
		wants := AffectedRows
		if b.commits && added == len(steps) {
			wants = NoAnswer
		}
		b.add(purpose{steps: insert.Steps}, Statement{Query: insert.Query, Wants: wants})
	}
	return added
}

// addOwnQuery adds a query on the occ_ tables.
func (b *batch) addOwnQuery(s *driver.Step) {
	c := b.conn
	recorded := &recorder{echo: c.echo, reply: reply{err: sql.ErrNoRows}}
	_ = s.Store(c.engine.Store(recorded))
	wants := AffectedRows
	if recorded.wantsRows {
		wants = ResultRows
	}
	scan := func(_ context.Context, answer *Statement) { s.Err = s.Store(c.engine.Store(replay{c.echo, answer})) }
	b.add(purpose{steps: []*driver.Step{s}, scan: scan}, Statement{Query: recorded.Query, Wants: wants})
}

// onTable returns the statement that build makes for one of the user's tables.
func (b *batch) onTable(wants Answer, build func(*statement.Builder) statement.Query) Statement {
	s := Statement{Wants: wants}
	builder := b.conn.builder()
	builder.Encode = func(column driver.Column, arg any) any {
		s.ColumnTypes = append(s.ColumnTypes, column.Type)
		return arg
	}
	s.Query = build(builder)
	return s
}

// run sends the batch, and waits for its answers.
func (b *batch) run(ctx context.Context) error {
	if len(b.Statements) == 0 {
		return nil
	}
	c := b.conn
	c.begun = c.opening != nil
	return c.engine.Pipeline.Run(ctx, c.db, &b.Batch)
}

// runAndCommit is run, with COMMIT at the end.
func (b *batch) runAndCommit(ctx context.Context) error {
	b.add(purpose{}, command("COMMIT", NoAnswer))
	return b.run(ctx)
}

// deliver sets the results of the steps, given the error of run. It returns the first failure.
func (b *batch) deliver(ctx context.Context, runErr error) error {
	for n, p := range b.purposes[:b.Answered] {
		for _, s := range p.steps {
			s.Ran = true
		}
		if p.scan != nil {
			p.scan(ctx, &b.Statements[n])
		}
		if at := slices.IndexFunc(p.steps, failed); at >= 0 {
			return b.noteFailure(p, p.steps[at].Err)
		}
	}
	if runErr == nil {
		return nil
	}
	at := b.failedAt()
	if at < 0 {
		return b.noteFailure(purpose{}, runErr)
	}
	first := b.purposes[at].steps[0]
	first.Ran = true
	first.Err = runErr
	return b.noteFailure(b.purposes[at], runErr)
}

// failedAt returns the place of the first statement that serves a step and has not been answered, or -1.
func (b *batch) failedAt() int {
	for at := b.Answered; at < len(b.purposes); at++ {
		if len(b.purposes[at].steps) > 0 {
			return at
		}
	}
	return -1
}

// noteFailure has the conn remember a failure, and the statement to blame for it.
func (b *batch) noteFailure(p purpose, err error) error {
	b.conn.history.last = p.given
	b.conn.failure = err
	return err
}

// A replay is a DBTX that sends nothing, and gives the answer to a statement of a batch.
type replay struct {
	echo   *echoPool
	answer *Statement
}

func (r replay) reply() reply {
	rows := r.answer.Rows
	if len(rows) == 0 {
		return reply{}
	}
	return reply{cells: rows[0], more: rows[1:]}
}

func (r replay) ExecContext(context.Context, string, ...any) (sql.Result, error) {
	return sqldriver.RowsAffected(r.answer.Affected), nil
}

func (r replay) QueryContext(context.Context, string, ...any) (*sql.Rows, error) {
	return r.reply().rows(r.echo)
}

func (r replay) QueryRowContext(ctx context.Context, _ string, _ ...any) *sql.Row {
	return r.reply().row(ctx, r.echo)
}

func (replay) PrepareContext(context.Context, string) (*sql.Stmt, error) { return nil, errPrepare }
