package conformance

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// A crowd is a service that shares commits, with a first commit on account 1 that is held up,
// so that the calls which join it make one group.
type crowd struct {
	*service
	w       *world
	open    func()
	calls   []func() error
	results []*occ.Result[account]
}

func (w *world) crowd(s setup) *crowd {
	reached, proceed := make(chan struct{}), make(chan struct{})
	var first atomic.Bool
	s.accounts.ShareCommits = true
	s.accounts.Rules = append(s.accounts.Rules, occ.Check("dam", func(occ.Change[account]) error {
		if !first.Swap(true) {
			close(reached)
			<-proceed
		}
		return nil
	}))
	c := &crowd{service: w.open(s), w: w, open: sync.OnceFunc(func() { close(proceed) })}
	w.Cleanup(c.open)
	c.join(w.ctx, add(1))
	receive(w, reached)
	return c
}

// join starts an update of account 1, and returns once that is deciding.
func (c *crowd) join(ctx context.Context, decide decision, options ...occ.Option) {
	deciding, result := make(chan struct{}), new(occ.Result[account])
	started := sync.OnceFunc(func() { close(deciding) })
	c.results, c.calls = append(c.results, result), append(c.calls, start(func() (err error) {
		defer started()
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v", p)
			}
		}()
		*result, err = c.accounts.Update(ctx, 1, func(ctx context.Context, a *account) error {
			started()
			return decide(ctx, a)
		}, options...)
		return err
	}))
	receive(c.w, deciding)
}

// gather returns once all who have joined are in the group, which the next decision shows.
func (c *crowd) gather() {
	ctx, cancel := context.WithCancel(c.w.ctx)
	c.w.is(aside(func() error {
		return failed(c.accounts.Update(ctx, 1, func(context.Context, *account) error { cancel(); return errRefused }))
	}), context.Canceled)
}

// finish lets the commits go on, and returns the errors of those who have joined the first.
func (c *crowd) finish() (errs []error) {
	c.open()
	for _, wait := range c.calls {
		errs = append(errs, wait())
	}
	c.w.ok(errs[0])
	return errs[1:]
}

func TestCallsThatQueueOnARowCommitTogetherAndEachGetsItsOwnAnswer(t *testing.T) {
	eachDriver(t, func(w *world) {
		var committed []int64
		c := w.crowd(rules(occ.Check("look", func(occ.Change[account]) error {
			committed = append(committed, w.number("SELECT balance FROM accounts WHERE id = 1"))
			return nil
		})))
		for i := range 4 {
			c.join(w.ctx, add(10), as(fmt.Sprint(i)), occ.Idempotent(fmt.Sprint(i), nil))
		}
		c.gather()
		w.ok(errors.Join(c.finish()...))
		w.equal("what was committed when each was judged", committed, []int64{100, 101, 101, 101, 101})
		for i, res := range c.results[1:] {
			w.equal("attempts, version and balance", []int64{int64(res.Attempts), res.Version, res.Row.Balance}, []int64{1, int64(i) + 3, 111 + 10*int64(i)})
			w.rows(fmt.Sprintf("occ_audit WHERE actor = '%d' AND version_after = %d", i, res.Version), 1)
			again, err := c.accounts.Update(w.ctx, 1, w.never, as(fmt.Sprint(i)), occ.Idempotent(fmt.Sprint(i), nil))
			w.ok(err)
			w.equal("the version of its replay", again.Version, res.Version)
		}
		w.holds(1, 141, 6)
		w.rows("occ_turns", 0)
	})
}

func TestOneCallOfAGroupThatGoesWrongTakesNoOtherWithIt(t *testing.T) {
	each(t, func(w *world) {
		cancelled, cancel := context.WithCancel(w.ctx)
		defer cancel()
		touchy := occ.Check("touchy", func(c occ.Change[account]) error {
			if c.New.Status == "boom" {
				panic("boom")
			}
			return nil
		})
		for name, odd := range map[string]struct {
			ctx    context.Context
			decide decision
			says   string
		}{
			"a rule":       {w.ctx, add(-5000), "solvent"},
			"a constraint": {w.ctx, set(func(a *account) { a.Name = "two" }), "occ:"},
			"the decision": {w.ctx, func(context.Context, *account) error { return errRefused }, "refused"},
			"a panic":      {w.ctx, status("boom"), "panic: boom"},
			"its context":  {cancelled, add(1000), "context canceled"},
		} {
			w.sql("UPDATE accounts SET balance = 100")
			c := w.crowd(rules(solvent, touchy))
			c.join(w.ctx, add(10))
			c.join(odd.ctx, odd.decide)
			c.join(w.ctx, add(10))
			c.join(w.ctx, add(10))
			if c.gather(); odd.ctx != w.ctx {
				cancel()
				err := c.calls[2]()
				c.calls[2] = func() error { return err }
			}
			errs := c.finish()
			w.says(errs[1], odd.says)
			w.ok(errors.Join(errs[0], errs[2], errs[3]))
			w.equal(name+": the balance", w.number("SELECT balance FROM accounts WHERE id = 1 AND name = 'one' AND status = 'new'"), 131)
		}
	})
}

func TestTwoCallsOfAGroupWithOneKeyApplyOnce(t *testing.T) {
	each(t, func(w *world) {
		c := w.crowd(setup{})
		for _, key := range []string{"k", "k", "other"} {
			c.join(w.ctx, add(10), occ.Idempotent(key, nil))
		}
		c.gather()
		w.ok(errors.Join(c.finish()...))
		w.equal("the second is a replay of the first", []any{c.results[2].Replayed, c.results[2].Version}, []any{true, c.results[1].Version})
		w.holds(1, 121, 4)
	})
}

func TestNoAnswerRestsOnARowThatWasNotStored(t *testing.T) {
	each(t, func(w *world) {
		// The database takes a fee that no decision foresees, and leaves the version as they do.
		if w.on(dburl.SQLite) {
			w.reshape(noTrigger, "accounts") // there the fee takes a second UPDATE, which occ's trigger would count
		}
		w.alter(dialects{
			postgres: plpgsql("BEFORE UPDATE OF balance ON accounts", "NEW.balance = NEW.balance - 1; RETURN NEW"),
			mysql:    []string{"CREATE TRIGGER t BEFORE UPDATE ON accounts FOR EACH ROW SET NEW.balance = NEW.balance - (NEW.balance <> OLD.balance)"},
			sqlite: []string{`CREATE TRIGGER t AFTER UPDATE OF version ON accounts WHEN NEW.balance <> OLD.balance
				BEGIN UPDATE accounts SET balance = balance - 1 WHERE id = NEW.id; END`},
		})
		c := w.crowd(setup{})
		c.join(w.ctx, func(_ context.Context, a *account) error {
			if a.Balance == 101 { // which is never stored
				return errRefused
			}
			return nil
		})
		c.join(w.ctx, add(10))
		c.join(w.ctx, add(10))
		c.gather()
		w.ok(errors.Join(c.finish()...))
		w.holds(1, 118, 4)
		for _, res := range c.results[1:] {
			w.equal("attempts", res.Attempts, 2)
		}
	})
}

func TestAForeseenRowIsNotTakenForAnothersOfTheSameVersion(t *testing.T) {
	each(t, func(w *world) {
		c := w.crowd(rules(solvent))
		c.join(w.ctx, add(-5000))
		refused := c.calls[1]
		c.join(w.ctx, func(ctx context.Context, a *account) error {
			if a.Balance += 10; occ.AttemptFrom(ctx).Number == 1 {
				c.open()
				w.is(refused(), occ.ErrViolation)
				w.interfere(1) // to the version that the refused write would have made
			}
			return nil
		})
		w.ok(errors.Join(c.calls[0](), c.calls[2]()))
		w.holds(1, 112, 4)
	})
}

func TestADeferredConstraintJudgesEachCallOfAGroup(t *testing.T) {
	each(t, func(w *world) {
		w.sql("CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+
			"IF (SELECT balance FROM accounts WHERE id = NEW.id) < 0 THEN RAISE 'overdrawn'; END IF; RETURN NULL; END $$",
			"CREATE CONSTRAINT TRIGGER t AFTER UPDATE ON accounts INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION f()")
		c := w.crowd(setup{})
		c.join(w.ctx, add(-500))
		c.join(w.ctx, add(1000))
		c.gather()
		errs := c.finish()
		w.is(errs[0], occ.ErrInvalid)
		w.ok(errs[1])
		w.holds(1, 1101, 3)
	}, "postgresql")
}

func TestALostReplyIsResolvedForEachCallOfAGroup(t *testing.T) {
	each(t, func(w *world) {
		proxy := netfault.New(w, w.url)
		for _, deliver := range []bool{false, true} {
			for n, more := int64(1), true; more; n++ {
				w.sql("UPDATE accounts SET balance = 100")
				c := w.crowd(setup{url: proxy.URL})
				c.join(w.ctx, add(10))
				c.join(w.ctx, add(100), occ.Idempotent(fmt.Sprint(deliver, n), nil))
				c.gather()
				happened := cutAt(proxy, n, netfault.Fault{Cut: true, Deliver: deliver})
				w.ok(errors.Join(c.finish()...))
				more = happened()
				proxy.Settle()
				w.equal(fmt.Sprint("the balance after a cut at message ", n), w.number("SELECT balance FROM accounts WHERE id = 1"), 211)
				w.equal("replayed", c.results[2].Replayed, false)
				w.ok(c.Close())
			}
		}
	}, "pgx", "mariadb")
}

func TestASlowDecisionHoldsUpNoCommitBeforeIt(t *testing.T) {
	each(t, func(w *world) {
		c := w.crowd(setup{})
		c.join(w.ctx, add(10))
		slow := w.pause(c.service, 1, add(100))
		w.ok(errors.Join(c.finish()...))
		w.holds(1, 111, 3)
		w.ok(slow())
		w.holds(1, 211, 4)
	})
}

func TestProcessesThatShareCommitsLoseNothingAndLetEachOtherIn(t *testing.T) {
	each(t, func(w *world) {
		shared := setup{accounts: occ.TableConfig[account]{ShareCommits: true}}
		crowded, other := w.open(shared), w.open(shared)
		var (
			stop    atomic.Bool
			commits atomic.Int64
		)
		busy := start(func() error {
			return errors.Join(together(16, func(int) error {
				for !stop.Load() {
					if _, err := crowded.accounts.Update(w.ctx, 1, add(1), occ.MaxAttempts(10)); err != nil {
						return err
					}
					commits.Add(1)
				}
				return nil
			})...)
		})
		for range 5 {
			w.poll("SELECT balance FROM accounts WHERE id = 1", func(n int64) bool { return n > 120 })
			w.ok(failed(other.accounts.Update(w.ctx, 1, add(1), occ.MaxAttempts(10))))
		}
		stop.Store(true)
		w.ok(busy())
		w.holds(1, 105+commits.Load(), 6+commits.Load())
		w.rows("occ_audit", 5+commits.Load())
	})
}

func TestOnSQLiteCallsOnDifferentRowsCommitTogether(t *testing.T) {
	each(t, func(w *world) {
		var sums []int64
		c := w.crowd(rules(occ.Check("look", func(occ.Change[account]) error {
			sums = append(sums, w.number("SELECT sum(balance) FROM accounts"))
			return nil
		})))
		var others []func() error
		for _, id := range []int64{2, 3} {
			decided := make(chan struct{})
			others = append(others, start(func() error {
				return failed(c.accounts.Update(w.ctx, id, set(func(a *account) { a.Balance += 10; close(decided) })))
			}))
			receive(w, decided)
			ctx, cancel := context.WithCancel(w.ctx) // the next decision on the row shows that it is in the group
			w.is(aside(func() error {
				return failed(c.accounts.Update(ctx, id, func(context.Context, *account) error { cancel(); return errRefused }))
			}), context.Canceled)
		}
		c.finish()
		w.ok(errors.Join(others[0](), others[1]()))
		w.equal("what was committed when each was judged", sums, []int64{300, 301, 301})
	}, "sqlite")
}
