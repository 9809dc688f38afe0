package conformance

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

// everyWrite returns each way to write, by name. Those of an account write the second.
func (w *world) everyWrite(d *desk, sharing *service) map[string]func(context.Context) error {
	update := func(v *service, decide decision, options ...occ.Option) func(context.Context) error {
		return func(ctx context.Context) error { return failed(v.accounts.Update(ctx, 2, decide, options...)) }
	}
	return map[string]func(context.Context) error{
		"an update":           update(d.service, add(1)),
		"a keyed update":      update(d.service, add(1), occ.Idempotent("key", nil)),
		"a locked update":     update(d.service, add(1), occ.Lock(time.Minute)),
		"a merging update":    update(d.service, add(1), occ.DependsOn("balance")),
		"a shared update":     update(sharing, add(1)),
		"an update of naught": update(d.service, add(0)),
		"a held update": func(ctx context.Context) error {
			err := update(d.service, func(ctx context.Context, a *account) error {
				occ.AskForApproval(ctx, "to be safe")
				return add(1)(ctx, a)
			})(ctx)
			if count([]error{err}, occ.ErrNeedsReview) == 1 {
				return nil
			}
			return err
		},
		"an insert": func(ctx context.Context) error { return failed(d.items.Insert(ctx, newItem(2, "item", 1))) },
		"a delete": func(ctx context.Context) error {
			return failed(d.accounts.Delete(ctx, 3, add(0)))
		},
		"a locked work": func(ctx context.Context) error {
			return failed(d.Work(ctx, func(ctx context.Context, work *occ.Work) error {
				return failed(d.accounts.In(work).Touch(ctx, 2))
			}, occ.Lock(time.Minute)))
		},
		"a work": func(ctx context.Context) error {
			return failed(d.Work(ctx, func(ctx context.Context, work *occ.Work) error {
				occ.Exec(work, func(ctx context.Context, tx any) error { return exec(ctx, tx, "INSERT INTO outbox VALUES ('sent')") })
				return failed(d.accounts.In(work).Touch(ctx, 2))
			}))
		},
		"an update in a transaction": func(ctx context.Context) error {
			tx, end := d.begin(0)
			defer func() { w.ok(end(true)) }()
			return failed(d.accounts.WithTx(tx).Update(ctx, 2, add(1)))
		},
		"an update in a request": func(ctx context.Context) error {
			_, _, err := d.Once(ctx, "request", nil, func(ctx context.Context) ([]byte, error) { return nil, update(d.service, add(1))(ctx) })
			return err
		},
		"an update under another claim": func(ctx context.Context) error {
			return d.accounts.Claim(ctx, listing("id = 2"), func(ctx context.Context, _ account) error { return update(d.service, add(1))(ctx) })
		},
		"an approval": func(ctx context.Context) error {
			r := d.told[0]
			return d.Approve(ctx, r.ID, occ.Approval{Reviewer: "worker", Version: r.Version})
		},
		"a rejection": func(ctx context.Context) error { return d.Reject(ctx, d.told[1].ID, "worker", "no") },
	}
}

func TestEveryWriteIsRefusedOnceItsLeaseHasPassedOnEvenToTheSameActor(t *testing.T) {
	each(t, func(w *world) {
		d, sharing := w.desk(setup{}), w.open(setup{accounts: occ.TableConfig[account]{ShareCommits: true}})
		d.propose(status("one")) // to approve
		d.propose(status("two")) // to reject
		d.told[0] = d.show(d.told[0].ID)
		worker, writes := actor(w.ctx, "worker"), w.everyWrite(d, sharing)
		var stale, fresh occ.Lease
		for name, write := range writes {
			v := d.service
			if name == "a shared update" {
				v = sharing
			}
			w.lapse()
			err := v.accounts.Claim(worker, taskOne, func(ctx context.Context, _ account) error {
				w.lapse()
				stale, fresh = occ.LeaseFrom(ctx), w.acquire(worker, v, taskOne)
				if err := write(ctx); count([]error{err}, occ.ErrLeaseLost) != 1 {
					w.Errorf("%s: got %v", name, err)
				}
				return ctx.Err()
			}, occ.LeaseFor(time.Hour))
			if count([]error{err, write(occ.WithLease(worker, stale.Token))}, occ.ErrLeaseLost) != 2 {
				w.Errorf("%s does not end the function's context (%v), or is let through with a token", name, err)
			}
			w.equal("the new holder keeps its lease", w.leased(w.ctx, v), []string{"1"})
		}
		w.holds(2, 100, 1)
		w.rows("occ_audit", 0)
		w.rows("outbox", 0)
		w.rows("occ_reviews WHERE state = 'open'", 2)

		for name, write := range writes {
			if err := write(occ.WithLease(worker, fresh.Token)); err != nil {
				w.Errorf("%s by the new holder: %v", name, err)
			}
		}
	})
}

func TestAConflictUnderALostLeaseCostsNoFurtherDecisionAndNoReview(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		l := w.acquire(w.ctx, d.service, taskOne)
		w.lapse()
		w.acquire(w.ctx, d.service, taskOne)
		for _, option := range []occ.Option{occ.MaxAttempts(1), occ.MaxAttempts(3), occ.IfVersion(1)} {
			w.is(failed(d.accounts.Update(occ.WithLease(w.ctx, l.Token), 1, func(ctx context.Context, a *account) error {
				w.equal("the attempt", occ.AttemptFrom(ctx).Number, 1)
				return w.losing(1, add(1))(ctx, a)
			}, option)), occ.ErrLeaseLost)
		}
		w.rows("occ_reviews", 0)
	})
}

func TestALeaseCannotPassOnDuringACommitAndOtherClaimsDoNotWaitForThat(t *testing.T) {
	eachDriver(t, func(w *world) {
		v, other := w.open(setup{}), w.open(setup{})
		l := w.acquire(w.ctx, v, taskOne)
		w.lapse()
		tx, end := v.begin(sql.LevelReadCommitted) // above that, MariaDB also locks the gap before the lease
		w.ok(failed(v.accounts.WithTx(tx).Update(occ.WithLease(w.ctx, l.Token), 3, add(1))))

		soon, cancel := context.WithTimeout(w.ctx, 20*time.Second)
		defer cancel()
		w.equal("what another gets", w.acquire(soon, other, listing("id < 3")).Key, "2")
		w.ok(failed(v.Renew(soon, l.Token))) // the commit does not hold that up either
		w.ok(end(true))
		w.holds(3, 101, 2)
	}, servers...)
}

func TestALeaseIsRenewedWhileItsFunctionRuns(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		w.ok(v.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, _ account) error {
			beyond := occ.LeaseFrom(ctx).Expires.Add(400 * time.Millisecond).UnixMicro()
			w.poll("SELECT held_until FROM occ_leases", func(until int64) bool { return until > beyond || ctx.Err() != nil })
			w.holds(1, 100, 1)
			return ctx.Err()
		}, occ.LeaseFor(300*time.Millisecond)))
	})
}

func TestAFunctionIsStoppedWhenItsLeaseIsOver(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		hang := func(v *service, meanwhile func(), options ...occ.Option) {
			w.Helper()
			w.is(v.accounts.Claim(w.ctx, taskOne, func(ctx context.Context, _ account) error {
				meanwhile()
				receive(w, ctx.Done())
				w.is(context.Cause(ctx), occ.ErrLeaseLost)
				return ctx.Err()
			}, append(options, occ.LeaseFor(200*time.Millisecond))...), occ.ErrLeaseLost)
			w.sql("DELETE FROM occ_leases")
		}
		takeOver := func() { w.acquire(w.ctx, v, taskOne, occ.WaitToClaim()) }
		hang(v, func() { w.sql("DELETE FROM occ_leases") })
		hang(v, takeOver, occ.HoldFor(100*time.Millisecond))
		hang(w.open(setup{config: occ.Config{MaxHold: 100 * time.Millisecond}}), takeOver)
		hang(v, func() { w.ok(v.Close()) })
	})
}

func TestATokenIsGoodOnAnyReplicaForItsOwnActorAndTenant(t *testing.T) {
	each(t, func(w *world) {
		v, replica := w.open(setup{}), w.open(setup{})
		mine := occ.WithTenant(actor(w.ctx, "agent"), "a")
		l := w.acquire(mine, v, taskOne, occ.LeaseFor(time.Hour))
		for _, others := range []context.Context{actor(mine, "thief"), occ.WithTenant(mine, "b"), occ.WithTenant(mine, "")} {
			w.is(failed(replica.Renew(others, l.Token)), occ.ErrLeaseLost)
			w.is(failed(replica.accounts.Update(occ.WithLease(others, l.Token), 1, add(1))), occ.ErrLeaseLost)
			w.ok(replica.Release(others, l.Token, true))
		}
		for _, token := range []string{"", "token", l.Token[1:], l.Token + "A", strings.Repeat("*", len(l.Token))} {
			w.is(failed(replica.Renew(mine, token)), occ.ErrInvalid)
			w.is(replica.Release(mine, token, true), occ.ErrInvalid)
			w.is(failed(replica.accounts.Update(occ.WithLease(mine, token), 1, w.never)), occ.ErrInvalid)
		}
		w.lapse() // but it has not passed on
		w.ok(failed(replica.accounts.Update(occ.WithLease(mine, l.Token), 1, add(1))))
		renewed, err := replica.Renew(mine, l.Token)
		w.ok(err)
		w.equal("it has its hour again", renewed.Expires.Sub(l.Expires).Round(time.Hour), time.Duration(0))
		renewed.Expires = l.Expires
		w.equal("the lease", renewed, l)

		w.ok(replica.Release(mine, l.Token, false))
		next := w.acquire(mine, v, taskOne)
		w.ok(replica.Release(mine, l.Token, true))
		w.is(failed(replica.Renew(mine, l.Token)), occ.ErrLeaseLost)
		w.equal("the next lease", []any{next.Unfinished, w.leased(mine, v)}, []any{1, []string{"1"}})
	})
}

func TestAnAcquireThatIsSentAgainGetsTheSameLeaseWhileThatIsHeld(t *testing.T) {
	each(t, func(w *world) {
		replicas := []*service{w.open(setup{}), w.open(setup{})}
		v, key := replicas[0], occ.Idempotent("key", "next")
		leases := make([]occ.Lease, 3)
		errs := together(len(leases), func(i int) (err error) {
			_, leases[i], err = replicas[i%2].accounts.Acquire(w.ctx, openTasks, key)
			return err
		})
		for i, l := range leases {
			w.ok(errs[i])
			w.equal("the token", l.Token, leases[0].Token)
		}
		w.rows("occ_leases", 1)
		_, _, err := v.accounts.Acquire(w.ctx, openTasks, occ.Idempotent("key", "another"))
		w.is(err, occ.ErrKeyReused)
		w.ok(v.Release(w.ctx, leases[0].Token, true))
		_, _, err = v.accounts.Acquire(w.ctx, openTasks, key)
		w.is(err, occ.ErrLeaseLost)
	})
}

func ownedBy(columns ...string) setup {
	return setup{accounts: occ.TableConfig[account]{Rules: []occ.Rule[account]{
		occ.Ownership[account]{Owner: func(a account) string { return a.Owner }, Columns: columns},
	}}}
}

func seize(ctx context.Context, v *service, id int64) error {
	return failed(v.accounts.Update(ctx, id, set(func(a *account) { a.Owner = occ.ActorFrom(ctx).ID })))
}

func TestAHolderTakesARowOverOnlyFromAnOwnerWhoseLeaseOnItRanOut(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(ownedBy())
		dead, heir, third := actor(w.ctx, "dead"), actor(w.ctx, "heir"), actor(w.ctx, "third")
		w.ok(seize(occ.WithLease(dead, w.acquire(dead, v, taskOne).Token), v, 1))
		w.ok(seize(dead, v, 2)) // with no lease
		w.lapse()
		w.acquire(third, v, taskOne) // which dies before it takes the row over
		w.lapse()

		w.is(seize(heir, v, 1), occ.ErrViolation)
		w.ok(v.accounts.Claim(heir, listing("id = 2"), func(ctx context.Context, _ account) error {
			w.is(seize(ctx, v, 2), occ.ErrViolation)
			w.is(seize(ctx, v, 1), occ.ErrViolation)
			return nil
		}))
		w.is(v.accounts.Claim(heir, taskOne, func(ctx context.Context, _ account) error {
			w.is(seize(ctx, v, 2), occ.ErrViolation)
			w.is(failed(v.accounts.Update(ctx, 1, add(1))), occ.ErrViolation)
			w.is(failed(v.accounts.Update(ctx, 1, set(func(a *account) { a.Owner = "a friend" }))), occ.ErrViolation)
			w.ok(seize(ctx, v, 1))
			return errRefused
		}), errRefused)
		w.is(failed(v.accounts.Update(dead, 1, add(1))), occ.ErrViolation)
		w.ok(seize(occ.WithLease(third, w.acquire(third, v, taskOne).Token), v, 1))

		history, err := v.History(w.ctx, occ.HistoryQuery{Table: "accounts", Key: "1"})
		w.ok(err)
		var told []string
		for _, e := range history.Entries {
			told = append(told, e.Actor.ID+": "+e.Reason)
		}
		w.equal("the trail", told, []string{`third: took over from "heir", whose lease ran out`, `heir: took over from "dead", whose lease ran out`, "dead: "})
	})
}

func TestOwnershipOfSomeColumnsLetsAHelperWriteTheOthers(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(ownedBy("status"))
		owner, helper := actor(w.ctx, "owner"), actor(w.ctx, "helper")
		w.ok(seize(owner, v, 1))
		for id := range int64(2) { // one that is owned, and one that is free
			w.ok(failed(v.accounts.Update(helper, id+1, add(1))))
			w.is(failed(v.accounts.Update(helper, id+1, status("done"))), occ.ErrViolation)
			w.is(failed(v.accounts.Delete(helper, id+1, add(0))), occ.ErrViolation)
		}
		w.is(seize(helper, v, 1), occ.ErrViolation)
		w.ok(failed(v.accounts.Update(owner, 1, status("done"))))

		_, err := occ.NewTable(w.ctx, w.connect(setup{}).DB, w.accountSpec(), ownedBy("state").accounts)
		w.says(err, `no column "state"`)
	})
}
