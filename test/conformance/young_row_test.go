package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// A new row's version is the clock in microseconds. So a row that takes over the key of a young one
// has a version that a burst of writes could have reached too.

// recreatingYoungRow makes account 1, and begins a transaction that has made it again a millisecond
// later. A trigger keeps a version that is ahead of the clock, so the test can choose both times.
func (w *world) recreatingYoungRow() (commit func()) {
	w.Helper()
	const create = "INSERT INTO accounts (id, name, balance, owner, version) VALUES (1, 'one', 100, '%s', %d)"
	w.sql(removeOne)
	born := time.Now().Add(100 * time.Millisecond).UnixMicro()
	w.sql(fmt.Sprintf(create, "old", born))

	tx, err := w.raw.BeginTx(w.ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	w.ok(err)
	w.Cleanup(func() { _ = tx.Rollback() })
	w.ok(exec(w.ctx, tx, removeOne))
	w.ok(exec(w.ctx, tx, fmt.Sprintf(create, "new", born+1000)))
	w.poll("SELECT 1", func(int64) bool { return time.Now().UnixMicro() > born+50_000 })
	return sync.OnceFunc(func() { w.ok(tx.Commit()) })
}

// decidingOnBalance lists the calls that run a decision on account 1 which depends only on its balance.
func (w *world) decidingOnBalance(v *service) map[string]func(decision, ...occ.Option) (attempts int, _ error) {
	return map[string]func(decision, ...occ.Option) (int, error){
		"an update": func(decide decision, options ...occ.Option) (int, error) {
			res, err := v.accounts.Update(w.ctx, 1, decide, append(options, occ.DependsOn("balance"))...)
			return res.Attempts, err
		},
		"a work": func(decide decision, options ...occ.Option) (int, error) {
			res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				a, err := v.accounts.In(work).Get(ctx, 1)
				w.ok(err)
				v.accounts.In(work).DependsOn(a, "balance")
				return decide(ctx, a)
			}, options...)
			return res.Attempts, err
		},
	}
}

// openYoung opens a service whose new accounts start at the clock.
func (w *world) openYoung() *service {
	w.guardAccounts(false)
	s := withTriggers
	s.config.OnReview = func(context.Context, occ.Review) {}
	return w.open(s)
}

func TestADecisionOnAYoungRowIsMadeAgainIfATransactionWasReplacingItAtTheRead(t *testing.T) {
	each(t, func(w *world) {
		for name, call := range w.decidingOnBalance(w.openYoung()) {
			// It is slow enough that 1,000 plain writes could have come meanwhile.
			attempts, err := call(meanwhile(w.recreatingYoungRow(), slowly(slow, add(1))))
			w.ok(err)
			if attempts != 2 {
				w.Errorf("%s took %d attempts, want 2", name, attempts)
			}
		}
	}, servers...)
}

func TestAProposalForAYoungRowIsNotApprovedIfATransactionWasReplacingItAtTheRead(t *testing.T) {
	each(t, func(w *world) {
		v := w.openYoung()
		_, err := v.accounts.Update(w.ctx, 1, meanwhile(w.recreatingYoungRow(), add(1)), occ.MaxAttempts(1))
		lost, ok := errors.AsType[*occ.ConflictError](err)
		w.equal("it lost", ok, true)
		approval := occ.Approval{Reviewer: "reviewer", Version: lost.Found, Overwrite: []string{"balance", "owner"}}
		w.is(v.Approve(w.ctx, lost.ReviewID, approval), occ.ErrConflict)
		w.rows("accounts WHERE balance = 100", 3)
	}, servers...)
}

func TestManyPlainHeartbeatsOnAYoungRowCostAtMostOneDecision(t *testing.T) {
	each(t, func(w *world) {
		// The row is a minute old: young, but older than any error in the time of a read.
		w.beforeAdoption("accounts", fmt.Sprint("UPDATE accounts SET version = ", time.Now().Add(-time.Minute).UnixMicro()))
		v := w.openYoung()
		beats := func() {
			for range 40 {
				w.beatPlainly(1)
			}
		}
		for name, call := range w.decidingOnBalance(v) {
			w.sql("DELETE FROM occ_audit") // an entry would show that the row is still the same
			attempts, err := call(func(ctx context.Context, a *account) error {
				beats()
				return add(1)(ctx, a)
			})
			w.ok(err)
			if attempts > 2 {
				w.Errorf("%s took %d attempts, want 2 at most", name, attempts)
			}
		}

		w.Log("and no approval")
		w.sql("DELETE FROM occ_audit")
		before := w.beats(1)
		_, err := v.accounts.Update(w.ctx, 1, func(ctx context.Context, a *account) error {
			occ.AskForApproval(ctx, "unsure")
			return add(1)(ctx, a)
		}, occ.DependsOn("balance"))
		held, ok := errors.AsType[*occ.HeldError](err)
		w.equal("it is held", ok, true)
		beats()
		r, err := v.Review(w.ctx, held.ReviewID)
		w.ok(err)
		w.ok(v.Approve(w.ctx, r.ID, occ.Approval{Reviewer: "reviewer", Version: r.Version}))
		w.rows(fmt.Sprint("accounts WHERE id = 1 AND balance = 103 AND beat = ", before+40), 1)
	}, servers...)
}
