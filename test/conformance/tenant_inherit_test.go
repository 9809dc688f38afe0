package conformance

import (
	"context"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

// A rollout is a service that is turning tenants on: one replica names none yet, and one does.
type rollout struct {
	*estate
	old, next *service
	// before is acme's context on the old replica.
	before context.Context
}

func eachRollout(t *testing.T, test func(r *rollout)) {
	t.Parallel()
	for name, s := range map[string]struct {
		style style
		only  []string
	}{
		"a column":     {byColumn, []string{"pgx", "libpq", "mysql", "sqlite"}},
		"row security": {byPolicy, []string{"pgx"}},
		"a schema":     {bySchema, []string{"pgx"}},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(w *world) {
				e := w.estate(s.style, false)
				r := &rollout{estate: e, next: e.serve(setup{config: occ.Config{InheritRecords: true}}), before: occ.WithTenant(e.acme, "")}
				if r.old = w.desk(setup{}).service; s.style != byColumn {
					r.old = e.serve(setup{})
				}
				test(r)
			}, s.only...)
		})
	}
}

func TestATenantInheritsTheRecordsOfItsOwnRows(t *testing.T) {
	eachRollout(t, func(r *rollout) {
		v := r.next
		r.ok(failed(r.old.accounts.Update(r.before, 1, add(1), occ.Idempotent("update", nil))))
		r.ok(failed(r.old.accounts.Insert(r.before, ownAccount(4), occ.Idempotent("insert", nil))))
		r.ok(failedOnce(r.old.Once(r.before, "once", nil, answering("answer"))))
		packed, err := r.old.items.Insert(r.before, newItem(1, `a,"b`, 7), as("packer"))
		r.ok(err)
		id := r.heldFor(r.before, r.old, 1, occ.Idempotent("held", nil))

		r.equal("the update", r.replayed(v.accounts.Update(r.acme, 1, r.never, occ.Idempotent("update", nil))), true)
		r.equal("the insert", r.replayed(v.accounts.Insert(r.acme, ownAccount(5), occ.Idempotent("insert", nil))), true)
		answer, _, err := v.Once(r.acme, "once", nil, answering("again"))
		r.ok(err)
		r.equal("the answer", string(answer), "answer")
		r.equal("the held request", r.heldFor(r.acme, v, 1, occ.Idempotent("held", nil)), id)

		r.equal("a composite key's history", r.trail(v.History(r.acme, occ.HistoryQuery{Actor: "packer"})),
			fmt.Sprintf("[insert 0-%d]", r.firstVersion("items", packed.Version)))
		r.equal("globex's history", r.trail(v.accounts.History(r.globex, 1, occ.Page{})), "[]")
		r.equal("globex's history by actor", r.trail(v.History(r.globex, occ.HistoryQuery{Actor: "agent"})), "[]")
		r.equal("globex's reviews", len(r.reviewIDs(r.globex, v, occ.ReviewOpen)), 0)
		if res, err := v.accounts.Insert(r.globex, ownAccount(6), occ.Idempotent("insert", nil)); r.style == bySchema {
			r.equal("globex's insert", r.replayed(res, err), false)
		} else { // it may have made a row that has gone since
			r.is(err, occ.ErrKeyReused)
		}
		r.equal("another request under an inherited key", r.replayed(v.accounts.Update(r.globex, 2, add(1), occ.Idempotent("update", nil))), false)

		r.ok(v.Approve(r.acme, id, occ.Approval{Reviewer: "reviewer", Version: 2}))
		r.equal("the approved request", r.replayed(v.accounts.Update(r.acme, 1, r.never, occ.Idempotent("held", nil))), true)
		r.equal("acme's history", r.trail(v.accounts.History(r.acme, 1, occ.Page{})), "[update 2-3 update 1-2]")
	})
}

func TestARequestIsAppliedOnceWhicheverReplicaOfARolloutGetsIt(t *testing.T) {
	eachRollout(t, func(r *rollout) {
		r.ok(failed(r.next.accounts.Update(r.acme, 1, add(1), occ.Idempotent("update", nil))))
		r.equal("the update", r.replayed(r.old.accounts.Update(r.before, 1, add(1), occ.Idempotent("update", nil))), true)
		r.ok(failed(r.next.accounts.Insert(r.acme, ownAccount(4), occ.Idempotent("insert", nil))))
		r.equal("the insert", r.replayed(r.old.accounts.Insert(r.before, ownAccount(5), occ.Idempotent("insert", nil))), true)
		r.equal("another tenant's like insert", r.replayed(r.next.accounts.Insert(r.globex, ownAccount(6), occ.Idempotent("insert", nil))), false)

		handle := func(ctx context.Context, v *service) error {
			return failedOnce(v.Once(ctx, "once", nil, func(ctx context.Context) ([]byte, error) {
				return nil, failed(v.accounts.Update(ctx, 1, add(1)))
			}))
		}
		r.ok(handle(r.acme, r.next))
		r.ok(handle(r.before, r.old))

		// Both replicas have it at once, and write different rows, so that only the key can stop one.
		touch := func(ctx context.Context, v *service, id int64, meanwhile func() error) (occ.WorkResult, error) {
			return v.Work(ctx, func(ctx context.Context, work *occ.Work) error {
				r.ok(aside(meanwhile))
				return failed(v.accounts.In(work).Touch(ctx, id))
			}, occ.Idempotent("work", nil))
		}
		res, err := touch(r.acme, r.next, 1, func() error { return failed(touch(r.before, r.old, 3, func() error { return nil })) })
		r.ok(err)
		r.equal("the work", res.Replayed, true)

		r.heldFor(r.acme, r.next, 1, occ.Idempotent("held", nil))
		r.is(failed(r.old.accounts.Update(r.before, 1, r.never, occ.Idempotent("held", nil))), occ.ErrKeyReused)
		r.rows(r.accountsOf("acme")+" WHERE id = 1 AND balance = 102 AND version = 3", 1)
	})
}

func TestTwoTenantsMayUseOneKeyAtOnceDuringARollout(t *testing.T) {
	eachRollout(t, func(r *rollout) {
		v := r.next
		credit := func(ctx context.Context, id int64, decide decision) error {
			return failed(v.accounts.Update(ctx, id, decide, occ.Idempotent("key", nil), occ.MaxAttempts(1)))
		}
		first := true
		r.ok(credit(r.acme, 1, func(_ context.Context, a *account) error {
			if a.Balance++; first {
				first = false
				r.ok(aside(func() error { return credit(r.globex, 2, add(1)) }))
			}
			return nil
		}))
		r.ok(credit(r.acme, 1, r.never))
		r.ok(credit(r.globex, 2, r.never))
		r.rows(r.accountsOf("acme")+" WHERE id = 1 AND balance = 101", 1)
	})
}
