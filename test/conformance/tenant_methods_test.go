package conformance

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// A visit is globex's, to a service in which acme has written account 1, made account 4 and
// deleted account 3, each under a key, and has an answer, a review and a lease.
type visit struct {
	*estate
	v             *service
	review, token string
}

// blind reports whether occ has no way to tell whose a key or a token is.
func (p *visit) blind() bool { return p.unnamed && p.style == byPolicy }

func (p *visit) missing(err error) {
	p.Helper()
	p.is(err, occ.ErrNotFound)
}

// inWork returns the error of a work.
func (p *visit) inWork(do func(ctx context.Context, rows occ.Rows[account, int64, any]) error) error {
	return failed(p.v.Work(p.globex, func(ctx context.Context, work *occ.Work) error { return do(ctx, p.v.accounts.In(work)) }))
}

// fresh checks the outcome of a request that is the same as one of acme's. Where occ cannot
// tell the two tenants apart, it must refuse.
func (p *visit) fresh(replayed bool, err error) {
	p.Helper()
	if p.blind() {
		p.is(err, occ.ErrInvalid)
		p.says(err, "WithTenant")
	} else if p.ok(err); replayed {
		p.Fatal("it got the replay of another tenant's request")
	}
}

func (p *visit) notInTx(get func(tx any) error) {
	tx, end := p.v.begin(sql.LevelDefault)
	p.missing(get(tx))
	p.ok(end(true))
}

// visits has what a second tenant may expect of each method. Nil is for those that reach no data.
var visits = map[string]func(p *visit){
	"DB.Close": nil, "DB.Migrate": nil, "DB.Tables": nil,
	"Table.Columns": nil, "Table.DB": nil, "Table.KeyOf": nil, "Table.Name": nil, "Table.Next": nil, "Table.Ref": nil,

	"Table.Get": func(p *visit) { p.missing(failed(p.v.accounts.Get(p.globex, 1))) },
	"Table.Find": func(p *visit) {
		rows, err := p.v.accounts.Find(p.globex, func(ctx context.Context, tx any) ([]account, error) {
			var first account
			err := scan(ctx, tx, "SELECT id, owner FROM accounts ORDER BY id LIMIT 1", &first.ID, &first.Owner)
			return []account{first}, err
		})
		p.ok(err)
		p.equal("a row of acme's", slices.ContainsFunc(rows, func(a account) bool { return a.Owner == "acme" }), false)
	},
	"Table.Update": func(p *visit) {
		for _, option := range []occ.Option{
			occ.NoTurn(), occ.TakeTurn(), occ.Lock(0), occ.Lock(time.Hour), occ.IfVersion(1), occ.IfVersion(2), occ.DependsOn("status"), occ.Override("why"),
		} {
			p.missing(failed(p.v.accounts.Update(p.globex, 1, p.never, option)))
		}
		if res, err := p.v.accounts.Update(p.globex, 1, p.never, occ.Idempotent("update", nil)); p.blind() {
			p.fresh(res.Replayed, err)
		} else {
			p.missing(err)
		}
	},
	"Table.Delete": func(p *visit) {
		p.missing(failed(p.v.accounts.Delete(p.globex, 1, nil)))
		p.missing(failed(p.v.accounts.Delete(p.globex, 1, p.never, occ.Lock(time.Hour))))
	},
	"Table.Insert": func(p *visit) {
		res, err := p.v.accounts.Insert(p.globex, ownAccount(5), occ.Idempotent("insert", nil))
		p.fresh(res.Replayed, err)
		res, err = p.v.accounts.Insert(p.globex, func(context.Context, any) (int64, error) { return 1, nil })
		p.is(err, occ.ErrInvalid)
		p.equal("the row", res.Row, account{})
	},
	"Table.History": func(p *visit) {
		for _, id := range []int64{1, 3, 4} {
			p.equal("the history", p.trail(p.v.accounts.History(p.globex, id, occ.Page{})), "[]")
		}
	},
	"DB.History": func(p *visit) {
		for _, q := range []occ.HistoryQuery{{Table: "accounts", Key: "1"}, {Table: "accounts", Key: "3"}, {Actor: "agent"}} {
			h, err := p.v.History(p.globex, q)
			p.equal("the history", []any{p.trail(h, err), h.Next}, []any{"[]", ""})
		}
	},
	"DB.PlanRevert": func(p *visit) {
		plan, err := p.v.PlanRevert(p.globex, occ.HistoryQuery{Actor: "agent"})
		p.equal("the plan", []any{statuses(plan.Operations), err}, []any{"", nil})
	},
	"DB.Revert": func(p *visit) {
		plan, err := p.v.PlanRevert(p.acme, occ.HistoryQuery{Actor: "agent"})
		p.ok(err)
		report, _ := p.v.Revert(p.globex, plan) // which is refused, unless occ cannot tell the tenants apart
		p.equal("reverted", []int{plan.Count(occ.RevertReady), report.Count(occ.RevertDone)}, []int{3, 0})
	},
	"Table.At": func(p *visit) {
		for _, id := range []int64{1, 3, 4} {
			p.missing(failed(p.v.accounts.At(p.globex, id, time.Now())))
		}
	},
	"DB.PruneHistory": func(p *visit) {
		if !p.unnamed { // or it is the service's own housekeeping
			p.is(failed(p.v.PruneHistory(p.globex, time.Minute)), occ.ErrInvalid)
		}
	},
	"DB.EraseTenant": func(p *visit) {
		if _, err := p.v.EraseTenant(p.globex); p.unnamed {
			p.is(err, occ.ErrInvalid)
		} else {
			p.ok(err)
		}
	},
	"Table.EraseRecords": func(p *visit) {
		for _, id := range []int64{1, 3, 4} {
			p.missing(failed(p.v.accounts.EraseRecords(p.globex, id)))
		}
	},
	"DB.Once": func(p *visit) {
		_, replayed, err := p.v.Once(p.globex, "once", nil, answering("globex's"))
		p.fresh(replayed, err)
	},
	"Table.WithTx": func(p *visit) {
		p.notInTx(func(tx any) error { return failed(p.v.accounts.WithTx(tx).Update(p.globex, 1, p.never)) })
	},
	"DB.WithTx": func(p *visit) {
		p.notInTx(func(tx any) error { return failed(p.v.WithTx(tx).Review(p.globex, p.review)) })
	},

	"DB.Work": func(p *visit) {
		res, err := p.v.Work(p.globex, func(context.Context, *occ.Work) error { return nil }, occ.Idempotent("work", nil))
		p.fresh(res.Replayed, err)
	},
	"Table.In": func(p *visit) { // a commit that rests on the row's absence
		p.ok(p.inWork(func(ctx context.Context, rows occ.Rows[account, int64, any]) error {
			p.missing(failed(rows.Get(ctx, 1)))
			return failed(rows.Touch(ctx, 2))
		}))
	},
	"Rows.Get": func(p *visit) {
		p.missing(p.inWork(func(ctx context.Context, rows occ.Rows[account, int64, any]) error { return failed(rows.Get(ctx, 1)) }))
	},
	"Rows.Touch": func(p *visit) {
		p.missing(p.inWork(func(ctx context.Context, rows occ.Rows[account, int64, any]) error { return failed(rows.Touch(ctx, 1)) }))
	},
	"Rows.Delete": func(p *visit) {
		p.missing(p.inWork(func(ctx context.Context, rows occ.Rows[account, int64, any]) error { return rows.Delete(ctx, 1) }))
	},
	"Rows.GetMany": func(p *visit) {
		p.ok(p.inWork(func(ctx context.Context, rows occ.Rows[account, int64, any]) error {
			got, err := rows.GetMany(ctx, []int64{1, 2, 4})
			p.ok(err)
			p.equal("the rows found", []bool{got[0] != nil, got[1] != nil, got[2] != nil}, []bool{false, true, false})
			return nil
		}))
	},
	"Rows.Insert": func(p *visit) {
		p.is(p.inWork(func(_ context.Context, rows occ.Rows[account, int64, any]) error {
			rows.Insert(func(context.Context, any) (int64, error) { return 1, nil })
			return nil
		}), occ.ErrInvalid)
	},
	"Rows.DependsOn": func(p *visit) {
		p.is(p.inWork(func(_ context.Context, rows occ.Rows[account, int64, any]) error {
			rows.DependsOn(&account{ID: 1}, "status")
			return nil
		}), occ.ErrInvalid)
	},

	"DB.Reviews":    func(p *visit) { p.equal("the reviews", len(p.reviewIDs(p.globex, p.v, occ.ReviewOpen)), 0) },
	"DB.Review":     func(p *visit) { p.missing(failed(p.v.Review(p.globex, p.review))) },
	"DB.Reject":     func(p *visit) { p.missing(p.v.Reject(p.globex, p.review, "reviewer", "no")) },
	"DB.SendBack":   func(p *visit) { p.missing(p.v.SendBack(p.globex, p.review, "reviewer", "no")) },
	"DB.ReviewWith": func(p *visit) { p.missing(failed(p.v.ReviewWith(p.globex, p.review, struct{}{}))) },
	"DB.CountReviews": func(p *visit) {
		n, err := p.v.CountReviews(p.globex, occ.ReviewQuery{})
		p.equal("the count", []any{n, err}, []any{0, nil})
	},
	"DB.Approve": func(p *visit) {
		p.missing(p.v.Approve(p.globex, p.review, occ.Approval{Reviewer: "reviewer", Version: 2}))
	},
	"DB.WaitForReview": func(p *visit) { p.missing(failed(p.v.WaitForReview(p.globex, p.review))) },
	"Table.Wait": func(p *visit) {
		p.missing(failed(p.v.accounts.Wait(p.globex, 1, func(account) bool { return true })))
	},

	"Table.Claim": func(p *visit) {
		p.is(p.v.accounts.Claim(p.globex, offering(1, 4), func(context.Context, account) error { return errRefused }), occ.ErrNothingToClaim)
	},
	"Table.Acquire": func(p *visit) {
		_, lease, err := p.v.accounts.Acquire(p.globex, offering(1, 4), occ.Idempotent("acquire", nil))
		if p.equal("the lease", lease, occ.Lease{}); p.blind() {
			p.missing(err)
		} else {
			p.is(err, occ.ErrNothingToClaim)
		}
	},
	"DB.Leases": func(p *visit) {
		list, err := p.v.Leases(p.globex, occ.LeaseQuery{})
		p.ok(err)
		p.equal("the leases", len(list.Leases), 0)
	},
	"Table.Status": func(p *visit) { p.missing(failed(p.v.accounts.Status(p.globex, 1))) },
	"Table.Evict":  func(p *visit) { p.missing(p.v.accounts.Evict(p.globex, 1)) },
	"DB.Evict":     func(p *visit) { p.missing(p.v.Evict(p.globex, "accounts", "1")) },
	"DB.Turns": func(p *visit) {
		turns, err := p.v.Turns(p.globex)
		p.equal("the turns", []any{len(turns), err}, []any{0, nil})
	},
	"DB.HotRows": func(p *visit) { p.equal("the hot rows", len(p.hotRows(p.globex, p.v, occ.HotRowQuery{})), 0) },
	// Where occ cannot tell tenants apart, only the secret of the token does.
	"DB.Renew": func(p *visit) {
		if !p.blind() {
			p.is(failed(p.v.Renew(p.globex, p.token)), occ.ErrLeaseLost)
		}
	},
	"DB.Release": func(p *visit) {
		if !p.blind() {
			p.ok(p.v.Release(p.globex, p.token, true))
		}
	},
}

func TestEveryMethodIsTriedAsASecondTenant(t *testing.T) {
	var methods []string
	for name, of := range map[string]any{
		"DB": new(occ.DB), "Work": new(occ.Work), "Table": new(occ.Table[account, int64, any]), "Rows": new(occ.Rows[account, int64, any]),
	} {
		for method := range reflect.TypeOf(of).Methods() {
			methods = append(methods, name+"."+method.Name)
		}
	}
	for _, name := range methods {
		if _, ok := visits[name]; !ok {
			t.Errorf("visits does not say what %s does for a second tenant", name)
		}
	}
	if len(visits) > len(methods) {
		t.Error("visits names a method that does not exist")
	}
}

func TestNoMethodTakesASecondTenantToWhatIsTheFirsts(t *testing.T) {
	eachStyle(t, func(e *estate) {
		p := &visit{estate: e, v: e.serve(setup{accounts: occ.TableConfig[account]{AuditValues: []string{"balance"}, Revertible: true}})}
		v := p.v
		e.ok(failed(v.accounts.Update(e.acme, 1, add(1), occ.Idempotent("update", nil))))
		e.ok(failed(v.accounts.Insert(e.acme, ownAccount(4), occ.Idempotent("insert", nil))))
		e.ok(failed(v.accounts.Delete(e.acme, 3, nil)))
		e.ok(failed(v.Work(e.acme, func(context.Context, *occ.Work) error { return nil }, occ.Idempotent("work", nil))))
		e.ok(failedOnce(v.Once(e.acme, "once", nil, answering("acme's"))))
		p.review = e.heldFor(e.acme, v, 1)
		_, lease, err := v.accounts.Acquire(e.acme, offering(1), occ.LeaseFor(time.Hour), occ.Idempotent("acquire", nil))
		e.ok(err)
		p.token = lease.Token

		state := func() []any {
			row, err := v.accounts.Get(e.acme, 1)
			e.ok(err)
			leases, err := v.Leases(e.acme, occ.LeaseQuery{})
			e.ok(err)
			e.equal("acme's leases", len(leases.Leases), 1)
			return []any{row, leases, e.trail(v.accounts.History(e.acme, 1, occ.Page{})), e.reviewIDs(e.acme, v, occ.ReviewOpen)}
		}
		before := state()
		e.equal("acme's records", before[2:], []any{"[update 1-2]", []string{p.review}})
		unlock := e.lockRows(e.accountsOf("acme"), "id = 1") // so a call that locks it never returns
		for _, name := range slices.Sorted(maps.Keys(visits)) {
			if visits[name] == nil {
				continue
			}
			e.Run(name, func(t *testing.T) {
				w, own := *e.world, *e
				w.T, own.world = t, &w
				var cancel func()
				own.globex, cancel = context.WithTimeout(e.globex, patience/6)
				defer cancel()
				visits[name](&visit{&own, v, p.review, p.token})
				w.equal(fmt.Sprint("what acme has after ", name), state(), before)
			})
		}
		unlock()
		e.equal("acme's key", e.replayed(v.accounts.Update(e.acme, 1, e.never, occ.Idempotent("update", nil))), true)
	})
}
