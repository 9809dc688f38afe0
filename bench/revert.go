package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/occkit/occkit/occ"
)

const (
	// hotShare is one in how many of the bad writes go to one account. All others have their own.
	hotShare = 10
	// heapPerOperation is the most memory that a revert may hold for each operation of its plan.
	heapPerOperation = 4 << 10
	// largestPlan is the most writes that PlanRevert takes.
	largestPlan = 50_000
)

// A cleanUp is what it has cost to make some updates, and then to revert them.
type cleanUp struct {
	operations int
	// These three are in seconds.
	making, planning, reverting float64
	// heap is what was in use, beyond the start, halfway through the revert.
	heap float64
}

func (c cleanUp) perOperation() float64 { return (c.planning + c.reverting) / float64(c.operations) }
func (c cleanUp) overMaking() float64   { return (c.planning + c.reverting) / c.making }

// reverts times the plan and the revert of one actor's updates, among many stored entries.
func reverts(ctx context.Context, t *trial) error {
	rows := t.size.stored / entriesPerRow
	db, err := t.database(ctx, rows)
	if err != nil {
		return err
	}
	if err := errors.Join(db.fillHistory(ctx, rows), db.age(ctx, rows)); err != nil {
		return err
	}
	accounts, err := db.client.guard(ctx, revertible)
	if err != nil {
		return err
	}

	table := t.table("Operations", "Making them", "Plan", "Revert", "Over making them", "Over the size before", "Heap")
	var before, last cleanUp
	for i, operations := range t.size.works {
		before = last
		if last, err = makeAndRevert(ctx, db, accounts, operations); err != nil {
			return err
		}
		if i == 0 { // it was to warm up
			continue
		}
		table.add(whole(operations), duration(last.making), duration(last.planning), duration(last.reverting),
			fmt.Sprintf("%.2f", last.overMaking()), fmt.Sprintf("%.2f", last.perOperation()/before.perOperation()), whole(last.heap/1024)+" KiB")
	}
	growth := last.perOperation() / before.perOperation()
	heap := last.heap / float64(last.operations)
	t.check(last.overMaking() <= 2, "%.2f× making them", last.overMaking())
	t.check(growth <= 1.5, "%.2f× a plan of %s", growth, whole(before.operations))
	t.check(heap <= heapPerOperation, "%.1f KiB each", heap/1024)

	if t.size.stored/actors <= largestPlan {
		return nil
	}
	return timeRefusal(ctx, t, accounts)
}

// makeAndRevert has a new actor make some updates, one at a time, and reverts them.
func makeAndRevert(ctx context.Context, db *database, accounts guarded, operations int) (cleanUp, error) {
	c := cleanUp{operations: operations}
	bot := occ.Actor{ID: fmt.Sprint("bot-", operations), Model: actor.Model}
	start := time.Now()
	for n := range operations {
		id := int64(1 + n)
		if n%hotShare == 0 {
			id = 1
		}
		if err := accounts.deposit(ctx, id, nil, occ.As(bot)); err != nil {
			return c, err
		}
	}
	c.making = time.Since(start).Seconds()
	db.book(operations, revertible)

	heapBefore, _ := atRest()
	start = time.Now()
	plan, err := accounts.PlanRevert(ctx, occ.HistoryQuery{Actor: bot.ID})
	if err != nil {
		return c, err
	}
	c.planning = time.Since(start).Seconds()

	var paused time.Duration
	weigh := func(progress occ.RevertProgress) {
		if progress.Done == operations/2 {
			pausedAt := time.Now()
			heap, _ := atRest()
			c.heap = heap - heapBefore
			paused = time.Since(pausedAt)
		}
	}
	start = time.Now()
	report, err := accounts.Revert(ctx, plan, occ.As(occ.Actor{ID: "on-call"}), occ.OnProgress(weigh))
	if err != nil {
		return c, err
	}
	c.reverting = (time.Since(start) - paused).Seconds()
	runtime.KeepAlive(plan)

	db.bookReverts(operations)
	if done := report.Count(occ.RevertDone); done != operations {
		return c, fmt.Errorf("%w: %d of %d operations were reverted", errWrongSum, done, operations)
	}
	return c, nil
}

// timeRefusal asks for a plan of more writes than one may hold.
func timeRefusal(ctx context.Context, t *trial, accounts guarded) error {
	start := time.Now()
	_, err := accounts.PlanRevert(ctx, occ.HistoryQuery{Actor: actor.ID})
	if !errors.Is(err, occ.ErrInvalid) {
		return errors.Join(errors.New("a plan past the limit was not refused"), err)
	}
	took := time.Since(start)
	t.check(took <= time.Second, "refused in %s", duration(took.Seconds()))
	return nil
}
