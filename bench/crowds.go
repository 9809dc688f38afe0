package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/occkit/occkit/occ"
)

// timeCrowds measures very many waiters, and a claim beside very many leases.
func (t *timing) timeCrowds(ctx context.Context, db *database) error {
	ctx = occ.WithActor(ctx, actor)
	s, err := openService[account](ctx, db)
	if err != nil {
		return err
	}
	if err := t.timeClaimBesideLeases(ctx, db, s); err != nil {
		return fmt.Errorf("a claim beside leases: %w", err)
	}
	if err := t.timeWaiters(ctx, db, s); err != nil {
		return fmt.Errorf("waiters: %w", err)
	}
	return nil
}

// timeClaimBesideLeases leases the first candidates, so that a claim has to go past them. Its floor is
// the service's own query, twice: to find a row, and to see that it is still listed under its lease.
func (t *timing) timeClaimBesideLeases(ctx context.Context, db *database, s *service[account]) error {
	leased := t.size.leased
	err := together(poolSize, func(worker int) error {
		for id := int64(worker + 1); id <= int64(leased); id += poolSize {
			only := func(context.Context, any, int) ([]int64, error) { return []int64{id}, nil }
			if _, _, err := s.accounts.Acquire(ctx, only, occ.LeaseFor(time.Hour)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	claim, err := measure(ctx, 10*t.size.block, func(ctx context.Context, _ int64) error { return s.claimAndFinish(ctx) })
	if err != nil {
		return err
	}
	var pool any = db.client.sql
	if db.client.pgx != nil {
		pool = db.client.pgx
	}
	query, err := measure(ctx, t.size.block, func(ctx context.Context, _ int64) error {
		return failure(s.queries.keys(ctx, pool, leased+1))
	})
	if err != nil {
		return err
	}
	t.crowds.extend(duration(claim.mean)+"; "+duration(2*query.mean),
		"A claim beside "+whole(leased)+" leased rows, on average; its query alone, twice")
	return nil
}

// timeWaiters has a waiter wait for each account, until plain SQL changes them all.
func (t *timing) timeWaiters(ctx context.Context, db *database, s *service[account]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	waiters := t.size.waiters
	before := memoryInUse()

	// They come as fast as the pool serves their first reads.
	arriving := make(chan struct{}, poolSize)
	errs := make([]error, waiters)
	var group sync.WaitGroup
	for i := range waiters {
		arriving <- struct{}{}
		arrived := sync.OnceFunc(func() { <-arriving })
		group.Go(func() {
			defer arrived()
			_, errs[i] = s.accounts.Wait(ctx, int64(i+1), func(a account) bool {
				arrived()
				return a.Status == "closed"
			})
		})
	}
	for range cap(arriving) {
		arriving <- struct{}{}
	}
	memory := memoryInUse() - before

	idle := 10*t.size.block + time.Millisecond
	cpuBefore := cpuTime()
	time.Sleep(idle)
	cores := float64(cpuTime()-cpuBefore) / float64(idle)

	if err := execute(ctx, db.admin, "UPDATE accounts SET status = 'closed'"); err != nil {
		return err
	}
	changed := time.Now()
	group.Wait()
	crowd := whole(waiters) + " waiters on as many rows: "
	t.crowds.extend(fmt.Sprintf("%.1f KiB", memory/float64(waiters)/1024), crowd+"memory for each, with its goroutine")
	t.crowds.extend(fmt.Sprintf("%.2f", cores), crowd+"cores that the process spends on polls")
	t.crowds.extend(duration(time.Since(changed).Seconds()), crowd+"time until all have seen a change to all rows")
	return errors.Join(errs...)
}

// memoryInUse returns the bytes of stacks and of the live heap. A collection at most halves a stack.
func memoryInUse() float64 {
	for range 3 {
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.StackInuse + stats.HeapAlloc)
}
