package sqldb

import (
	"context"
	"database/sql"
	"slices"

	"github.com/occkit/occkit/dialects/internal/statement"
	"github.com/occkit/occkit/occ/driver"
)

// This file commits an update together with its records (see driver.Statement.With) in one round trip:
//
//	START TRANSACTION
//	a check that locks the row, and fails unless that is at its version
//	UPDATE …
//	a check that fails unless the version has risen by one
//	INSERT the records, and run the later steps
//	COMMIT
//
// The first check does not wait for its lock. A batch goes on after its caller has given up, and would
// commit whenever the lock came. So a locked row is waited for in a round trip that cannot commit.

// commitWithRecords is Commit for steps of which the first is an update with records.
func (p *pipelinedConn) commitWithRecords(ctx context.Context, steps []*driver.Step) error {
	update := steps[0]
	generated := p.capture(update.Table)

	b := p.batchWithRecords(steps, generated)
	err := b.runAndCommit(ctx)
	if b.foundRowLocked(err) {
		b = p.batchThatWaits(update, generated)
		if err = b.run(ctx); err == nil {
			b = p.batchWithRecords(steps, generated)
			err = b.runAndCommit(ctx)
		}
	}
	switch {
	case b.failedAtFirstCheck(err) && p.engine.Pipeline.IsFailedCheck(err):
		update.Ran = true
		update.Err = sql.ErrNoRows
		return nil // and Close rolls back
	case !b.commits:
		return b.deliver(ctx, err)
	}
	return p.finishCommit(ctx, b, err)
}

func (p *pipelinedConn) batchWithRecords(steps []*driver.Step, generated statement.Query) *batch {
	update := steps[0]
	forUpdate := purpose{steps: steps[:1]}
	b := p.newBatch()
	b.commits = true

	const noWait = true
	b.add(forUpdate, b.checkVersion(update, generated, noWait))
	write := b.write(update, generated)
	write.Wants = NoAnswer // the row is locked, and the next check sees that it was written
	b.add(forUpdate, write)
	b.add(forUpdate, b.onTable(ResultRows, func(builder *statement.Builder) statement.Query {
		return builder.CheckRaised(update.Layout, generated)
	}))
	for _, record := range update.With {
		b.add(forUpdate, Statement{Query: p.captureOwn(record)})
	}
	b.addSteps(steps[1:])
	return b
}

// batchThatWaits returns a batch that starts the transaction again, and waits for the row of an update.
func (p *pipelinedConn) batchThatWaits(update *driver.Step, generated statement.Query) *batch {
	b := &batch{conn: p}
	// MariaDB takes a refused lock for a timeout, which may or may not have ended the transaction.
	b.add(purpose{}, command("ROLLBACK", NoAnswer))
	for _, query := range p.opening {
		b.add(purpose{}, command(query, NoAnswer))
	}
	const noWait = false
	b.add(purpose{steps: []*driver.Step{update}}, b.checkVersion(update, generated, noWait))
	return b
}

func (b *batch) checkVersion(update *driver.Step, generated statement.Query, noWait bool) Statement {
	return b.onTable(ResultRows, func(builder *statement.Builder) statement.Query {
		return builder.CheckVersion(update.Layout, generated, noWait)
	})
}

// failedAtFirstCheck reports whether run has failed before any statement was answered.
func (b *batch) failedAtFirstCheck(err error) bool {
	isAnswered := func(s Statement) bool { return s.Wants != NoAnswer }
	return err != nil && !slices.ContainsFunc(b.Statements[:b.Answered], isAnswered)
}

// foundRowLocked reports whether the first check was refused its lock.
func (b *batch) foundRowLocked(err error) bool {
	if !b.failedAtFirstCheck(err) {
		return false
	}
	fault, _ := b.conn.Diagnose(&driver.DoubtError{Err: err})
	return fault == driver.Locked
}
