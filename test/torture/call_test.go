//go:build unix

package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/test/torture/history"
)

var errRefused = errors.New("the decision says no")

// A call is a request on its way through occ, in a client.
type call struct {
	*service
	history.Request
	id    int
	tx    any // in the mode WithTx
	reply history.Reply
	// read holds the accounts that the last decision of a unit of work was given, by slot.
	read map[int]*account
}

// A callersError comes from the client's own code or SQL, of which occ promises nothing.
type callersError struct {
	error
	outcome history.Outcome
}

func (s *service) do(ctx context.Context, id int, r history.Request) history.Reply {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	// The audit trail will name the call, which a key's fingerprint does not cover.
	actor := occ.Actor{ID: fmt.Sprint(actorPrefix, r.Number), Model: strconv.Itoa(id)}
	if r.Key != "" {
		actor.ID = actorPrefix + r.Key
	}
	actor.ID = cmp.Or(r.Actor, actor.ID)
	ctx = occ.WithActor(occ.WithTenant(ctx, r.Tenant), actor)

	c := &call{service: s, Request: r, id: id, reply: history.Reply{Outcome: history.OK}}
	ctx = context.WithValue(ctx, callKey{}, c)
	run := c.run
	switch {
	case r.Kind.Plain():
		run = c.runPlain
	case r.Review != "":
		run = c.settle
	case r.Mode == history.WithTx:
		run = c.runInTx
	case r.Mode == history.Once:
		run = c.runOnce
	}
	if r.Kind.Leased() && r.Review == "" {
		run = c.underLease(run)
	}
	if err := run(ctx); err != nil {
		c.reply.Outcome, c.reply.Error, c.reply.Stored = outcomeOf(err), err.Error(), nil
		if conflict, ok := errors.AsType[*occ.ConflictError](err); ok {
			c.reply.Opened = conflict.ReviewID
		} else if held, ok := errors.AsType[*occ.HeldError](err); ok {
			c.reply.Opened = held.ReviewID
		}
	}
	return c.reply
}

const actorPrefix = "agent-"

func outcomeOf(err error) history.Outcome {
	if _, ok := errors.AsType[*occ.PreviewChangedError](err); ok { // which may match a refusal too
		return history.Conflict
	}
	if own, ok := errors.AsType[callersError](err); ok {
		return own.outcome
	}
	for _, class := range []struct {
		err     error
		outcome history.Outcome
	}{
		{occ.ErrUnknownOutcome, history.Unknown},
		{errRefused, history.Refused},
		{occ.ErrViolation, history.Violation},
		{occ.ErrNotFound, history.NotFound},
		{occ.ErrInvalid, history.Invalid},
		{occ.ErrConflict, history.Conflict},
		{occ.ErrNeedsReview, history.Held},
		{occ.ErrNothingToClaim, history.Taken},
		{occ.ErrLeaseLost, history.LeaseLost},
		{occ.ErrKeyReused, history.KeyReused},
		{occ.ErrReviewClosed, history.Closed},
		{occ.ErrLocked, history.Failed},
		{occ.ErrInFlight, history.Failed},
		{context.Canceled, history.Failed},
		{context.DeadlineExceeded, history.Failed},
	} {
		if errors.Is(err, class.err) {
			return class.outcome
		}
	}
	if errors.Unwrap(err) != nil { // a driver's
		return history.Failed
	}
	return history.Unexpected
}

func (c *call) run(ctx context.Context) error {
	switch p := (place{c.Bank, c.Slot}); {
	case c.Kind == history.Transfer, c.Kind == history.Survey:
		return c.work(ctx)
	case c.Kind == history.Await:
		j, err := c.jobs.Wait(ctx, p.id(), func(j job) bool { return j.Beat > c.Amount })
		c.reply.Seen = map[int]history.Row{c.Slot: jobRow(j)}
		return err
	case c.Action:
		return c.runRowAction(ctx)
	case p.isJob():
		return runOnRow(ctx, c, c.jobs, p.id(), jobRow, setJob)
	case p.isHold():
		return runOnRow(ctx, c, c.holds, p.holdKey(), holdRow, setHold)
	default:
		return runOnRow(ctx, c, c.accounts, p.id(), accountRow, func(a *account, row history.Row) {
			if setAccount(a, row); c.Kind == history.Clash {
				a.Name = takenName
			}
		})
	}
}

func (c *call) options() (options []occ.Option) {
	switch c.Mode {
	case history.Lock:
		options = append(options, occ.Lock(time.Duration(c.Number&3)*20*time.Millisecond))
	case history.TakeTurn:
		if c.Kind != history.Create && c.IfVersion == 0 { // which never queue
			options = append(options, occ.TakeTurn())
		}
	case history.NoTurn:
		options = append(options, occ.NoTurn())
	case history.DependsOn: // each decision looks only at the column that it writes
		var parts []string
		if c.Kind == history.Edit {
			parts = []string{[]string{"doc/a", "doc/b"}[c.To]}
		}
		options = append(options, occ.DependsOn(parts...))
	}
	if c.Attempts != 0 && c.Kind != history.Create {
		options = append(options, occ.MaxAttempts(c.Attempts))
	}
	if c.IfVersion != 0 {
		options = append(options, occ.IfVersion(c.IfVersion))
	}
	if c.Key != "" && c.Mode != history.Once {
		options = append(options, occ.Idempotent(c.Key, c.Number))
	}
	return options
}

// decide returns the bank as the request would have it, given the rows that it reads.
func (c *call) decide(ctx context.Context, seen map[int]history.Row) (b history.Bank, err error) {
	c.reply.Seen = seen
	for slot, row := range seen {
		b[slot] = row
	}
	time.Sleep(c.Think)
	if c.Half || c.Ruleless && c.Gated() {
		occ.AskForApproval(ctx, "it is large")
	}
	if err = c.judge(b); !c.Decide(&b) {
		err = errRefused
	}
	return b, err
}

// judge stands in for the accounts' rules, in a service that has none.
func (c *call) judge(b history.Bank) error {
	if _, outcome := c.Run(b); outcome == history.Violation && c.Ruleless && c.Slot < history.FirstHold {
		return callersError{errors.New("the decision would break a rule"), outcome}
	}
	return nil
}

func runOnRow[Row, Key any](
	ctx context.Context, c *call, table *occ.Table[Row, Key, any], key Key, get func(Row) history.Row, set func(*Row, history.Row),
) (err error) {
	if c.tx != nil {
		table = table.WithTx(c.tx)
	}
	rows := func(row Row) map[int]history.Row { return map[int]history.Row{c.Slot: get(row)} }
	decide := func(ctx context.Context, row *Row) error {
		b, err := c.decide(ctx, rows(*row))
		if c.Kind != history.Delete {
			set(row, b[c.Slot])
		}
		return err
	}
	var result occ.Result[Row]
	switch c.Kind {
	case history.Get:
		row, err := table.Get(ctx, key)
		c.reply.Seen = rows(row)
		return err
	case history.Create:
		result, err = table.Insert(ctx, func(ctx context.Context, tx any) (Key, error) {
			return key, execOn(ctx, tx, "INSERT"+place{c.Bank, c.Slot}.into(c.Amount))
		}, c.options()...)
	case history.Delete:
		result, err = table.Delete(ctx, key, decide, c.options()...)
	default:
		result, err = table.Update(ctx, key, decide, c.options()...)
	}
	switch c.reply.Version = result.Version; {
	case result.Replayed:
		c.reply.Outcome, c.reply.Seen = history.Replayed, rows(result.Row)
	case c.Kind != history.Delete:
		c.reply.Stored = rows(result.Row)
	}
	return err
}

func (c *call) work(ctx context.Context) (err error) {
	db, transfer := c.db, c.transfer
	if c.tx != nil {
		db, transfer = db.WithTx(c.tx), transfer.WithTx(c.tx)
	}
	var result occ.WorkResult
	if c.Action {
		result, err = transfer.Run(ctx, input{c.Amount}, c.options()...)
	} else {
		result, err = db.Work(ctx, c.decideInWork, c.options()...)
	}
	if err != nil || c.Kind != history.Transfer {
		return err
	}

	if result.Replayed {
		c.reply = history.Reply{Outcome: history.Replayed, EditedTo: editedTo(result.Edited)}
	} else {
		c.reply.Stored = map[int]history.Row{c.Slot: accountRow(*c.read[c.Slot]), c.To: accountRow(*c.read[c.To])}
	}
	c.reply.Listed = map[int]int64{}
	for _, row := range result.Rows {
		c.reply.Listed[slotOf(c.Bank, row.Table, row.Key)] = row.Version
	}
	return nil
}

func (c *call) decideInWork(ctx context.Context, w *occ.Work) error {
	c.read = map[int]*account{}
	seen := map[int]history.Row{}
	for _, slot := range c.Reads() {
		a, err := c.accounts.In(w).Get(ctx, place{c.Bank, slot}.id())
		if c.Kind == history.Survey && errors.Is(err, occ.ErrNotFound) {
			a = new(account)
		} else if err != nil {
			return err
		}
		c.read[slot] = a
		seen[slot] = accountRow(*a)
	}

	b, err := c.decide(ctx, seen)
	for slot, a := range c.read {
		setAccount(a, b[slot])
	}
	if c.Receipt != 0 {
		receipt := place{c.Bank, c.Receipt}
		c.holds.In(w).Insert(func(ctx context.Context, tx any) (holdKey, error) {
			return receipt.holdKey(), execOn(ctx, tx, "INSERT"+receipt.into(b[c.Receipt].Balance))
		})
	}
	return err
}

func (c *call) runInTx(ctx context.Context) error {
	tx, commit, rollback, err := c.pool.begin()
	if err != nil {
		return callersError{err, history.Failed}
	}
	c.tx = tx
	if err := c.run(ctx); err != nil {
		// A careless caller commits all the same. That must not write either.
		_ = []func() error{commit, rollback}[c.id%2]()
		return err
	}
	if err := commit(); err != nil {
		return callersError{err, history.Unknown}
	}
	return nil
}

func (c *call) runOnce(ctx context.Context) error {
	answer, replayed, err := c.db.Once(ctx, c.Key, c.Number, func(ctx context.Context) ([]byte, error) {
		err := c.run(ctx)
		return strconv.AppendInt(nil, c.reply.Version, 10), err
	})
	if replayed {
		c.reply.Outcome = history.Replayed
		c.reply.Version, err = strconv.ParseInt(string(answer), 10, 64)
	}
	return err
}
