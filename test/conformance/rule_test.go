package conformance

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/occ"
)

func rules(r ...occ.Rule[account]) setup { return setup{accounts: occ.TableConfig[account]{Rules: r}} }

var (
	errOverdrawn = errors.New("the balance must not be negative")
	solvent      = occ.Check("solvent", func(c occ.Change[account]) error {
		if c.New != nil && c.New.Balance < 0 {
			return errOverdrawn
		}
		return nil
	})
	lifecycle = occ.Lifecycle[account, string]{
		State:   func(a account) string { return a.Status },
		Initial: []string{"new"}, Terminal: []string{"closed"},
		Next: map[string][]string{"new": {"open", "held"}, "open": {"closed"}, "held": {"open"}},
	}
	owned = occ.Ownership[account]{
		Owner:      func(a account) string { return a.Owner },
		Supervisor: func(a occ.Actor) bool { return a.ID == "boss" },
	}
)

func owner(id string) decision { return set(func(a *account) { a.Owner = id }) }

func TestARuleHoldsOnEveryPath(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(rules(occ.Check("frozen", func(occ.Change[account]) error { return errRefused })))
		work := func(do func(context.Context, occ.Rows[account, int64, any]) error) error {
			return failed(d.Work(w.ctx, func(ctx context.Context, work *occ.Work) error { return do(ctx, d.accounts.In(work)) }))
		}
		tx, end := d.begin(0)
		joined := failed(d.accounts.WithTx(tx).Insert(w.ctx, newAccount("four")))
		w.ok(end(true))
		for path, err := range map[string]error{
			"update":      failed(d.accounts.Update(w.ctx, 1, add(1))),
			"delete":      failed(d.accounts.Delete(w.ctx, 1, nil)),
			"insert":      failed(d.accounts.Insert(w.ctx, newAccount("four"))),
			"if version":  failed(d.accounts.Update(w.ctx, 1, add(1), occ.IfVersion(1))),
			"lock":        failed(d.accounts.Update(w.ctx, 1, add(1), occ.Lock(time.Minute))),
			"depends on":  failed(d.accounts.Update(w.ctx, 1, add(1), occ.DependsOn())),
			"transaction": joined,
			"work update": work(func(ctx context.Context, rows occ.Rows[account, int64, any]) error {
				a, err := rows.Get(ctx, 1)
				a.Beat++
				return err
			}),
			"work delete": work(func(ctx context.Context, rows occ.Rows[account, int64, any]) error { return rows.Delete(ctx, 1) }),
			"work insert": work(func(_ context.Context, rows occ.Rows[account, int64, any]) error {
				rows.Insert(newAccount("four"))
				return nil
			}),
		} {
			if !errors.Is(err, occ.ErrViolation) || !errors.Is(err, errRefused) {
				w.Errorf("%s: got %v", path, err)
			}
		}
		w.rows("accounts WHERE version = 1", 3)
		w.rows("occ_audit", 0)

		r := w.desk(setup{}).propose(status("held")) // from a process that has no such rule
		w.is(d.approve(r), occ.ErrViolation)
		w.equal("the review", d.show(r.ID).State, occ.ReviewOpen)
	})
}

func TestAViolationNamesEveryRuleAndIsNotRetried(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(rules(lifecycle, solvent))
		res, err := v.accounts.Update(w.ctx, 1, set(func(a *account) { a.Status, a.Balance = "closed", -1 }))
		w.says(err, `accounts 1 breaks rule "lifecycle"`, "open or held", `"solvent": the balance must not be negative`)
		w.equal("attempts", res.Attempts, 1)

		w.ok(failed(v.accounts.Update(w.ctx, 1, status("open"))))
		w.ok(failed(v.accounts.Update(w.ctx, 1, status("closed"))))
		w.says(failed(v.accounts.Update(w.ctx, 1, status("open"))), "final")
		w.ok(failed(v.accounts.Insert(w.ctx, newAccount("four"))))
		w.says(failed(v.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
			return 9, exec(ctx, tx, "INSERT INTO accounts (id, name, status) VALUES (9, 'nine', 'open')")
		})), "must start in new")
		w.rows("accounts", 4)

		typo := lifecycle
		typo.Terminal = []string{"clsoed"}
		w.says(failed(occ.NewTable(w.ctx, w.connect(setup{}).DB, w.accountSpec(), rules(typo).accounts)), "state closed")
	})
}

func TestNobodyGetsRoundOwnership(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(rules(owned))
		update := func(decide decision, options ...occ.Option) error {
			return failed(v.accounts.Update(w.ctx, 1, decide, options...))
		}
		w.says(update(owner("b"), as("a")), "only for itself")
		w.ok(update(owner("a"), as("a")))
		for _, err := range []error{
			update(owner("b"), as("b")), update(owner(""), as("b")), update(add(1), as("b")), update(add(1)), update(owner("")),
			failed(v.accounts.Delete(w.ctx, 1, nil, as("b"))),
			update(owner(""), as("boss")), update(owner(""), as("b"), occ.Override("please")),
		} {
			w.is(err, occ.ErrViolation)
		}
		w.ok(update(owner("b"), as("a")))
		w.is(update(add(1), as("a")), occ.ErrViolation)
		w.ok(update(owner(""), as("b")))
		w.ok(update(owner("dead"), as("dead")))

		late := w.pause(v, 1, status("done"), as("dead"))
		w.is(update(owner(""), as("boss"), occ.Override("")), occ.ErrInvalid)
		w.ok(update(owner(""), as("boss"), occ.Override("no heartbeat")))
		w.is(late(), occ.ErrViolation)
		e := w.history(v, 1)[0]
		w.equal("the audit", []any{e.Actor.ID, e.Override, e.Reason}, []any{"boss", true, "no heartbeat"})

		open := owned
		open.WhileFree = func(c occ.Change[account]) bool { return c.Actor.ID == "planner" }
		w.ok(failed(w.open(rules(open)).accounts.Update(w.ctx, 1, add(1), as("planner"))))
	})
}

func TestOfSixtyFourAgentsExactlyOneClaimsATask(t *testing.T) {
	each(t, func(w *world) {
		services, meet := []*service{w.open(rules(owned)), w.open(rules(owned))}, barrier(64)
		errs := together(64, func(i int) error {
			id := fmt.Sprint(i)
			return failed(services[i%2].accounts.Update(w.ctx, 1, set(func(a *account) { meet(); a.Owner = id }), as(id)))
		})
		w.equal("winners and refusals", []int{count(errs, nil), count(errs, occ.ErrViolation)}, []int{1, 63})
		w.holds(1, 100, 2)
	})
}

// capped opens a service in which an account's items may add up to its balance at most.
func (w *world) capped(s setup) (v *service) {
	check := func(ctx context.Context, tx any, id int64) error {
		var room int64
		err := scan(ctx, tx, fmt.Sprintf(
			"SELECT balance - (SELECT coalesce(sum(amount), 0) FROM items WHERE account_id = %d) FROM accounts WHERE id = %[1]d", id), &room)
		if err == nil && room < 0 {
			return errOverdrawn
		}
		return err
	}
	s.items.Rules = append(s.items.Rules, occ.Guarded("cap", func(i item) occ.Ref { return v.accounts.Ref(i.AccountID) },
		func(ctx context.Context, tx any, c occ.Change[item]) error {
			if c.New == nil {
				return nil
			}
			return check(ctx, tx, c.New.AccountID)
		}))
	s.accounts.Rules = append(s.accounts.Rules, occ.Guarded("cap", func(a account) occ.Ref { return v.accounts.Ref(a.ID) },
		func(ctx context.Context, tx any, c occ.Change[account]) error { return check(ctx, tx, c.Old.ID) }))
	v = w.open(s)
	return v
}

func TestTwoInsertsThatTouchOnlyTheChildTableCannotBothPassACap(t *testing.T) {
	each(t, func(w *world) {
		v, meet := w.capped(setup{}), barrier(2)
		errs := together(2, func(i int) error {
			return failed(v.items.Insert(w.ctx, func(ctx context.Context, tx any) (itemKey, error) {
				if !w.on(dburl.SQLite) { // which has one writer at a time
					defer meet()
				}
				return newItem(1, fmt.Sprint(i), 60)(ctx, tx)
			}))
		})
		w.equal("commits and refusals", []int{count(errs, nil), count(errs, errOverdrawn)}, []int{1, 1})
		w.rows("items", 1)
		w.equal("the guard's history", steps(w.history(v, 1)), "[touch 1-2]")

		errs = together(12, func(i int) error { return failed(v.items.Insert(w.ctx, newItem(2, fmt.Sprint(i), 10))) })
		w.equal("commits and refusals", []int{count(errs, nil), count(errs, errOverdrawn)}, []int{10, 2})
	})
}

func TestEveryWriteThatARuleGovernsRaisesItsGuardOnce(t *testing.T) {
	each(t, func(w *world) {
		v, key := w.capped(rules(solvent)), itemKey{AccountID: 1, Name: "a"}
		lower := w.pause(v, 1, add(-50)) // fine on what it saw
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 60))))
		w.is(lower(), occ.ErrViolation)
		w.says(failed(v.accounts.Update(w.ctx, 1, add(-200))), `"solvent"`, `"cap"`)

		grow := func(_ context.Context, i *item) error { i.Amount += 30; return nil }
		w.ok(failed(v.items.Update(w.ctx, key, grow)))
		w.is(failed(v.items.Update(w.ctx, key, grow)), errOverdrawn)
		w.ok(failed(v.Work(w.ctx, func(ctx context.Context, work *occ.Work) error {
			v.items.In(work).Insert(newItem(1, "b", 50))
			a, err := v.accounts.In(work).Get(ctx, 1)
			a.Balance += 40
			return err
		})))
		w.ok(failed(v.items.Delete(w.ctx, key, nil)))
		w.equal("the guard's history", steps(w.history(v, 1)), "[touch 4-5 update 3-4 touch 2-3 touch 1-2]")
	})
}

func TestARuleIsNotJudgedOnACallersOldSnapshot(t *testing.T) {
	eachDriver(t, func(w *world) {
		v := w.capped(setup{})
		tx, end := v.begin(sql.LevelRepeatableRead)
		w.ok(scan(w.ctx, tx, "SELECT count(*) FROM items", new(int64)))
		w.ok(failed(v.items.Insert(w.ctx, newItem(1, "a", 60))))
		w.is(failed(v.items.WithTx(tx).Insert(w.ctx, newItem(1, "b", 60))), occ.ErrConflict)
		_ = end(true) // MariaDB may have ended it
		w.rows("items", 1)
	}, servers...)
}

func TestARulesFailedQueryIsNoVerdict(t *testing.T) {
	each(t, func(w *world) {
		var swallow atomic.Bool
		v := w.open(rules(occ.Guarded("broken", func(account) occ.Ref { return occ.Ref{} },
			func(ctx context.Context, tx any, _ occ.Change[account]) error {
				if err := exec(ctx, tx, "SELECT nothing FROM accounts"); !swallow.Load() {
					return err
				}
				return nil
			})))
		for range 2 {
			if err := failed(v.accounts.Update(w.ctx, 1, add(1))); err == nil || errors.Is(err, occ.ErrViolation) {
				w.Errorf("got %v", err)
			}
			swallow.Store(true)
		}
		w.holds(1, 100, 1)
	})
}
