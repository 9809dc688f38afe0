package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// A refund debits a customer's account, adds an item to it, and closes a ticket, which is an account too.
type refund struct {
	Customer, Ticket int64
	Cents            int64 `occ:"editable"`
	Memo             string
}

var errNoCredit = errors.New("the credit does not cover it")

// A refunder is a service with the action "refund", and the gate largeDebit.
type refunder struct {
	*service
	w      *world
	refund *occ.Action[refund]

	mu    sync.Mutex
	heard []occ.Review
}

func (w *world) refunder(s setup) *refunder {
	w.Helper()
	return w.refunderOn(w.open, s)
}

func (w *world) refunderOn(open func(setup) *service, s setup) *refunder {
	w.Helper()
	r := &refunder{w: w}
	s.config.OnReview = func(_ context.Context, review occ.Review) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.heard = append(r.heard, review)
	}
	s.accounts.Rules = append(s.accounts.Rules, largeDebit)
	r.service = open(s)
	r.refund = newAction(w, r.service, "refund", r.decide)
	return r
}

func newAction[Input any](w *world, v *service, name string, decide func(context.Context, *occ.Work, Input) error) *occ.Action[Input] {
	w.Helper()
	a, err := occ.NewAction(v.DB, name, decide)
	w.ok(err)
	return a
}

func (r *refunder) decide(ctx context.Context, work *occ.Work, in refund) error {
	customer, err := r.accounts.In(work).Get(ctx, in.Customer)
	if err != nil {
		return err
	}
	ticket, err := r.accounts.In(work).Get(ctx, in.Ticket)
	if err != nil {
		return err
	}
	if customer.Balance < in.Cents {
		return errNoCredit
	}
	customer.Balance -= in.Cents
	ticket.Status = "closed"
	r.items.In(work).Insert(newItem(in.Customer, fmt.Sprint("refund ", in.Ticket), in.Cents))
	return nil
}

// hold runs a refund that must wait, and returns its review.
func (r *refunder) hold(ctx context.Context, in refund, options ...occ.Option) occ.Review {
	r.w.Helper()
	id := r.w.reviewID(failed(r.refund.Run(ctx, in, options...)))
	review, err := r.Review(ctx, id)
	r.w.ok(err)
	return review
}

// written describes rows as "update accounts 1".
func written(rows []occ.WrittenRow) (all []string) {
	for _, r := range rows {
		all = append(all, fmt.Sprint(r.Op, " ", r.Table, " ", r.Key))
	}
	return all
}

var rowsOfARefund = []string{"update accounts 1", "update accounts 2", "insert items 1,refund 2"}

func TestAnActionCommitsAsAWorkDoesAndItsReplayNamesTheRows(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		in, key := refund{Customer: 1, Ticket: 2, Cents: 30}, occ.Idempotent("k", nil)
		for _, replayed := range []bool{false, true} {
			res, err := r.refund.Run(w.ctx, in, key)
			w.ok(err)
			w.equal("the result", []any{res.Replayed, written(res.Rows), res.Rows[0].Version}, []any{replayed, rowsOfARefund, 2})
			customer, isAccount := r.accounts.KeyOf(res.Rows[0])
			made, isItem := r.items.KeyOf(res.Rows[2])
			_, isAlsoAccount := r.accounts.KeyOf(res.Rows[2])
			w.equal("the keys", []any{customer, isAccount, made, isItem, isAlsoAccount}, []any{1, true, itemKey{AccountID: 1, Name: "refund 2"}, true, false})
			w.holds(1, 70, 2)
		}

		in.Cents++
		w.is(failed(r.refund.Run(w.ctx, in, key)), occ.ErrKeyReused)
		in.Cents--
		w.is(failed(newAction(w, r.service, "other", r.decide).Run(w.ctx, in, key)), occ.ErrKeyReused)

		h, err := r.accounts.History(w.ctx, 1, occ.Page{})
		w.ok(err)
		w.equal("the action in the history", h.Entries[0].Action, "refund")
	})
}

func TestTheLogNamesAnActionThatWaitsAndShowsNoInput(t *testing.T) {
	each(t, func(w *world) {
		var log strings.Builder
		r := w.refunder(setup{config: occ.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}})
		review := r.hold(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 80, Memo: "secret"})
		_, line, _ := strings.Cut(log.String(), "msg=")
		w.equal("the log", line, `"occ: a write needs review" op=work action=refund attempts=1 review=`+review.ID+"\n")
	})
}

func TestTheReplayOfAWorkNamesTheRowsThatItWrote(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for range 2 {
			res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				accounts := v.accounts.In(work)
				return errors.Join(failed(accounts.Get(ctx, 1)), failed(accounts.Touch(ctx, 2)), accounts.Delete(ctx, 3))
			}, occ.Idempotent("k", nil))
			w.ok(err)
			w.equal("the rows", written(res.Rows), []string{"touch accounts 2", "delete accounts 3"})
		}
	})
}

func TestAPreviewShowsTheWritesAndTheGatesAndLeavesNothing(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		resume := w.pause(r.service, 1, add(0), occ.TakeTurn())
		p, err := r.refund.Preview(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 60}, occ.Idempotent("k", nil))
		w.ok(err)
		w.ok(resume())

		w.equal("the gates", []any{p.Held, p.Rules, len(p.Rows)}, []any{true, []string{"large debit"}, 3})
		debit, made := p.Rows[0], p.Rows[2]
		w.equal("the debit", []any{debit.Columns, debit.Old.(account).Balance, debit.New.(account).Balance}, []any{[]string{"balance"}, 100, 40})
		w.equal("the new row", []any{made.Op, made.Key, made.Old, made.New.(item).Amount}, []any{occ.OpInsert, "", nil, 60})
		w.holds(1, 100, 1)
		for _, table := range []string{"items", "occ_audit", "occ_reviews", "occ_keys"} {
			w.rows(table, 0)
		}
		w.equal("reviews that were announced", len(r.heard), 0)

		p, err = r.refund.Preview(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 10})
		w.ok(err)
		w.equal("a small one is held", p.Held, false)
	})
}

func TestAPreviewFailsAsTheRunWould(t *testing.T) {
	each(t, func(w *world) {
		atMost := occ.Check("at most 200", func(c occ.Change[account]) error {
			if c.New.Balance > 200 {
				return errRefused
			}
			return nil
		})
		r := w.refunder(setup{accounts: occ.TableConfig[account]{Rules: []occ.Rule[account]{atMost}}})
		w.ok(failed(r.items.Insert(w.ctx, newItem(1, "refund 3", 1))))
		w.is(failed(r.refund.Preview(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 101})), errNoCredit)
		w.is(failed(r.refund.Preview(w.ctx, refund{Customer: 1, Ticket: 2, Cents: -101})), occ.ErrViolation)
		w.is(failed(r.refund.Preview(w.ctx, refund{Customer: 1, Ticket: 3, Cents: 1})), occ.ErrDuplicate)
		if w.schemaName() == "postgres" {
			w.sql("ALTER TABLE items ADD UNIQUE (amount) DEFERRABLE INITIALLY DEFERRED")
			w.is(failed(r.refund.Preview(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 1})), occ.ErrDuplicate)
		}
	})
}

func TestAnActionIsRefusedIfItsNameOrItsInputCannotBeStored(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		for _, name := range []string{"refund", "", "a\x00", strings.Repeat("n", 256)} {
			w.is(failed(occ.NewAction(r.DB, name, r.decide)), occ.ErrInvalid)
		}
		w.is(failed(occ.NewAction[refund](r.DB, "nil", nil)), occ.ErrInvalid)
		w.says(failed(occ.NewAction(r.DB, "any", func(context.Context, *occ.Work, struct{ V any }) error { return nil })), "field V", "interface")

		err := failed(r.refund.Run(w.ctx, refund{Customer: 1, Ticket: 2, Memo: strings.Repeat("m", 64<<10)}))
		w.is(err, occ.ErrInvalid)
		w.says(err, `action "refund"`, "65536")
		w.is(failed(r.refund.Run(w.ctx, refund{Customer: 1, Ticket: 2, Memo: "\xff"})), occ.ErrInvalid)
		w.holds(2, 100, 1)
	}, "sqlite")
}

func TestAnActionCannotMakeAWriteThatAPreviewWouldCommit(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		small := refund{Customer: 1, Ticket: 2, Cents: 10}
		for name, nested := range map[string]func(context.Context) error{
			"update": func(ctx context.Context) error { return failed(r.accounts.Update(ctx, 1, add(-10))) },
			"insert": func(ctx context.Context) error { return failed(r.items.Insert(ctx, newItem(1, "a", 1))) },
			"action": func(ctx context.Context) error { return failed(r.refund.Run(ctx, small)) },
		} {
			outer := newAction(w, r.service, name, func(ctx context.Context, _ *occ.Work, _ struct{}) error {
				w.ok(failed(r.refund.Preview(ctx, small)))
				return nested(ctx)
			})
			w.says(failed(outer.Preview(w.ctx, struct{}{})), "a write of its own")
			w.is(failed(outer.Run(w.ctx, struct{}{})), occ.ErrInvalid)
		}
		w.holds(1, 100, 1)
		w.rows("items", 0)
	}, "sqlite")
}

func TestAnActionThatOnlyReadsWaitsIfItAsks(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		for name, ids := range map[string][]int64{"a row": {1}, "nothing": nil} {
			ask := newAction(w, r.service, name, func(ctx context.Context, work *occ.Work, _ struct{}) error {
				occ.AskForApproval(ctx, "is this right?")
				return failed(r.accounts.In(work).GetMany(ctx, ids))
			})
			p, err := ask.Preview(w.ctx, struct{}{})
			w.equal("the preview", []any{p.Held, err}, []any{true, nil})
			review, err := r.Review(w.ctx, w.reviewID(failed(ask.Run(w.ctx, struct{}{}))))
			w.ok(err)
			w.equal("the open reviews", w.reviewIDs(w.ctx, r.service, occ.ReviewOpen), []string{review.ID})
			w.ok(r.Approve(w.ctx, review.ID, review.Approval("ann")))
		}
	})
}

func TestAnActionJoinsTheCallersTransactionAndCannotWaitThere(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		tx, end := r.begin(sql.LevelDefault)
		inTx := r.refund.WithTx(tx)
		w.ok(failed(inTx.Preview(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 60})))
		w.is(failed(inTx.Run(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 60})), occ.ErrInvalid)
		w.ok(failed(inTx.Run(w.ctx, refund{Customer: 1, Ticket: 2, Cents: 10})))
		w.ok(end(true))
		w.holds(1, 90, 2)
		w.rows("items", 1)
	})
}

func TestAnActionTakesNoMoreRoundTripsThanItsWork(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		r := w.refunder(setup{url: proxy.URL, poolSize: 1})
		serial := 0
		fewestTrips := func(call func(in refund, key occ.Option) error) int64 {
			fewest := int64(1 << 30) // the first ones prepare
			for range 3 {
				serial++
				w.sql("DELETE FROM items", "UPDATE accounts SET status = 'new'")
				key := occ.Idempotent(fmt.Sprint(serial), nil)
				fewest = min(fewest, proxy.Measure(func() { w.ok(call(refund{Customer: 1, Ticket: 2, Cents: 1}, key)) }).Trips)
			}
			return fewest
		}
		ofWork := fewestTrips(func(in refund, key occ.Option) error {
			return failed(r.Work(w.ctx, func(ctx context.Context, work *occ.Work) error { return r.decide(ctx, work, in) }, key))
		})
		ofAction := fewestTrips(func(in refund, key occ.Option) error { return failed(r.refund.Run(w.ctx, in, key)) })
		w.equal("the round trips of the action", ofAction, ofWork)
	}, servers...)
}

func TestTheNextHolderOfARowReplaysTheRequestsOfOneThatDied(t *testing.T) {
	each(t, func(w *world) {
		r := w.refunder(setup{})
		in, key := refund{Customer: 1, Ticket: 2, Cents: 30}, occ.Idempotent("refund/7", nil)
		send := func(ctx context.Context) (bool, bool, error) {
			first, err1 := r.refund.Run(ctx, in, key)
			second, err2 := r.accounts.Update(ctx, 3, add(1), occ.Idempotent("bonus/7", nil))
			return first.Replayed, second.Replayed, errors.Join(err1, err2)
		}
		dead := actor(w.ctx, "worker-1")
		_, _, err := send(occ.WithLease(dead, w.acquire(dead, r.service, taskOne).Token))
		w.ok(err)
		w.lapse()

		_, _, err = send(actor(w.ctx, "stranger"))
		w.is(err, occ.ErrKeyReused)
		w.ok(r.accounts.Claim(actor(w.ctx, "worker-2"), taskOne, func(ctx context.Context, _ account) error {
			first, second, err := send(ctx)
			w.equal("both are replays", []any{first, second, err}, []any{true, true, nil})
			w.is(failed(r.accounts.Update(ctx, 3, add(1), occ.Idempotent("bonus/7", "another request"))), occ.ErrKeyReused)
			return nil
		}))
		w.holds(1, 70, 2)
		w.holds(3, 101, 2)
	})
}
