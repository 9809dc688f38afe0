package conformance

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/occkit/occkit/occ"
)

func (e *estate) operator() context.Context {
	return occ.AcrossTenants(occ.WithActor(e.ctx, occ.Actor{ID: "support"}), "ticket 7")
}

// crediting is a work that credits each of some accounts that exists, and gives a reason.
func crediting(v *service, give func(context.Context, string), ids ...int64) func(context.Context, *occ.Work) error {
	return func(ctx context.Context, work *occ.Work) error {
		rows, err := v.accounts.In(work).GetMany(ctx, ids)
		for _, a := range rows {
			if a != nil {
				a.Balance++
			}
		}
		give(ctx, "a secret")
		return err
	}
}

func (w *world) heldWork(ctx context.Context, v *service, ids ...int64) string {
	w.Helper()
	_, err := v.Work(ctx, crediting(v, occ.AskForApproval, ids...))
	held, ok := errors.AsType[*occ.HeldError](err)
	if !ok {
		w.Fatalf("got error %v, want a work that is held", err)
	}
	return held.ReviewID
}

func (w *world) lastReason(ctx context.Context, v *service, id int64) string {
	w.Helper()
	h, err := v.accounts.History(ctx, id, occ.Page{})
	w.ok(err)
	return h.Entries[0].Reason
}

func TestAnOperatorsReviewIsItsRowsTenants(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		key := occ.Idempotent("key", nil)
		held := w.heldFor(e.operator(), v, 1, key)
		work := w.heldWork(e.operator(), v, 1, 3)
		_, err := v.accounts.Update(e.operator(), 3, w.losing(3, status("lost")), occ.MaxAttempts(1))
		w.is(err, occ.ErrNeedsReview)

		r, err := v.Review(e.operator(), work)
		w.ok(err)
		w.equal("the tenant", r.Tenant, "acme")
		w.equal("acme's reviews", len(w.reviewIDs(e.acme, v, occ.ReviewOpen)), 3)
		w.equal("globex's reviews", len(w.reviewIDs(e.globex, v, occ.ReviewOpen)), 0)
		w.equal("the request sent again", w.heldFor(e.operator(), v, 1, key), held)
		w.ok(v.Approve(e.acme, held, occ.Approval{Reviewer: "reviewer", Version: 1}))
		w.equal("a replay", w.replayed(v.accounts.Update(e.operator(), 1, w.never, key)), true)

		w.ok(failed(v.EraseTenant(e.acme)))
		w.rows("occ_reviews", 0)
	})
}

func TestAReviewOfSeveralTenantsIsNobodysToReadAndGoesWithAnyOfThem(t *testing.T) {
	eachDriver(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{config: occ.Config{InheritRecords: true}})
		for _, ctx := range []context.Context{e.acme, e.globex} {
			open, closed := w.heldWork(e.operator(), v, 1, 2), w.heldWork(e.operator(), v, 1, 2)
			w.ok(v.Reject(e.operator(), closed, "reviewer", "a secret"))
			w.equal("a tenant's reviews", len(w.reviewIDs(ctx, v, occ.ReviewOpen)), 0)
			w.is(failed(v.Review(ctx, open)), occ.ErrNotFound)
			w.equal("the operator's reviews", w.reviewIDs(e.operator(), v, occ.ReviewOpen), []string{open})

			w.ok(failed(v.EraseTenant(e.as("initech"))))
			w.rows("occ_reviews", 2)
			w.ok(failed(v.EraseTenant(ctx)))
			w.rows("occ_reviews", 0)
		}
	})
}

func TestAnOperatorsReviewThatRestsOnAnAbsentRowIsJudgedAcrossTenants(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := e.serve(setup{})
		id := w.heldWork(e.operator(), v, 1, 4)
		w.ok(failed(v.accounts.Insert(e.globex, ownAccount(4))))
		approval := occ.Approval{Reviewer: "reviewer", Versions: []int64{0, 1}}
		w.is(v.Approve(e.acme, id, approval), occ.ErrNotFound)
		w.is(v.Approve(e.operator(), id, approval), occ.ErrConflict)
		w.ok(failed(v.EraseTenant(e.acme)))
		w.rows("occ_reviews", 0)
	}, "sqlite")
}

func TestAnOperatorsDecisionIsQuotedOnlyToWhoeverCanReadAllItsRows(t *testing.T) {
	const own = "across tenants: ticket 7"
	t.Run("a column", func(t *testing.T) {
		each(t, func(w *world) {
			e := w.estate(byColumn, false)
			v := e.serve(setup{})
			w.ok(failed(v.Work(e.operator(), crediting(v, occ.Explain, 1, 2))))
			w.equal("the reasons", []string{w.lastReason(e.acme, v, 1), w.lastReason(e.globex, v, 2)}, []string{own, own})
			err := failed(v.accounts.Update(e.globex, 2, w.never, occ.IfVersion(1)))
			conflict, _ := errors.AsType[*occ.ConflictError](err)
			w.equal("the winner's reason", conflict.Winner.Reason, own)

			w.ok(failed(v.Work(e.operator(), crediting(v, occ.Explain, 1, 3))))
			w.equal("the reason for one tenant's rows", w.lastReason(e.acme, v, 1), own+"; a secret")

			id := w.heldWork(e.operator(), v, 1, 2)
			w.ok(v.Approve(e.operator(), id, occ.Approval{Reviewer: "reviewer", Versions: []int64{3, 2}}))
			w.equal("the reason after an approval", w.lastReason(e.globex, v, 2), own)
		})
	})
	t.Run("a guard", func(t *testing.T) {
		each(t, func(w *world) {
			e := w.estate(byColumn, false)
			v := w.capped(setup{
				accounts: occ.TableConfig[account]{TenantColumn: "owner"},
				items:    occ.TableConfig[item]{TenantColumn: "name"},
			})
			w.sql("INSERT INTO items (account_id, name, amount) VALUES (2, 'acme', 1)")
			w.ok(failed(v.items.Delete(e.operator(), itemKey{AccountID: 2, Name: "acme"}, func(ctx context.Context, _ *item) error {
				occ.Explain(ctx, "a secret")
				return nil
			})))
			w.equal("the reason of the touch", w.lastReason(e.globex, v, 2), own)
		})
	})
	t.Run("row security", func(t *testing.T) {
		each(t, func(w *world) {
			e := w.estate(byPolicy, true)
			w.sql("CREATE POLICY support ON accounts USING (current_setting('app.tenant') = '')")
			v := e.serve(setup{})
			w.ok(failed(v.Work(e.operator(), crediting(v, occ.Explain, 1, 2))))
			w.equal("the reason", w.lastReason(e.globex, v, 2), own)

			// The approval of one tenant's rows runs as that tenant, whose users a policy may still keep apart.
			v = e.serve(setup{accounts: occ.TableConfig[account]{TenantColumn: "owner"}})
			review, err := v.Review(e.operator(), w.heldWork(e.operator(), v, 1, 3))
			w.ok(err)
			w.ok(v.Approve(e.operator(), review.ID, review.Approval("reviewer")))
			w.equal("the reason after an approval", w.lastReason(occ.WithTenant(e.acme, "acme"), v, 3), own)
		}, "pgx")
	})
}

func TestADecisionRunsAgainIfItsGuardWasTouchedInAnotherScope(t *testing.T) {
	type scopes struct {
		column            string
		decider, inserter func(*estate) context.Context
	}
	acme := func(e *estate) context.Context { return e.acme }
	globex := func(e *estate) context.Context { return e.globex }
	for name, c := range map[string]scopes{
		"an operator decides":                 {"owner", (*estate).operator, acme},
		"an operator inserts":                 {"owner", acme, (*estate).operator},
		"tenants share the guard":             {"", acme, globex},
		"an operator decides on a shared one": {"", (*estate).operator, acme},
		"an operator inserts on a shared one": {"", acme, (*estate).operator},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(w *world) {
				e := w.estate(byColumn, false)
				v := w.capped(setup{accounts: occ.TableConfig[account]{TenantColumn: c.column, Ignore: []string{"beat"}}})
				res, err := v.accounts.Update(c.decider(e), 1, func(ctx context.Context, a *account) error {
					a.Balance = 200 + w.number("SELECT coalesce(sum(amount), 0) FROM items")
					if occ.AttemptFrom(ctx).Number == 1 {
						w.ok(aside(func() error { return failed(v.items.Insert(c.inserter(e), newItem(1, "a", 7))) }))
					}
					return nil
				})
				w.ok(err)
				w.equal("the attempts and the sum", []int64{int64(res.Attempts), res.Row.Balance}, []int64{2, 207})

				seen := res.Version
				w.ok(failed(v.items.Insert(c.inserter(e), newItem(1, "b", 7))))
				w.is(failed(v.accounts.Update(c.decider(e), 1, add(1), occ.IfVersion(seen))), occ.ErrConflict)
			})
		})
	}
}

func TestAnOldSnapshotOfAGuardThatTenantsShareIsCaught(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byColumn, false)
		v := w.capped(setup{})
		for id, pair := range map[int64][2]context.Context{1: {e.acme, e.globex}, 2: {e.acme, e.operator()}, 3: {e.operator(), e.acme}} {
			tx, end := v.begin(sql.LevelRepeatableRead)
			w.ok(scan(w.ctx, tx, "SELECT count(*) FROM items", new(int64)))
			w.ok(failed(v.items.Insert(pair[0], newItem(id, "a", 60))))
			if exec(w.ctx, tx, "UPDATE accounts SET beat = beat + 1, version = version + 1") != nil {
				w.Skip("this server has snapshot isolation, and refuses the write itself")
			}
			w.is(failed(v.items.WithTx(tx).Insert(pair[1], newItem(id, "b", 60))), occ.ErrConflict)
			w.ok(end(false))
		}
	}, "mysql")
}
