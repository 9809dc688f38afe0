package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ"
)

// These tests are of who may read a record under row security.

// seen counts what a reader gets of the records about account 1, on each path.
type seen struct{ byRow, byTable, byActor, byReview, reviews, review, leases int }

func (w *world) seenBy(ctx context.Context, v *service, actor, reviewID string) (s seen) {
	w.Helper()
	entries := func(h occ.History, err error) (n int) {
		w.Helper()
		if !errors.Is(err, occ.ErrNotFound) {
			w.ok(err)
		}
		for _, e := range h.Entries {
			if e.Actor.ID == actor {
				n++
			}
		}
		return n
	}
	s.byRow = entries(v.accounts.History(ctx, 1, occ.Page{}))
	s.byTable = entries(v.History(ctx, occ.HistoryQuery{Table: "accounts", Key: "1"}))
	s.byActor = entries(v.History(ctx, occ.HistoryQuery{Actor: actor}))
	s.byReview = entries(v.History(ctx, occ.HistoryQuery{Table: "accounts", Key: "1", Review: reviewID}))
	s.reviews = len(w.reviewIDs(ctx, v, occ.ReviewOpen))
	if _, err := v.Review(ctx, reviewID); !errors.Is(err, occ.ErrNotFound) {
		w.ok(err)
		s.review = 1
	}
	leases, err := v.Leases(ctx, occ.LeaseQuery{})
	w.ok(err)
	s.leases = len(leases.Leases)
	return s
}

var seenAll = seen{1, 1, 1, 1, 1, 1, 1}

// leaveRecords makes an entry, a review and a lease about account 1, and returns the review's id.
func (w *world) leaveRecords(ctx context.Context, v *service) string {
	w.Helper()
	w.ok(failed(v.accounts.Update(ctx, 1, add(1))))
	_, _, err := v.accounts.Acquire(ctx, offering(1))
	w.ok(err)
	return w.heldFor(ctx, v, 1)
}

// colleagues returns two users of one tenant, whom the policy keeps apart. Account 1 is alice's.
func (e *estate) colleagues() (alice, bob context.Context) {
	user := func(ctx context.Context, name string) context.Context {
		return occ.WithActor(occ.WithTenant(ctx, "one firm"), occ.Actor{ID: name})
	}
	return user(e.acme, "alice"), user(e.globex, "bob")
}

func TestRowSecurityHidesARowsRecordsFromAnOperatorToo(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, true)
		v := e.serve(setup{})
		id := w.leaveRecords(e.acme, v)
		operator := occ.AcrossTenants(occ.WithActor(w.ctx, occ.Actor{ID: "support"}), "ticket 7")
		w.is(failed(v.accounts.Get(operator, 1)), occ.ErrNotFound)
		w.equal("what the operator sees", w.seenBy(operator, v, "agent", id), seen{})

		named := w.heldFor(occ.WithTenant(e.acme, "acme"), v, 3)
		for _, id := range []string{id, named} {
			w.is(failed(v.WaitForReview(operator, id)), occ.ErrNotFound)
			w.is(v.Approve(operator, id, occ.Approval{Reviewer: "support", Version: 2}), occ.ErrNotFound)
			w.is(v.Reject(operator, id, "support", "no"), occ.ErrNotFound)
		}
		w.ok(v.Reject(occ.WithTenant(e.acme, "acme"), named, "reviewer", "no"))

		w.sql("CREATE POLICY support ON accounts USING (current_setting('app.tenant') = '')")
		w.equal("what it sees once a policy lets it", w.seenBy(operator, v, "agent", id), seenAll)
	}, "pgx", "libpq")
}

func TestRecordsStopWhereTheirRowEndedWithinATenantToo(t *testing.T) {
	for name, replace := range map[string]func(e *estate, v *service, alice, bob context.Context){
		"through occ": func(e *estate, v *service, alice, bob context.Context) {
			e.ok(failed(v.accounts.Delete(alice, 1, nil, as("janitor"))))
			e.ok(failed(v.accounts.Insert(bob, ownAccount(1))))
		},
		"by plain SQL": func(e *estate, _ *service, _, _ context.Context) {
			e.sql("DELETE FROM accounts WHERE id = 1", "INSERT INTO accounts (id, name, owner) VALUES (1, 'new', 'globex')")
		},
	} {
		shapes := []shape{addedColumn}
		if name == "through occ" {
			shapes = append(shapes, existingColumn, noTrigger)
		}
		t.Run(name, func(t *testing.T) {
			eachShape(t, shapes, func(w *world) {
				e := w.estate(byPolicy, true)
				v := e.serve(setup{})
				alice, bob := e.colleagues()
				id := w.leaveRecords(alice, v)
				w.equal("what alice sees", w.seenBy(alice, v, "alice", id), seenAll)

				replace(e, v, alice, bob)
				w.equal("what bob sees", w.seenBy(bob, v, "alice", id), seen{})
				w.ok(failed(v.accounts.Update(bob, 1, add(1)))) // without triggers, to the version of her review
				w.equal("what bob sees after a write", w.seenBy(bob, v, "alice", id), seen{})
				w.is(v.Reject(bob, id, "bob", "no"), occ.ErrNotFound)
				w.equal("what alice sees of bob's", w.seenBy(alice, v, "bob", id), seen{})
			}, "pgx")
		})
	}
}

func TestAUserKeepsTheHistoryOfARowThatSheHasMadeAgain(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, true)
		v := e.serve(setup{})
		alice, _ := e.colleagues()
		w.ok(failed(v.accounts.Delete(alice, 1, nil)))
		w.ok(failed(v.accounts.Insert(alice, ownAccount(1))))
		w.equal("the history", w.trail(v.accounts.History(alice, 1, occ.Page{})), fmt.Sprintf("[insert 0-%d delete 1-0]", w.version(1)))
	}, "pgx")
}

func TestUsersWhomOnlyAHookKeepsApartGetNoRecordsOfADeletedRow(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, true)
		v := e.serveByHook()
		alice, bob := e.colleagues()
		id := w.leaveRecords(alice, v)
		w.ok(failed(v.accounts.Delete(alice, 1, nil)))
		w.equal("what bob sees", w.seenBy(bob, v, "alice", id), seen{})
	}, "pgx")
}

func TestAHistoryHasNoWriteThatCameAfterItsRowHadPassedToAnother(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, true)
		var afterGet func()
		v := e.serve(setup{spec: func(s *accountSpec) {
			get := s.Get
			s.Get = func(ctx context.Context, tx any, id int64) (account, error) {
				a, err := get(ctx, tx, id)
				if hook := afterGet; hook != nil && err == nil {
					afterGet = nil
					hook()
				}
				return a, err
			}
		}})
		alice, bob := e.colleagues()
		w.ok(failed(v.accounts.Update(alice, 1, add(1))))
		afterGet = func() {
			w.sql("UPDATE accounts SET owner = 'globex', version = version + 1 WHERE id = 1")
			w.ok(failed(v.accounts.Update(bob, 1, add(1))))
		}
		w.equal("the history", w.trail(v.accounts.History(alice, 1, occ.Page{})), "[]")
	}, "libpq")
}

func TestAHeldRequestIsStillItsAuthorsOnceItsRowHasGone(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(byPolicy, true)
		v := e.serve(setup{})
		key := occ.Idempotent("key", nil)
		id := w.heldFor(e.acme, v, 1, key)
		w.ok(failed(v.accounts.Delete(e.acme, 1, nil)))
		w.equal("the review after the delete", w.heldFor(e.acme, v, 1, key), id)
		w.ok(failed(v.accounts.Insert(e.globex, ownAccount(1))))
		w.equal("the review once another has the key", w.heldFor(e.acme, v, 1, key), id)
		w.is(failed(v.accounts.Update(e.globex, 1, w.never, key)), occ.ErrKeyReused)
	}, "pgx")
}

func TestRowSecurityInATenantsSchemaHidesItsReviewsFromAnOperator(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(bySchema, false)
		role := w.newRole()
		w.sql("GRANT USAGE ON SCHEMA acme TO "+role, "GRANT ALL ON acme.accounts TO "+role, "DROP TABLE public.accounts CASCADE",
			"ALTER TABLE acme.accounts ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY own ON acme.accounts USING (current_setting('app.user') = 'agent')")
		v := w.connect(setup{config: occ.Config{
			OnReview: func(context.Context, occ.Review) {},
			Settings: func(ctx context.Context) map[string]string {
				return map[string]string{"role": role, "app.user": occ.ActorFrom(ctx).ID, "search_path": cmp.Or(occ.TenantFrom(ctx), "public") + ", public"}
			},
		}})
		w.ok(v.Migrate(w.ctx))
		var err error
		v.accounts, err = occ.NewTable(e.acme, v.DB, w.accountSpec(), occ.TableConfig[account]{})
		w.ok(err)
		id := w.leaveRecords(e.acme, v)

		w.equal("the reviews", len(w.reviewIDs(e.operator(), v, occ.ReviewOpen)), 0)
		w.is(failed(v.Review(e.operator(), id)), occ.ErrNotFound)
		leases, err := v.Leases(e.operator(), occ.LeaseQuery{})
		w.ok(err)
		w.equal("the leases", len(leases.Leases), 0)

		w.sql("CREATE POLICY support ON acme.accounts USING (current_setting('app.user') = 'support')")
		w.equal("the reviews once a policy lets it", w.reviewIDs(e.operator(), v, occ.ReviewOpen), []string{id})
		w.ok(v.Approve(e.operator(), id, occ.Approval{Reviewer: "support", Version: 2}))
	}, "pgx")
}

func TestAnOperatorWhosePathLacksASecuredTableSeesNoLeaseOfIt(t *testing.T) {
	each(t, func(w *world) {
		e := w.estate(bySchema, false)
		role := w.newRole()
		w.sql("GRANT USAGE ON SCHEMA acme TO "+role, "GRANT ALL ON acme.accounts TO "+role,
			"DROP TABLE public.accounts, globex.accounts CASCADE",
			"ALTER TABLE acme.accounts ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY own ON acme.accounts USING (current_setting('app.user') = 'agent')")
		v := w.connect(setup{config: occ.Config{
			OnReview: func(context.Context, occ.Review) {},
			Settings: func(ctx context.Context) map[string]string {
				return map[string]string{"role": role, "app.user": occ.ActorFrom(ctx).ID, "search_path": cmp.Or(occ.TenantFrom(ctx), "public") + ", public"}
			},
		}})
		w.ok(v.Migrate(w.ctx))
		var err error
		v.accounts, err = occ.NewTable(e.acme, v.DB, w.accountSpec(), occ.TableConfig[account]{})
		w.ok(err)
		w.leaveRecords(e.acme, v)

		leases, err := v.Leases(e.acme, occ.LeaseQuery{})
		w.ok(err)
		w.equal("the tenant's leases", len(leases.Leases), 1)
		leases, err = v.Leases(e.operator(), occ.LeaseQuery{})
		w.ok(err)
		w.equal("the operator's leases", len(leases.Leases), 0)
	}, "pgx")
}
