package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ"
)

func crowd(ctx context.Context, t *trial) error {
	agents, decision := t.size.crowd, 10*t.size.decision
	db, err := t.database(ctx, agents)
	if err != nil {
		return err
	}
	accounts, err := db.client.guard(ctx, withAudit)
	if err != nil {
		return err
	}
	wave := func(think func()) (float64, error) {
		start := time.Now()
		err := together(agents, func(i int) error { return accounts.deposit(ctx, int64(i+1), think, occ.As(actor)) })
		db.book(agents, withAudit)
		return time.Since(start).Seconds(), err
	}
	if _, err := wave(nil); err != nil { // to warm up
		return err
	}
	var seconds [2]sample
	thinks := [2]func(){nil, func() { time.Sleep(decision) }}
	for round := range t.size.long.rounds {
		for _, i := range order(len(thinks), round) {
			took, err := wave(thinks[i])
			if err != nil {
				return err
			}
			seconds[i] = append(seconds[i], took)
		}
	}
	writesAlone, all := seconds[0], seconds[1]
	var allowed sample
	for _, took := range writesAlone {
		allowed = append(allowed, 1.5*decision.Seconds()+took)
	}
	t.table("Agents", "Decision", "Writes alone", "With decisions", "Over the time allowed").add(whole(agents),
		duration(decision.Seconds()), duration(writesAlone.median()), duration(all.median()), all.over(allowed).String())
	t.check(all.over(allowed).median() <= 1, "%s of %s allowed", duration(all.median()), duration(allowed.median()))
	return nil
}

func stored(ctx context.Context, t *trial) error {
	rows := t.size.stored / entriesPerRow
	const fewRows = 100 // enough to give each actor a full page of history
	few, fewErr := t.database(ctx, fewRows)
	full, fullErr := t.database(ctx, rows)
	empty, emptyErr := t.database(ctx, rows)
	if err := errors.Join(fewErr, fullErr, emptyErr); err != nil {
		return err
	}
	// The accounts age alike, so that only the occ_ tables differ.
	if err := errors.Join(few.fill(ctx, fewRows), full.fill(ctx, rows),
		few.age(ctx, fewRows), full.age(ctx, rows), empty.age(ctx, rows)); err != nil {
		return err
	}

	table := t.table("Operation", "Entries stored", "Time", "Over the smaller", "Round trips", "Allocations")
	pair := func(rows int, smaller, larger contender) (float64, error) {
		entries := []int64{smaller.db.entries.Load(), larger.db.entries.Load()}
		scores, err := race{schedule: t.size.serial, workers: 1, rows: rows}.run(ctx, smaller, larger)
		if err != nil {
			return 0, err
		}
		ratios := scores[1].against(scores[0])
		for i, ratio := range []string{"", ratios.String()} {
			s := scores[i]
			table.add(s.name, whole(int(entries[i])), duration(s.seconds.median()), ratio, tenths(s.trips), whole(s.allocations))
		}
		return ratios.median(), nil
	}
	// History goes first, while every row has the same past.
	if _, err := pair(rows, historyByRow(few, fewRows), historyByRow(full, rows)); err != nil {
		return err
	}
	if _, err := pair(rows, historyByActor(few), historyByActor(full)); err != nil {
		return err
	}
	const update = "Update, key and audit"
	ratio, err := pair(rows, withOcc(empty, withKeyAudit).named(update), withOcc(full, withKeyAudit).named(update))
	t.check(ratio <= 1.2, "%.2f× empty tables", ratio)
	return err
}

func historyByRow(db *database, rows int) contender {
	return history("History by row", db, entriesPerRow, func(id int64) occ.HistoryQuery {
		return occ.HistoryQuery{Table: "accounts", Key: strconv.FormatInt(1+id%int64(rows), 10)}
	})
}

func historyByActor(db *database) contender {
	return history("History by actor", db, 100, func(id int64) occ.HistoryQuery {
		return occ.HistoryQuery{Actor: "agent-" + strconv.FormatInt(id%actors, 10)}
	})
}

// history reads the first page of a query, which must have the given number of entries.
func history(name string, db *database, entries int, query func(id int64) occ.HistoryQuery) contender {
	return contender{name: name, db: db, open: func(ctx context.Context, c *client) (operation, error) {
		accounts, err := c.guard(ctx, withAudit)
		return func(ctx context.Context, id int64) error {
			page, err := accounts.History(ctx, query(id))
			if err == nil && len(page.Entries) != entries {
				return fmt.Errorf("%w: a page has %d entries, not %d", errWrongSum, len(page.Entries), entries)
			}
			return err
		}, err
	}}
}

// heapSlack is under 3 bytes for each of 100,000 updates, so it hides no leak.
const heapSlack = 256 << 10

func memory(ctx context.Context, t *trial) error {
	// Nothing here is timed, so SQLite is spared 100,000 fsyncs, which it cannot group.
	unsynced := *t.server
	unsynced.durable = false
	t.server = &unsynced

	updates, warmUp := t.size.different, t.size.different/50+10*poolSize
	db, err := t.database(ctx, warmUp+updates)
	if err != nil {
		return err
	}
	op, err := withOcc(db, withKeyAudit).open(ctx, db.client)
	if err != nil {
		return err
	}
	update := func(first, n int) error {
		db.book(n, withKeyAudit)
		return together(poolSize, func(worker int) error {
			for i := worker; i < n; i += poolSize {
				if err := op(ctx, int64(first+i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := update(1, warmUp); err != nil {
		return err
	}
	heapBefore, goroutinesBefore := atRest()
	if err := update(1+warmUp, updates); err != nil {
		return err
	}
	heap, goroutines := atRest()
	runtime.KeepAlive(op)

	t.table("Updates", "Heap before", "Heap after", "Goroutines before", "Goroutines after").add(whole(updates),
		whole(heapBefore/1024)+" KiB", whole(heap/1024)+" KiB", whole(goroutinesBefore), whole(goroutines))
	t.check(heap-heapBefore <= heapSlack, "heap %+.0f KiB", (heap-heapBefore)/1024)
	t.check(goroutines <= goroutinesBefore, "goroutines %+d", goroutines-goroutinesBefore)
	return nil
}

func atRest() (heap float64, goroutines int) {
	for range 2 { // a sync.Pool is emptied by the second collection
		time.Sleep(50 * time.Millisecond)
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc), runtime.NumGoroutine()
}

func linear(ctx context.Context, t *trial) error {
	sizes := t.size.works
	db, err := t.database(ctx, sizes[len(sizes)-1])
	if err != nil {
		return err
	}
	var contenders []contender
	for _, n := range sizes {
		contenders = append(contenders, workOf(db, n))
	}
	scores, err := race{schedule: t.size.long, workers: 1, rows: 1}.run(ctx, contenders...)
	if err != nil {
		return err
	}
	table := t.table("Rows", "Time", "Time a row", "Over the size before", "Round trips a row", "Allocations a row")
	for i, s := range scores {
		rows, growth := float64(s.updates), ""
		if i > 0 {
			ratios := s.against(scores[i-1])
			for round := range ratios {
				ratios[round] *= float64(sizes[i-1]) / rows
			}
			growth = ratios.String()
			t.check(ratios.median() <= 1.5, "%.2f× at %s", ratios.median(), whole(rows))
		}
		table.add(whole(rows), duration(s.seconds.median()), duration(s.seconds.median()/rows), growth,
			tenths(s.trips/rows), whole(s.allocations/rows))
	}
	return nil
}
