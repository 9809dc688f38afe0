package combinations

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/combinations/model"
)

// A call is a step that is being sent as an Update, a Delete, an Insert, a Work or an action.
type call struct {
	run  *run
	step model.Step
	// db and table are the service's, or views of them in the caller's transaction.
	db     *occ.DB
	table  *table
	action *occ.Action[model.Input]

	// under holds the labels of the claims that it is made under.
	under []int
	// isStoredAnswer says that DB.Once has not run its function.
	isStoredAnswer bool

	// paused says that the steps that interrupt this one have had their time.
	paused bool
	// queue holds the calls that have been started behind this one, and running waits for them.
	queue   []*call
	running sync.WaitGroup

	decision *model.Decision // the last
	result   occ.Result[model.Row]
	err      error
	// written holds the rows of a WorkResult.
	written  []occ.WrittenRow
	preview  *occ.Preview
	sentBack *occ.SentBack // as the last decision got it
}

func (r *run) newCall(step model.Step) *call {
	return &call{run: r, step: step, db: r.db, table: r.tables[step.Operation.Table], action: r.action}
}

// call sends a step, and has the model judge it together with the calls that queued behind it.
func (r *run) call(ctx context.Context, step model.Step) {
	start := len(r.moments) - 1
	first := r.newCall(step)
	first.under = claimsOf(ctx)
	first.send(ctx)
	first.running.Wait()
	calls := append([]*call{first}, first.queue...)

	var finished []model.Call
	for _, c := range calls {
		finished = append(finished, model.Call{Step: c.step, Got: c.outcome(), Moments: r.moments[start:], Under: c.under})
		start = len(r.moments) - 1 // the queue began after all interruptions
	}
	r.stopAt(step, r.state.Accept(finished...))

	for _, c := range calls {
		r.checkText(c.step, "a result", c.result.Row)
		r.checkText(c.step, "a preview", c.preview)
		r.checkText(c.step, "the note of a reviewer", c.sentBack)
		r.checkError(c.step, c.err)
	}
}

func (c *call) outcome() model.Outcome {
	outcome := outcomeOf(c.err)
	outcome.Decision = c.decision
	outcome.IsStoredAnswer = c.isStoredAnswer
	outcome.Receipt = receiptOf(c.written, c.result.Edited)
	if c.sentBack != nil {
		outcome.SentBack = c.sentBack.ReviewID
	}
	returnsStoredRow := !c.step.IsWork() && c.step.Operation.Form != model.Delete
	switch {
	case c.err != nil:
	case c.preview != nil:
		outcome.Preview = previewOf(*c.preview)
	case c.result.Replayed:
		outcome.Result = model.Replayed
	case returnsStoredRow:
		outcome.Stored = withoutVersion(c.result.Row)
	}
	return outcome
}

func (c *call) send(ctx context.Context) {
	switch {
	case c.step.With.Has(model.WithTx):
		c.sendInTransaction(ctx)
	case c.step.With.Has(model.Once):
		c.sendOnce(ctx)
	default:
		c.err = c.write(ctx)
	}
}

func (c *call) sendInTransaction(ctx context.Context) {
	must := c.run.database.must
	t, err := c.run.database.pool.begin(ctx)
	must(err)
	c.db = c.db.WithTx(t.tx)
	c.table = c.table.WithTx(t.tx)
	c.action = c.action.WithTx(t.tx)

	// On SQLite any commit outdates a snapshot, even one of occ's own in the background, such as its
	// report of an earlier queue. If the script has no write in between, keep those out too.
	if c.run.database.server == dbtest.SQLite && len(c.step.Meanwhile) == 0 {
		must(execute(ctx, t.tx, "DELETE FROM outbox WHERE false"))
	}

	// On MySQL and SQLite, the first read fixes the transaction's snapshot.
	_, err = query(ctx, t.tx, "SELECT COUNT(*) FROM outbox", oneColumn[int64])
	must(err)

	// After any error but these two the caller may commit, and the call must have left nothing.
	c.err = c.write(ctx)
	if c.step.RollBack || errors.Is(c.err, occ.ErrConflict) || errors.Is(c.err, occ.ErrLeaseLost) {
		must(t.rollBack())
	} else if err := t.commit(); err != nil {
		c.err = fmt.Errorf("the commit failed with %q, after the call returned %q", err.Error(), fmt.Sprint(c.err))
	}
}

func (c *call) sendOnce(ctx context.Context) {
	_, replayed, err := c.db.Once(ctx, fmt.Sprint("once-", c.step.Label), c.step.Request(), func(ctx context.Context) ([]byte, error) {
		return []byte("done"), c.write(ctx)
	})
	c.result.Replayed = c.result.Replayed || replayed
	c.isStoredAnswer = replayed
	c.err = err
}

func (c *call) options(ctx context.Context) []occ.Option {
	var options []occ.Option
	with := c.step.With
	if with.Has(model.Keys) {
		options = append(options, occ.Idempotent(fmt.Sprint("key-", c.step.Label), c.step.Request()))
	}
	if with.Has(model.DependsOn) && !c.step.IsWork() {
		options = append(options, occ.DependsOn(c.step.Operation.DependsOn()...))
	}
	if with.Has(model.Lock) {
		options = append(options, occ.Lock(10*time.Second))
	}
	if with.Has(model.OneAttempt) {
		options = append(options, occ.MaxAttempts(1))
	}
	// Calls that share commits queue by themselves, and TakeTurn would keep them from sharing.
	if with.Has(model.Turns) && !c.run.features.Has(model.ShareCommits) {
		options = append(options, occ.TakeTurn())
	}
	if with.Has(model.IfVersion) {
		row, err := c.table.Get(ctx, c.step.ID)
		if err != nil {
			row.Version = -1 // which no later row has
		}
		options = append(options, occ.IfVersion(row.Version))
	}
	return options
}

// write makes the call itself.
func (c *call) write(ctx context.Context) (err error) {
	options := c.options(ctx)
	c.pause(model.BeforeCall)

	switch form := c.step.Operation.Form; {
	case c.step.IsAction():
		err = c.sendAction(ctx, options)
	case c.step.IsWork():
		err = c.keep(c.db.Work(ctx, c.decideInWork, options...))
	case form == model.Insert:
		c.decision = c.run.state.Decide(c.step, model.Source{})
		c.result, err = c.table.Insert(ctx, create(c.decision.Changes[0]), options...)
	case form == model.Delete:
		c.result, err = c.table.Delete(ctx, c.step.ID, c.decideOnRow, options...)
	default:
		c.result, err = c.table.Update(ctx, c.step.ID, c.decideOnRow, options...)
	}
	return err
}

// keep notes what a unit of work returned, and passes its error on.
func (c *call) keep(result occ.WorkResult, err error) error {
	c.result.Replayed = result.Replayed
	c.result.Edited = result.Edited
	c.written = result.Rows
	return err
}

func create(change *model.Change) func(context.Context, dbtx) (int64, error) {
	return func(ctx context.Context, tx dbtx) (int64, error) {
		return change.Ref.ID, execute(ctx, tx, insertStatement(change.Ref.Table, change.Row))
	}
}

func (c *call) decideOnRow(ctx context.Context, row *model.Row) error {
	if err := c.decide(ctx, func(model.Ref) *model.Row { return row }); err != nil {
		return err
	}
	if change := c.decision.Changes[0]; !change.Deletes {
		assign(row, change.Row)
	}
	return nil
}

func (c *call) decideInWork(ctx context.Context, w *occ.Work) error {
	rows := c.run.tables[c.step.Operation.Table].In(w) // a work joins a transaction as a whole
	given := map[model.Ref]*model.Row{}
	var readErr error
	err := c.decide(ctx, func(ref model.Ref) *model.Row {
		row, err := rows.Get(ctx, ref.ID)
		if err != nil {
			if !errors.Is(err, occ.ErrNotFound) {
				readErr = err
			}
			return nil
		}
		if c.step.With.Has(model.DependsOn) {
			rows.DependsOn(row, c.step.Operation.DependsOn()...)
		}
		given[ref] = row
		return row
	})
	if readErr != nil {
		return readErr
	}
	if err != nil {
		return err
	}

	for _, change := range c.decision.Changes {
		switch {
		case change.Inserts:
			c.run.tables[change.Ref.Table].In(w).Insert(create(change))
		case change.Deletes:
			err = errors.Join(err, rows.Delete(ctx, change.Ref.ID))
		case change.Found:
			assign(given[change.Ref], change.Row)
		}
	}
	return err
}

// assign changes a row that occkit has given out, apart from its version.
func assign(row *model.Row, to model.Row) {
	to.Version = row.Version
	*row = to
}

// decide runs the step's decision on the rows that get returns, and lets others interrupt it.
func (c *call) decide(ctx context.Context, get func(model.Ref) *model.Row) error {
	c.sentBack = occ.AttemptFrom(ctx).SentBack
	c.decision = c.run.state.Decide(c.step, model.Source{
		Get: func(ref model.Ref) (model.Row, bool) {
			row := get(ref)
			c.pause(model.AfterFirstRead)
			return *withoutVersion(orZero(row)), row != nil
		},
		SumOfItems: c.run.database.sumOfItems,
	})
	c.pause(model.AfterDeciding)
	c.startQueue()

	// The reason quotes the rows, as a model's would.
	if c.step.With.Has(model.AskForApproval) {
		occ.AskForApproval(ctx, c.decision.Saw)
	} else {
		occ.Explain(ctx, c.decision.Saw)
	}
	if c.decision.Refused {
		return errRefused
	}
	return nil
}

// pause runs the steps that interrupt the call, the first time that it comes to their place.
func (c *call) pause(place model.Pause) {
	if place == c.step.Pause && !c.paused && len(c.step.Meanwhile) > 0 {
		c.paused = true
		resume := c.run.state.Pause(c.step)
		c.run.steps(c.step.Meanwhile)
		resume()
	}
}

// startQueue starts the calls that queue behind this one, each once the one before is waiting
// for its turn or has ended.
func (c *call) startQueue() {
	if c.queue != nil {
		return
	}
	for _, step := range c.step.Queue {
		next := c.run.newCall(step)
		c.queue = append(c.queue, next)
		c.run.used |= step.Uses()

		settled := make(chan struct{})
		settle := sync.OnceFunc(func() { close(settled) })
		ctx := context.WithValue(c.run.contextOf(c.run.root, step), onWaitKey{}, settle)
		c.running.Go(func() {
			defer settle()
			next.send(ctx)
		})
		<-settled
	}
}
