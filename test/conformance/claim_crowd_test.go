package conformance

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/netfault"
	"github.com/occkit/occkit/occ"
)

// leaseFirst leases accounts 1 to n, and returns their tokens.
func (w *world) leaseFirst(v *service, n int64) (tokens []string) {
	w.Helper()
	for id := range n {
		only := func(context.Context, any, int) ([]int64, error) { return []int64{id + 1}, nil }
		tokens = append(tokens, w.acquire(w.ctx, v, only, occ.LeaseFor(time.Hour)).Token)
	}
	return tokens
}

func TestAClaimBesideManyLeasesDoesNotReadThemAgainUnlessNoOtherRowIsFree(t *testing.T) {
	const leased = 600
	each(t, func(w *world) {
		w.addTasks(leased + 1)
		proxy := netfault.New(w, w.url)
		other, v := w.open(setup{}), w.open(setup{url: proxy.URL, poolSize: 1})
		tokens := w.leaseFirst(other, leased)

		least := int64(1000)
		for range 6 { // the first ones prepare statements, and any may come just as the cache has expired
			least = min(least, proxy.Measure(func() { w.ok(v.accounts.Claim(w.ctx, openTasks, idle)) }).Messages)
		}
		if least > 7 { // as for a quiet claim, where the leases would take more
			w.Errorf("it took %d round trips", least)
		}

		w.equal("the last free row", w.acquire(w.ctx, v, openTasks).Key, fmt.Sprint(leased+1))
		w.ok(other.Release(w.ctx, tokens[6], false))
		w.equal("a row that has just come free", w.acquire(w.ctx, v, openTasks).Key, "7")
		w.is(v.accounts.Claim(w.ctx, openTasks, w.unclaimable), occ.ErrNothingToClaim)
	}, "mysql-open") // where each query for leases is a round trip
}

func TestAClaimDoesNotWaitForATransactionThatWritesAnotherLease(t *testing.T) {
	eachDriver(t, func(w *world) {
		w.acquire(w.ctx, w.open(setup{}), taskOne)
		v := w.open(setup{})
		tx, err := w.raw.BeginTx(w.ctx, nil)
		w.ok(err)
		defer tx.Rollback()
		// So does a holder that hangs as it stores a review.
		_, err = tx.ExecContext(w.ctx, "UPDATE occ_leases SET waits_until = 1")
		w.ok(err)
		w.is(v.accounts.Claim(w.ctx, taskOne, w.unclaimable), occ.ErrNothingToClaim)
	}, servers...)
}
