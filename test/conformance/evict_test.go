package conformance

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// eventually repeats a look at what other processes report, until that is as wanted.
func (w *world) eventually(what string, look func() any, want any) {
	w.Helper()
	for got := look(); !same(got, want); got = look() {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-w.ctx.Done():
			w.Fatalf("%s: still %v, want %v", what, got, want)
		}
	}
}

func (w *world) statusOf(ctx context.Context, v *service, id int64) occ.RowStatus {
	w.Helper()
	status, err := v.accounts.Status(ctx, id)
	w.ok(err)
	return status
}

// turnOf returns who has the turn on account 1 and how many wait, or nil.
func (w *world) turnOf(v *service) any {
	w.Helper()
	if turn := w.statusOf(w.ctx, v, 1).Turn; turn != nil {
		return []any{turn.Actor, turn.Waiting}
	}
	return nil
}

func (w *world) lastEntry(ctx context.Context, v *service, id int64) occ.Entry {
	w.Helper()
	h, err := v.accounts.History(ctx, id, occ.Page{Limit: 1})
	w.ok(err)
	return h.Entries[0]
}

func TestEvictEndsALeaseAndFencesItsHolder(t *testing.T) {
	each(t, func(w *world) {
		g, onCall := w.gate(setup{}), w.open(setup{accounts: occ.TableConfig[account]{NoAudit: true}})
		dana, worker := actor(w.ctx, "dana"), actor(w.ctx, "worker")
		w.ok(onCall.accounts.Evict(dana, 1))
		w.equal("the status of a free row", w.statusOf(w.ctx, onCall, 1), occ.RowStatus{})
		w.holds(1, 100, 1)

		held := g.held(g.update(1, add(-60)))
		stuck := w.acquire(worker, g.service, taskOne, occ.LeaseFor(time.Hour))
		status := w.statusOf(w.ctx, onCall, 1)
		w.equal("the status", []any{status.Lease.Actor, status.Lease.Token, len(status.Reviews), status.Reviews[0].ID},
			[]any{"worker", "", 1, held.ID})

		w.is(onCall.accounts.Evict(w.ctx, 1), occ.ErrInvalid)
		w.is(onCall.accounts.Evict(dana, 9), occ.ErrNotFound)
		w.is(onCall.Evict(dana, "accounts", "one"), occ.ErrInvalid)
		w.is(onCall.Evict(dana, "nothing", "1"), occ.ErrInvalid)
		w.equal("the leases", w.leased(w.ctx, onCall), []string{"1"})

		w.ok(onCall.Evict(dana, "accounts", "1"))
		w.is(failed(g.accounts.Update(occ.WithLease(worker, stuck.Token), 2, add(1))), occ.ErrLeaseLost)
		w.is(failed(g.Renew(worker, stuck.Token)), occ.ErrLeaseLost)
		w.holds(2, 100, 1)
		entry := w.lastEntry(w.ctx, g.service, 1)
		w.equal("the entry", []any{entry.Op, entry.Actor.ID, entry.Reason}, []any{occ.OpTouch, "dana", `evicted the lease of "worker"`})
		w.equal("the next claim's count", w.acquire(w.ctx, onCall, taskOne).Unfinished, 1)
	})
}

func TestEvictLetsTheWaitersOfEveryProcessGoOnAndTheHolderDecidesAgain(t *testing.T) {
	each(t, func(w *world) {
		stuck, other, onCall := w.open(setup{}), w.open(setup{}), w.open(setup{})
		var seen []int64
		resume := w.pause(stuck, 1, set(func(a *account) {
			seen = append(seen, a.Balance)
			a.Balance += 100
		}), occ.TakeTurn(), as("hung"))
		var waits []func() error
		for _, v := range []*service{stuck, stuck, other} {
			waits = append(waits, start(func() error { return failed(v.accounts.Update(w.ctx, 1, add(1))) }))
		}
		w.eventually("the turn", func() any { return w.turnOf(onCall) }, []any{"hung", 3})
		turns, err := onCall.Turns(w.ctx)
		w.ok(err)
		w.equal("the list", turns, []occ.Turn{*w.statusOf(w.ctx, onCall, 1).Turn})

		w.ok(onCall.accounts.Evict(actor(w.ctx, "dana"), 1))
		if turn := w.statusOf(w.ctx, onCall, 1).Turn; turn != nil && turn.Actor == "hung" {
			w.Error("the evicted holder is still shown")
		}
		for _, wait := range waits {
			w.ok(wait())
		}
		w.ok(resume())
		w.equal("what the old holder decided on", seen, []int64{100, 103})
		w.holds(1, 203, 6)
		w.eventually("the turn", func() any { return w.turnOf(onCall) }, nil)
	})
}

func TestAnEvictedDecisionCannotCommitEvenIfNobodyElseWrites(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{accounts: occ.TableConfig[account]{Ignore: []string{"beat"}}})
		for _, also := range []occ.Option{occ.TakeTurn(), occ.DependsOn("balance")} {
			resume := w.pause(v, 1, add(1), occ.TakeTurn(), occ.MaxAttempts(1), as("hung"), also)
			w.ok(v.accounts.Evict(actor(w.ctx, "dana"), 1))
			w.is(resume(), occ.ErrConflict)
			w.equal("the reason", w.lastEntry(w.ctx, v, 1).Reason, `evicted the turn of "hung"`)
		}
		w.holds(1, 100, 3)
	})
}

func TestAnEvictionFromASharedRowFencesTheDecisionOfAnotherTenant(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		dana := actor(w.ctx, "dana")
		for _, evictor := range []context.Context{occ.WithTenant(dana, "globex"), dana} {
			w.acquire(evictor, v, taskOne)
			_, err := v.accounts.Update(occ.WithTenant(w.ctx, "acme"), 1, func(_ context.Context, a *account) error {
				a.Balance++
				return aside(func() error { return v.accounts.Evict(evictor, 1) })
			}, occ.MaxAttempts(1), occ.DependsOn("balance"))
			w.is(err, occ.ErrConflict)
		}
	})
}

func TestEvictFreesALineThatSharesCommitsAndHasNoTicket(t *testing.T) {
	each(t, func(w *world) {
		v, onCall := w.open(setup{accounts: occ.TableConfig[account]{ShareCommits: true}}), w.open(setup{})
		resume := w.pause(v, 1, add(1), as("hung"))
		wait := start(func() error { return failed(v.accounts.Update(w.ctx, 1, add(1))) })
		w.eventually("the turn", func() any { return w.turnOf(onCall) }, []any{"hung", 1})
		w.rows("occ_turns", 0)
		w.ok(onCall.accounts.Evict(actor(w.ctx, "dana"), 1))
		w.ok(errors.Join(wait(), resume()))
		w.holds(1, 102, 4)
	}, "sqlite")
}

func TestATurnThatBeginsAfterAnEvictionIsNotEndedByIt(t *testing.T) {
	each(t, func(w *world) {
		v, onCall := w.open(setup{}), w.open(setup{})
		w.acquire(w.ctx, v, taskOne)
		w.ok(onCall.accounts.Evict(actor(w.ctx, "dana"), 1))

		resume := w.pause(v, 1, add(1), occ.TakeTurn(), as("next"))
		w.eventually("the turn", func() any { return w.turnOf(onCall) }, []any{"next", 0})
		// A process looks for evictions before each report.
		reported := w.number("SELECT max(expires_at) FROM occ_contention")
		w.poll("SELECT max(expires_at) FROM occ_contention", func(expiry int64) bool { return expiry > reported })
		w.equal("the turn", w.turnOf(onCall), []any{"next", 0})
		w.ok(resume())
	}, "sqlite")
}

func TestAnOperatorSeesAndEvictsATenantsHolders(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		operator := occ.AcrossTenants(actor(w.ctx, "dana"), "incident 12")
		stuck := w.acquire(e.acme, v, offering(1))
		deciding, proceed := make(chan struct{}), make(chan struct{})
		wait := start(func() error {
			return failed(v.accounts.Update(e.acme, 1, func(context.Context, *account) error {
				close(deciding)
				<-proceed
				return errRefused
			}, occ.TakeTurn(), occ.MaxAttempts(1)))
		})
		receive(w, deciding)

		status := w.statusOf(operator, v, 1)
		w.equal("the status", []string{status.Lease.Tenant, status.Turn.Tenant, status.Turn.Actor}, []string{"acme", "acme", "agent"})
		for ctx, want := range map[context.Context]int{operator: 1, e.acme: 1, e.globex: 0, w.ctx: 0} {
			turns, err := v.Turns(ctx)
			w.equal("the turns", []any{len(turns), err}, []any{want, nil})
		}

		w.ok(v.accounts.Evict(operator, 1))
		w.is(failed(v.Renew(e.acme, stuck.Token)), occ.ErrLeaseLost)
		w.equal("the reason", w.lastEntry(e.acme, v, 1).Reason, `evicted the lease of "agent" and the turn of "agent"; across tenants: incident 12`)
		close(proceed)
		w.is(wait(), errRefused)
	})
}
