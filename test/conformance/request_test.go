package conformance

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/occkit/occkit/occ"
)

func TestTwoRequestsThatJSONWouldSpellAlikeAreNotOne(t *testing.T) {
	type (
		From     struct{ ID int }
		To       struct{ ID int }
		transfer struct {
			From
			To
		}
		byPointer struct {
			*From
			*To
		}
		shadowing struct {
			From
			ID int
		}
	)
	// The linters refuse two fields with one tag, but not everyone runs them.
	tagged := func(n int) any {
		v := reflect.New(reflect.StructOf([]reflect.StructField{
			{Name: "A", Type: reflect.TypeFor[int](), Tag: `json:"id"`}, {Name: "B", Type: reflect.TypeFor[int](), Tag: `json:"id"`},
		})).Elem()
		v.Field(0).SetInt(int64(n))
		return v.Interface()
	}
	each(t, func(w *world) {
		v, ctx := w.open(setup{}), occ.WithActor(w.ctx, occ.Actor{ID: "a"})
		for name, request := range map[string]func(n int) any{
			"embedded":      func(n int) any { return transfer{From{n}, To{n + 1}} },
			"by pointer":    func(n int) any { return byPointer{&From{n}, &To{n + 1}} },
			"shadowed":      func(n int) any { return shadowing{From{n}, 0} },
			"deep in a map": func(n int) any { return map[string]any{"all": []transfer{{From{n}, To{n + 1}}}} },
			"one tag":       tagged,
		} {
			for way, send := range map[string]func(n int) error{
				"Idempotent": func(n int) error { return failed(v.accounts.Update(ctx, 1, add(1), occ.Idempotent(name, request(n)))) },
				"Once": func(n int) error {
					return failedOnce(v.Once(ctx, name, request(n), func(context.Context) ([]byte, error) { return nil, nil }))
				},
			} {
				first, second := send(1), send(7)
				if !errors.Is(first, occ.ErrInvalid) && (first != nil || !errors.Is(second, occ.ErrKeyReused)) {
					w.Errorf("%s, %s: got errors %v and %v", name, way, first, second)
				}
			}
		}
	}, "sqlite")
}

func TestOnlyItsOwnRequestSupersedesAReview(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		for i, other := range []struct {
			id             int64
			actor, request string
		}{{1, "b", "hold"}, {1, "a", "pay"}, {2, "a", "hold"}} {
			key := fmt.Sprint(i)
			r := d.propose(status("held"), as("a"), occ.Idempotent(key, "hold"))
			w.ok(failed(d.accounts.Update(w.ctx, other.id, add(1), as(other.actor), occ.Idempotent(key, other.request))))
			w.ok(failed(w.open(setup{}).accounts.Update(w.ctx, 3, add(1)))) // a process that starts tidies up
			r = d.show(r.ID)
			w.equal("the state, and the values are kept", []any{r.State, len(r.Columns) > 0}, []any{occ.ReviewOpen, true})
		}
		list, err := d.Reviews(w.ctx, occ.ReviewQuery{})
		w.ok(err)
		w.equal("open reviews", len(list.Reviews), 3)
	})
}

func TestTwoCallsWithNoKeyThatProposeTheSameAreTwoReviews(t *testing.T) {
	each(t, func(w *world) {
		d := w.desk(setup{})
		credit := func(_ context.Context, a *account) error {
			w.sql("UPDATE accounts SET owner = 'another', version = version + 1 WHERE id = 1")
			a.Balance += 10
			return nil
		}
		for range 2 {
			w.is(failed(d.accounts.Update(w.ctx, 1, credit, as("a"))), occ.ErrNeedsReview)
		}
		list, err := d.Reviews(w.ctx, occ.ReviewQuery{})
		w.ok(err)
		w.equal("reviews told of, and listed", []int{len(d.told), len(list.Reviews)}, []int{2, 2})

		// The second was decided on a balance without the first, and must not pass for applied.
		w.ok(d.approve(d.show(d.told[0].ID)))
		w.equal("the state of the second", d.show(d.told[1].ID).State, occ.ReviewOpen)
	})
}

func TestAnOptionThatDoesNotApplyIsRefused(t *testing.T) {
	each(t, func(w *world) {
		v := w.open(setup{})
		insert := func(options ...occ.Option) error {
			return failed(v.accounts.Insert(w.ctx, newAccount("four"), options...))
		}
		update := func(options ...occ.Option) error { return failed(v.accounts.Update(w.ctx, 1, add(1), options...)) }
		remove := func(options ...occ.Option) error { return failed(v.accounts.Delete(w.ctx, 3, nil, options...)) }
		work := func(options ...occ.Option) error { return failed(v.both(w.ctx, 1, 2, move, options...)) }
		for _, c := range []struct {
			option string
			err    error
		}{
			{"IfVersion", insert(occ.IfVersion(1))},
			{"Lock", insert(occ.Lock(0))},
			{"DependsOn", insert(occ.DependsOn("status"))},
			{"TakeTurn", insert(occ.TakeTurn())},
			{"TakeTurn", update(occ.Lock(0), occ.TakeTurn())},
			{"DependsOn", remove(occ.DependsOn("status"))},
			{"IfVersion", work(occ.IfVersion(1))},
			{"TakeTurn", work(occ.Lock(0), occ.TakeTurn())},
			{"DependsOn", work(occ.DependsOn("status"))},
			{"nil", update(nil)},
		} {
			if !errors.Is(c.err, occ.ErrInvalid) || !strings.Contains(c.err.Error(), c.option) {
				w.Errorf("got error %v, want ErrInvalid for %s", c.err, c.option)
			}
		}
		w.rows("occ_audit", 0)
	}, "sqlite")
}
