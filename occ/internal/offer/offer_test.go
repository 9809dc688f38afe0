package offer_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/fixture"
	"github.com/occkit/occkit/occ/internal/offer"
	"github.com/occkit/occkit/occ/internal/projection"
	"github.com/occkit/occkit/occ/occoffer"
)

type table = offer.Table[fixture.Order, int64, fixture.DBTX]

var pending = projection.Members{"status": []byte(`"pending"`)}

func open(t *testing.T, o *fixture.Offer) *table {
	t.Helper()
	d, err := offer.Open[fixture.Order, int64, fixture.DBTX](o)
	fixture.Must(t, err)
	return d
}

func as(t *testing.T, actor string) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return occ.WithActor(ctx, occ.Actor{ID: actor})
}

func idOf(t *testing.T, state offer.ShownRow) int {
	t.Helper()
	var row struct{ ID int }
	fixture.Must(t, json.Unmarshal(state.Row, &row))
	return row.ID
}

func TestPagesAreFullAndTellNothingOfHiddenRows(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		shop := fixture.Open(t, s)
		shop.Add(t, -1, 1, "")
		shop.Add(t, 2, 100, fixture.Secret)
		shop.Add(t, 102, 103, "")
		shop.Add(t, 104, 200, fixture.Secret)
		d := open(t, shop.Offer())
		var ids []int
		var cursors []string
		for page := (offer.Page{Limit: 2}); ; {
			list, err := d.Find(as(t, "alice"), d.OperationsOf(offer.KindFind)[0], pending, page)
			fixture.Must(t, err)
			for _, state := range list.Rows {
				ids = append(ids, idOf(t, state))
			}
			if page.Cursor = list.Next; list.Next == "" {
				break
			}
			cursor, _ := base64.RawURLEncoding.DecodeString(list.Next)
			cursors = append(cursors, string(cursor))
			// Rows that leave the list do not make the next page skip any.
			dbtest.Exec(t, shop.Pool, "UPDATE orders SET status = 'approved' WHERE id <= 0")
		}
		if !slices.Equal(ids, []int{-1, 0, 1, 101, 102, 103}) || !slices.Equal(cursors, []string{"[0]", "[101]"}) {
			t.Errorf("the pages have %v, and the cursors %q", ids, cursors)
		}
	})
}

func TestAQueryThatCannotFillAPageIsTheServicesFault(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	shop.Add(t, 102, 12_000, fixture.Secret)
	o := shop.Offer()
	occoffer.AddFind(o, "stuck", "", func(ctx context.Context, tx fixture.DBTX, p fixture.ListParams) ([]fixture.Order, error) {
		p.After = 0
		return shop.List(ctx, tx, p)
	})
	occoffer.AddFind(o, "unordered", "", func(ctx context.Context, tx fixture.DBTX, p fixture.ListParams) ([]fixture.Order, error) {
		orders, err := shop.List(ctx, tx, p)
		orders[0], orders[1] = orders[1], orders[0]
		return orders, err
	})
	d := open(t, o)
	for i, want := range []string{"leave them out in its WHERE", "miss or repeat rows", "miss or repeat rows"} {
		_, err := d.Find(as(t, "alice"), d.OperationsOf(offer.KindFind)[i], pending, offer.Page{Limit: 5})
		if err == nil || !strings.Contains(err.Error(), want) || offer.FailureOf(err).Code != offer.CodeInternal {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestAClaimReachesPastRowsThatAreHiddenOrTaken(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		shop := fixture.Open(t, s)
		shop.Add(t, -500, 100, fixture.Secret)
		shop.Add(t, 102, 102, "")
		d := open(t, shop.Offer())
		for _, want := range []int{101, 102} {
			claimed, err := d.Claim(as(t, "alice"), d.OperationsOf(offer.KindClaim)[0], pending, "", 0)
			if fixture.Must(t, err); idOf(t, claimed.ShownRow) != want {
				t.Errorf("got %s; want order %d", claimed.Row, want)
			}
		}
		if _, err := d.Claim(as(t, "alice"), d.OperationsOf(offer.KindClaim)[0], pending, "", time.Millisecond); offer.FailureOf(err).Code != "nothing_to_claim" {
			t.Errorf("got %v", err)
		}
	})
}

func TestHistoryEndsWhereAVisibleRowBegan(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, s dbtest.Server) {
		shop := fixture.Open(t, s)
		d, ctx := open(t, shop.Offer()), as(t, "alice")
		shop.Hide(t)
		_, err := shop.Orders.Delete(t.Context(), 101, nil)
		fixture.Must(t, err)
		if _, err := d.History(ctx, 101, offer.Page{Limit: 9}); !errors.Is(err, occ.ErrNotFound) {
			t.Errorf("the history of a deleted row gives %v", err)
		}
		_, err = d.Create(ctx, d.OperationsOf(offer.KindCreate)[0], projection.Members{"id": []byte("101"), "cents": []byte("1")}, "")
		fixture.Must(t, err)
		for range 2 {
			shop.Change(t, func(o *fixture.Order) { o.Cents++ })
		}
		var ops []occ.Op
		for page := (offer.Page{Limit: 2}); ; {
			h, err := d.History(ctx, 101, page)
			fixture.Must(t, err)
			for _, e := range h.Entries {
				ops = append(ops, e.Op)
			}
			if page.Cursor = h.Next; h.Next == "" {
				break
			}
		}
		if !slices.Equal(ops, []occ.Op{occ.OpUpdate, occ.OpUpdate, occ.OpInsert}) {
			t.Errorf("the history is %v", ops)
		}
		if h, err := d.History(ctx, 101, offer.Page{Cursor: "0", Limit: 9}); err != nil || len(h.Entries) > 0 {
			t.Errorf("a made-up cursor gives %+v, %v", h, err)
		}
	})
}

// waiter starts a wait for order 101, and returns once that has looked at the row.
func waiter(ctx context.Context, t *testing.T, d *table) <-chan error {
	t.Helper()
	looked, done := make(chan struct{}), make(chan error, 1)
	ctx = context.WithValue(ctx, lookKey{}, sync.OnceFunc(func() { close(looked) }))
	go func() {
		_, err := d.Wait(ctx, 101, 99, time.Minute)
		done <- err
	}()
	select {
	case <-looked:
	case err := <-done:
		t.Fatalf("the wait ended with %v", err)
	}
	return done
}

type lookKey struct{}

func watched(o *fixture.Offer) *fixture.Offer {
	visible := o.Visible
	o.Visible = func(ctx context.Context, order fixture.Order) bool {
		if looked, ok := ctx.Value(lookKey{}).(func()); ok {
			looked()
		}
		return visible(ctx, order)
	}
	return o
}

func TestWaitersAreBoundedForEachCallerAndInAll(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	o := watched(shop.Offer())
	o.MaxWaiters = 3
	d := open(t, o)
	refused := func(actor string) bool {
		_, err := d.Wait(as(t, actor), 101, 0, time.Minute)
		return err != nil && offer.FailureOf(err).Code == "too_many_waiters"
	}
	ctx, leave := context.WithCancel(as(t, "a"))
	first := waiter(ctx, t, d)
	if !refused("a") || refused("b") {
		t.Error("one caller's share is not its own")
	}
	second, third := waiter(as(t, "b"), t, d), waiter(as(t, "c"), t, d)
	if !refused("d") {
		t.Error("a fourth waiter was let in")
	}
	leave()
	if err := <-first; !errors.Is(err, context.Canceled) || refused("a") {
		t.Errorf("a waiter left with %v, and kept its place", err)
	}

	shop.Hide(t)
	for _, done := range []<-chan error{second, third} {
		if err := <-done; !errors.Is(err, occ.ErrNotFound) {
			t.Errorf("the wait for a row that was hidden ended with %v", err)
		}
	}
}

func TestAConflictTellsNoMovesOfAnUnlistedState(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	for column, want := range map[string][]string{"status": {"approved", "cancelled"}, "cents": nil} {
		d := open(t, &fixture.Offer{Table: shop.Orders, Read: []string{column}})
		_, err := d.Update(t.Context(), 101, func(context.Context, *fixture.Order) error { return nil }, occ.IfVersion(7))
		if f := offer.FailureOf(err); f.Code != "conflict" || !slices.Equal(f.NextStates, want) {
			t.Errorf("with %s listed, got %+v", column, f)
		}
	}
}

func TestAnOfferThatCannotWorkIsRefusedAtStartUp(t *testing.T) {
	shop := fixture.Open(t, dbtest.SQLite)
	for want, spoil := range map[string]func(*fixture.Offer){
		"list the key":       func(o *fixture.Offer) { o.Read = fixture.Write },
		"added twice":        func(o *fixture.Offer) { occoffer.AddFind(o, "refund", "", shop.List) },
		"none of":            func(o *fixture.Offer) { occoffer.AddFind(o, "history", "", shop.List) },
		"small letters":      func(o *fixture.Offer) { occoffer.AddFind(o, "a/b", "", shop.List) },
		"must be a struct":   addFind[string],
		"must be bounded":    addFind[struct{ After int64 }],
		"must be paged":      addFind[struct{ Limit int64 }],
		"name that occ uses": addFind[struct{ Limit, After, Cursor int64 }],
		"100 ms to an hour":  func(o *fixture.Offer) { o.LeaseFor = 30 },
		"not be negative":    func(o *fixture.Offer) { o.MaxWaiters = -1 },
	} {
		o := shop.Offer()
		spoil(o)
		if _, err := offer.Open[fixture.Order, int64, fixture.DBTX](o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func addFind[Params any](o *fixture.Offer) {
	occoffer.AddFind(o, "other", "", func(context.Context, fixture.DBTX, Params) ([]fixture.Order, error) { return nil, nil })
}
