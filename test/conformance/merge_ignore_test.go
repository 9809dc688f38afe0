package conformance

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

// beating is a setup in which an account's beat and note cost nobody a decision.
func beating() setup {
	return setup{accounts: occ.TableConfig[account]{Ignore: []string{"beat", "note"}}}
}

var heartbeat = set(func(a *account) { a.Beat++ })

// beat is a heartbeat through occ, from a goroutine of its own.
func (w *world) beat(v *service, id int64) {
	w.Helper()
	w.ok(aside(func() error { return failed(v.accounts.Update(w.ctx, id, heartbeat)) }))
}

func (w *world) beatPlainly(id int64) {
	w.Helper()
	w.sql(fmt.Sprint("UPDATE accounts SET beat = beat + 1, version = version + 1 WHERE id = ", id))
}

func (w *world) beats(id int64) int64 {
	w.Helper()
	return w.number(fmt.Sprint("SELECT beat FROM accounts WHERE id = ", id))
}

// meanwhile is decide, during whose first attempt something else happens.
func meanwhile[Row any](happen func(), decide func(context.Context, *Row) error) func(context.Context, *Row) error {
	return func(ctx context.Context, row *Row) error {
		if occ.AttemptFrom(ctx).Number == 1 {
			happen()
		}
		return decide(ctx, row)
	}
}

func TestAHeartbeatCostsAnUpdateOrADeleteNoDecision(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(beating())
		both := func(id int64) func() { return func() { w.beat(v, id); w.beatPlainly(id) } }
		res, err := v.accounts.Update(w.ctx, 1, meanwhile(both(1), add(5)))
		w.ok(err)
		w.equal("attempts, and the beat in the result and the table", []any{res.Attempts, res.Row.Beat, w.beats(1)}, []any{1, 2, 2})
		w.holds(1, 105, 4)
		h, err := v.accounts.History(w.ctx, 1, occ.Page{})
		w.ok(err)
		w.equal("the history", []any{steps(h.Entries), h.Entries[0].Columns}, []any{"[update 3-4 outside 2-3 update 1-2]", []string{"balance"}})

		res, err = v.accounts.Delete(w.ctx, 2, meanwhile(both(2), add(0)))
		w.ok(err)
		w.equal("attempts of the delete", res.Attempts, 1)
		w.rows("accounts WHERE id = 2", 0)

		for _, outcome := range []error{nil, errRefused} {
			decisions := 0
			w.is(failed(v.accounts.Update(w.ctx, 3, meanwhile(both(3), func(context.Context, *account) error { decisions++; return outcome }))), outcome)
			w.equal("decisions that changed nothing", decisions, 1)
		}
	})
}

func TestAHeartbeatHidesNoOtherChange(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(beating())
		busy := func(id int64) func() { return func() { w.beat(v, id); w.interfere(id); w.beat(v, id) } }
		res, err := v.accounts.Update(w.ctx, 1, meanwhile(busy(1), status("done")))
		w.ok(err)
		w.equal("attempts of the update", res.Attempts, 2)
		res, err = v.accounts.Delete(w.ctx, 2, meanwhile(busy(2), add(0)))
		w.ok(err)
		w.equal("attempts of the delete", res.Attempts, 2)
	})
}

func TestAHeartbeatDoesNotHideThatWhatARowGuardsHasChanged(t *testing.T) {
	each(t, func(w *world) {
		for _, noAudit := range []bool{false, true} {
			s := beating()
			s.accounts.NoAudit = noAudit
			v := w.capped(s)
			inWork := func(do func(context.Context, *occ.Work, *account)) {
				w.ok(aside(func() error {
					return failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
						a, err := v.accounts.In(work).Get(ctx, 1)
						do(ctx, work, a)
						return err
					}))
				}))
			}
			touch := func(ctx context.Context, work *occ.Work) { w.ok(failed(v.accounts.In(work).Touch(ctx, 1))) }
			for name, happen := range map[string]func(){
				"a guarded insert": func() {
					inWork(func(_ context.Context, work *occ.Work, _ *account) { v.items.In(work).Insert(newItem(1, "a", 1)) })
				},
				"one with a beat": func() {
					inWork(func(_ context.Context, work *occ.Work, a *account) {
						v.items.In(work).Insert(newItem(1, "a", 1))
						a.Beat++
					})
				},
				"a touch with a beat": func() { inWork(func(ctx context.Context, work *occ.Work, a *account) { touch(ctx, work); a.Beat++ }) },
				"touches that cancel out": func() {
					inWork(func(ctx context.Context, work *occ.Work, a *account) { touch(ctx, work); a.Balance++ })
					inWork(func(ctx context.Context, work *occ.Work, a *account) { touch(ctx, work); a.Balance-- })
				},
			} {
				res, err := v.accounts.Update(w.ctx, 1, meanwhile(func() { happen(); w.beat(v, 1) }, add(1)))
				w.ok(err)
				w.equal("attempts of an update beside "+name, res.Attempts, 2)
				w.sql("DELETE FROM items")
			}
		}
	})
}

func TestAWorkThatTouchesARowPassesOnlyOverWritesThatAreKnownToBeHeartbeats(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(beating())
		for i, happen := range []func(){func() { w.beat(v, 1) }, func() { w.beatPlainly(1) }} {
			res, err := v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				a, err := v.accounts.In(work).Touch(ctx, 1)
				w.ok(err)
				v.accounts.In(work).DependsOn(a, "status")
				return meanwhile(happen, add(0))(ctx, a)
			})
			w.ok(err)
			w.equal("attempts", res.Attempts, i+1)
		}
	})
}

func TestTwoWritersOfOneIgnoredColumnStillConflict(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(beating())
		res, err := v.accounts.Update(w.ctx, 1, meanwhile(func() { w.beat(v, 1) }, heartbeat))
		w.ok(err)
		w.equal("attempts and beats", []any{res.Attempts, w.beats(1)}, []any{2, 2})

		res, err = v.accounts.Update(w.ctx, 1, meanwhile(func() { w.beat(v, 1) }, set(func(a *account) { a.Note = new("n") })))
		w.ok(err)
		w.equal("attempts and beats of a writer of another", []any{res.Attempts, w.beats(1)}, []any{1, 3})

		res, err = v.accounts.Update(w.ctx, 1, meanwhile(func() { w.beat(v, 1) }, add(1)), occ.DependsOn("beat"))
		w.ok(err)
		w.equal("attempts of a decision that depends on it", res.Attempts, 2)
	})
}

func TestRulesSeeTheHeartbeatThatADecisionMissed(t *testing.T) {
	each(t, func(w *world) {
		s := beating()
		s.accounts.Rules = []occ.Rule[account]{occ.Check("only the silent are dead", func(c occ.Change[account]) error {
			if c.New.Status == "dead" && c.New.Beat > 0 {
				return errRefused
			}
			return nil
		})}
		v := w.open(s)
		w.is(failed(v.accounts.Update(w.ctx, 1, meanwhile(func() { w.beat(v, 1) }, status("dead")))), errRefused)
		w.rows("accounts WHERE status = 'dead'", 0)
	})
}

func TestAWorkBesideAHeartbeatDecidesOnceAndIsNeverWaitedFor(t *testing.T) {
	each(t, func(w *world) {
		s := beating()
		config, waits := patient()
		slow := w.open(s)
		s.config = config
		fast := w.open(s)
		for _, options := range [][]occ.Option{nil, {occ.TakeTurn()}} {
			res, err := slow.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
				rows, err := slow.accounts.In(work).GetMany(ctx, []int64{1, 2})
				w.ok(err)
				rows[0].Balance += rows[1].Balance
				for range 25 {
					w.beat(fast, 1)
				}
				w.beat(fast, 2)
				w.beatPlainly(2)
				return nil
			}, options...)
			w.ok(err)
			w.equal("decisions, and waits of the heartbeat", []any{res.Attempts, len(waits)}, []any{1, 0})
		}
		w.equal("beats", []any{w.beats(1), w.beats(2)}, []any{50, 4})
		w.holds(1, 300, 53)
	})
}

func TestAHeartbeatNeverWaitsBehindATurn(t *testing.T) {
	each(t, func(w *world) {
		s := beating()
		config, waits := patient()
		s.config = config
		here, there := w.open(s), w.open(s)
		holder := w.pause(here, 1, add(1), occ.TakeTurn())
		before := len(waits)
		w.beat(here, 1)
		w.beat(there, 1)
		w.equal("waits", len(waits), before)

		// One that has lost to another queues only with heartbeats.
		for _, v := range []*service{here, there} {
			w.ok(failed(v.accounts.Update(w.ctx, 1, meanwhile(func() { w.beatPlainly(1) }, heartbeat))))
		}
		w.equal("beats", w.beats(1), 6)

		// Any other writer still does.
		writer := start(func() error { return failed(there.accounts.Update(w.ctx, 1, add(1))) })
		w.until("SELECT count(*) FROM occ_turns", 2)
		w.ok(errors.Join(holder(), writer()))
		w.holds(1, 102, 9)
	})
}

func TestIfVersionPassesOnlyOverWritesThatAreKnownToBeHeartbeats(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(beating())
		try := func(between func(), decide decision) error {
			version := w.number("SELECT version FROM accounts WHERE id = 1")
			between()
			return failed(v.accounts.Update(w.ctx, 1, decide, occ.IfVersion(version)))
		}
		beat := func() { w.beat(v, 1) }
		w.ok(try(func() { beat(); beat() }, add(1)))
		w.ok(try(beat, meanwhile(beat, add(1))))
		w.holds(1, 102, 7)

		for name, between := range map[string]func(){
			"plain SQL":           func() { w.beatPlainly(1) },
			"plain SQL, and then": func() { beat(); w.beatPlainly(1); beat() },
			"another column":      func() { w.ok(failed(v.accounts.Update(w.ctx, 1, add(1)))); beat() },
			"both at once":        func() { w.ok(failed(v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Beat++; a.Balance++ })))) },
			"a pruned history":    func() { beat(); w.sql("DELETE FROM occ_audit") },
		} {
			w.equal("a conflict after "+name, errors.Is(try(between, w.never), occ.ErrConflict), true)
		}
		w.is(try(beat, heartbeat), occ.ErrConflict)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.IfVersion(1000))), occ.ErrConflict)

		w.beat(v, 2)
		w.ok(failed(v.accounts.Delete(w.ctx, 2, nil, occ.IfVersion(1))))
	})
}

func TestIfVersionDoesNotPassOverAHeartbeatWhoseTriggerChangedMore(t *testing.T) {
	each(t, func(w *world) {
		w.alter(dialects{
			postgres: plpgsql("BEFORE UPDATE ON accounts", "NEW.balance = NEW.balance - 1; RETURN NEW"),
			mysql:    []string{"CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.balance = NEW.balance - 1"},
			sqlite:   []string{"CREATE TRIGGER t AFTER UPDATE OF beat ON accounts BEGIN UPDATE accounts SET balance = balance - 1 WHERE id = NEW.id; END"},
		})
		v := w.open(beating())
		w.beat(v, 1)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.never, occ.IfVersion(1))), occ.ErrConflict)
	})
}

func TestAHeartbeatCostsNoApproval(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(beating())
		r := d.propose(status("done"))
		w.beat(d.service, 1)
		w.ok(d.approve(r))
		w.rows("accounts WHERE status = 'done' AND beat = 1", 1)

		r = d.propose(status("again"))
		w.beat(d.service, 1)
		w.interfere(1)
		w.is(d.approve(r), occ.ErrConflict)

		r = d.propose(status("again"))
		w.ok(failed(d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error { return failed(d.accounts.In(work).Touch(ctx, 1)) })))
		w.is(d.approve(r), occ.ErrConflict)

		// The reviewer has to confirm that it overwrites an ignored column, and cannot if that is a number.
		r = d.propose(set(func(a *account) { a.Note = new("the agent's") }))
		w.ok(failed(d.accounts.Update(w.ctx, 1, set(func(a *account) { a.Note = new("another's") }))))
		w.is(d.approve(r, "note"), occ.ErrConflict)
		w.ok(d.approve(d.show(r.ID), "note"))
		r = d.propose(set(func(a *account) { a.Beat = 50 }))
		w.beat(d.service, 1)
		w.is(d.approve(d.show(r.ID), "beat"), occ.ErrConflict)

		asking := func(ctx context.Context, _ *account) error { occ.AskForApproval(ctx, "why"); return nil }
		held, _ := errors.AsType[*occ.HeldError](failed(d.accounts.Delete(w.ctx, 2, asking)))
		w.beat(d.service, 2)
		r = d.show(held.ReviewID)
		w.beatPlainly(2)
		w.ok(d.approve(r))
		w.rows("accounts WHERE id = 2", 0)

		held, _ = errors.AsType[*occ.HeldError](failed(d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			rows, err := d.accounts.In(work).GetMany(ctx, []int64{1, 3})
			w.ok(err)
			rows[1].Balance = 7
			return asking(ctx, nil)
		})))
		r = d.show(held.ReviewID)
		w.beat(d.service, 1)
		w.beat(d.service, 3)
		w.ok(d.Approve(w.ctx, r.ID, occ.Approval{Reviewer: "reviewer", Versions: mapped(r.Rows, func(row occ.ReviewRow) int64 { return row.Version })}))
		w.holds(3, 7, 3)
	})
}

func TestOnlyAnOrdinaryColumnCanBeIgnored(t *testing.T) {
	each(t, func(w *world) {
		v := w.connect(setup{})
		w.ok(v.Migrate(w.ctx))
		for _, name := range []string{"pulse", "id", "version"} {
			w.says(failed(occ.NewTable(w.ctx, v.DB, w.accountSpec(), occ.TableConfig[account]{Ignore: []string{name}})), name)
		}
	}, "sqlite")
}
