package conformance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
)

func TestAReplayIsAReceipt(t *testing.T) {
	each(t, func(w *world) {
		v, key := w.open(setup{}), occ.Idempotent("k", map[string]int{"amount": 5})
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(5), key)))
		w.interfere(1)

		// The key is looked at before a version, a lock or a turn can matter.
		for _, option := range []occ.Option{occ.MaxAttempts(3), occ.IfVersion(1), occ.Lock(0), occ.TakeTurn()} {
			res, err := w.open(setup{}).accounts.Update(w.ctx, 1, w.never, key, option)
			w.ok(err)
			w.equal("the receipt", []any{res.Replayed, res.Version, res.Attempts, res.Row.Balance}, []any{true, 2, 0, 106})
		}
		w.sql("DELETE FROM accounts WHERE id = 1")
		res, err := v.accounts.Update(w.ctx, 1, w.never, key)
		w.ok(err)
		w.equal("the receipt of a row that is gone", res, occ.Result[account]{Version: 2, Replayed: true})
		w.rows("occ_audit", 1)
	})
}

func TestInsertsDeletesAndEmptyDecisionsReplayToo(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		var id int64
		for _, again := range []bool{false, true} {
			made, err := v.accounts.Insert(w.ctx, newAccount("four"), occ.Idempotent("insert", nil))
			w.ok(err)
			if !again {
				id = made.Row.ID
			}
			line, err := v.items.Insert(w.ctx, newItem(1, "a,b", 5), occ.Idempotent("item", nil))
			w.ok(err)
			deleted, err := v.accounts.Delete(w.ctx, 3, nil, occ.Idempotent("delete", nil))
			w.ok(err)
			decide := add(0)
			if again {
				decide = w.never
			}
			unchanged, err := v.accounts.Update(w.ctx, 2, decide, occ.Idempotent("nothing", nil))
			w.ok(err)
			w.equal("replayed", []bool{made.Replayed, line.Replayed, deleted.Replayed, unchanged.Replayed}, []bool{again, again, again, again})
			w.equal("the rows", []any{made.Row.ID, line.Row.Name, unchanged.Version}, []any{id, "a,b", 1})
		}
		w.rows("occ_audit", 3)
	})
}

func TestAKeyServesOneRequestActorRowAndOperation(t *testing.T) {
	each(t, func(w *world) {
		v, key := w.open(setup{}), occ.Idempotent("k", 5)
		w.ok(failed(v.accounts.Update(w.ctx, 1, add(5), key, as("a"))))
		for _, err := range []error{
			failed(v.accounts.Update(w.ctx, 1, w.never, occ.Idempotent("k", 6), as("a"))),
			failed(v.accounts.Update(w.ctx, 1, w.never, key, as("b"))),
			failed(v.accounts.Update(w.ctx, 2, w.never, key, as("a"))),
			failed(v.accounts.Delete(w.ctx, 1, w.never, key, as("a"))),
			failed(v.accounts.Insert(w.ctx, newAccount("four"), key, as("a"))),
		} {
			w.is(err, occ.ErrKeyReused)
		}
		w.rows("occ_audit", 1)
	})
}

func TestKeysAreExactBytes(t *testing.T) {
	eachDriver(t, func(w *world) {
		v, long := w.open(setup{}), strings.Repeat("x", 254)
		keys := []string{"e", "E", "é", "e ", "e\x00", "\xff'", long + "a", long + "b"}
		for _, key := range append(keys, keys...) {
			w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent(key, nil))))
		}
		w.holds(1, 108, 9)
		for _, bad := range []occ.Option{occ.Idempotent("", nil), occ.Idempotent(long+"ab", nil), occ.Idempotent("k", struct{ n int }{1})} {
			w.is(failed(v.accounts.Update(w.ctx, 1, w.never, bad)), occ.ErrInvalid)
		}
	})
}

func TestAKeyCommitsOnlyWithItsWrite(t *testing.T) {
	each(t, func(w *world) {
		v, key := w.open(setup{}), occ.Idempotent("k", nil)
		w.is(failed(v.accounts.Update(w.ctx, 1, w.losing(3, add(1)), key)), occ.ErrConflict)
		w.is(failed(v.accounts.Update(w.ctx, 1, add(-9_000_000), key)), occ.ErrInvalid)
		w.rows("occ_keys", 0)
		w.rows("occ_audit", 0)

		// And a write only with its key: here another row takes the key first.
		resume := w.pause(v, 1, add(1), key)
		w.ok(failed(v.accounts.Update(w.ctx, 2, add(1), key)))
		w.is(resume(), occ.ErrKeyReused)
		w.holds(1, 103, 4)
		w.rows("occ_audit", 1)
	})
}

func TestOfDuplicatesThatArriveTogetherOneApplies(t *testing.T) {
	eachDriver(t, func(w *world) {
		const n = 6
		services := []*service{w.open(setup{}), w.open(setup{})}
		once := func(meet func()) decision { // it would refuse the winner's result
			return func(_ context.Context, a *account) error {
				if a.Status == "paid" {
					return errRefused
				}
				meet()
				a.Status = "paid"
				return nil
			}
		}
		for name, call := range map[string]func(*service, func(), occ.Option) (occ.Result[account], error){
			"update": func(v *service, meet func(), key occ.Option) (occ.Result[account], error) {
				return v.accounts.Update(w.ctx, 1, once(meet), key, occ.MaxAttempts(1))
			},
			"lock": func(v *service, meet func(), key occ.Option) (occ.Result[account], error) {
				meet()
				return v.accounts.Update(w.ctx, 2, once(func() {}), key, occ.Lock(time.Minute))
			},
			"delete": func(v *service, meet func(), key occ.Option) (occ.Result[account], error) {
				return v.accounts.Delete(w.ctx, 3, once(meet), key)
			},
			"insert": func(v *service, meet func(), key occ.Option) (occ.Result[account], error) {
				meet()
				return v.accounts.Insert(w.ctx, newAccount("four"), key)
			},
		} {
			var applied atomic.Int64
			meet := barrier(n)
			w.ok(errors.Join(together(n, func(i int) error {
				res, err := call(services[i%2], meet, occ.Idempotent(name, nil))
				if !res.Replayed {
					applied.Add(1)
				}
				return err
			})...))
			w.equal(name+": applied", applied.Load(), 1)
		}
		w.rows("occ_audit", 4)
	})
}

func TestWhenTheFirstHolderOfAKeyRollsBackOneOtherApplies(t *testing.T) {
	each(t, func(w *world) {
		v, key := w.open(setup{}), occ.Idempotent("k", nil)
		tx, end := v.begin(0)
		w.ok(failed(v.accounts.WithTx(tx).Insert(w.ctx, newAccount("first"), key)))

		// Both others make their rows, and then wait on the first's key.
		made := make(chan struct{}, 100)
		var applied atomic.Int64
		wait := start(func() error {
			return errors.Join(together(2, func(i int) error {
				res, err := v.accounts.Insert(w.ctx, func(ctx context.Context, tx any) (int64, error) {
					defer func() { made <- struct{}{} }()
					return newAccount(fmt.Sprint("other", i))(ctx, tx)
				}, key)
				if !res.Replayed {
					applied.Add(1)
				}
				return err
			})...)
		})
		receive(w, made)
		receive(w, made)
		w.awaitBlocked(2)
		w.ok(end(false))
		w.ok(wait())
		w.equal("applied", applied.Load(), 1)
		w.rows("accounts", 4)
	}, servers...)
}

func TestExpiredKeysAreDeletedUnasked(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		for _, key := range []string{"old", "new"} {
			w.sql("UPDATE occ_keys SET expires_at = 1")
			w.ok(failed(v.accounts.Update(w.ctx, 1, add(1), occ.Idempotent(key, nil))))
		}
		w.rows(fmt.Sprint("occ_keys WHERE expires_at > ", time.Now().Add(23*time.Hour).UnixMicro()), 1)
		w.open(setup{})
		w.rows("occ_keys", 1)
	})
}

func TestOnceStoresAnAnswerAndAppliesEachStepOnce(t *testing.T) {
	eachDriver(t, func(w *world) {
		v, ctx := w.open(setup{}), occ.WithActor(w.ctx, occ.Actor{ID: "a"})
		runs := 0
		handle := func(ctx context.Context) ([]byte, error) {
			w.is(failedOnce(v.Once(ctx, "k", 1, nil)), occ.ErrInFlight)
			w.ok(failed(v.accounts.Update(ctx, 1, add(1), occ.Step("first"))))
			if runs++; runs == 1 {
				return nil, errRefused
			}
			w.ok(failed(v.accounts.Update(ctx, 1, add(10))))
			w.says(failed(v.accounts.Update(ctx, 1, w.never)), "occ.Step")
			return []byte("\x00answer"), nil
		}
		w.is(failedOnce(v.Once(ctx, "k", 1, handle)), errRefused)
		for _, again := range []bool{false, true} {
			answer, replayed, err := v.Once(ctx, "k", 1, handle)
			w.ok(err)
			w.equal("the answer", []any{string(answer), replayed}, []any{"\x00answer", again})
		}
		w.holds(1, 111, 3)
		w.is(failedOnce(v.Once(ctx, "k", 2, handle)), occ.ErrKeyReused)
		w.is(failedOnce(v.Once(w.ctx, "k", 1, handle)), occ.ErrInvalid)
		answer, _, err := v.Once(occ.WithActor(ctx, occ.Actor{ID: "b"}), "k", 1, func(context.Context) ([]byte, error) { return nil, nil })
		w.ok(err)
		w.equal("another actor's answer", len(answer), 0)
	})
}

func TestARunThatHasLostItsClaimCannotCommit(t *testing.T) {
	each(t, func(w *world) {
		v, ctx := w.open(setup{}), occ.WithActor(w.ctx, occ.Actor{ID: "a"})
		w.is(failedOnce(v.Once(ctx, "k", nil, func(late context.Context) ([]byte, error) {
			for taken := false; !taken; { // the holder's renewal may get in between
				w.sql("UPDATE occ_requests SET held_until = 0")
				taken = failedOnce(v.Once(ctx, "k", nil, func(context.Context) ([]byte, error) { return []byte("second"), nil })) == nil
			}
			w.is(failed(v.accounts.Update(late, 1, add(1))), occ.ErrInFlight)
			return []byte("first"), nil
		})), occ.ErrInFlight)
		w.holds(1, 100, 1)
		answer, _, err := v.Once(ctx, "k", nil, nil)
		w.ok(err)
		w.equal("the answer", string(answer), "second")
	})
}

func failedOnce(_ []byte, _ bool, err error) error { return err }
