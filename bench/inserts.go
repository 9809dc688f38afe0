package main

import (
	"context"
	"fmt"
	"time"

	pgstore "github.com/occkit/occkit/bench/store/postgres"
	sqlitestore "github.com/occkit/occkit/bench/store/sqlite"
	"github.com/occkit/occkit/occ"
)

// inserts times works of inserts in their worst case: no statement shows its key, so occ has to
// probe, and runs each function twice.
func inserts(ctx context.Context, t *trial) error {
	db, err := t.database(ctx, 1)
	if err != nil {
		return err
	}
	boards, err := db.client.guard(ctx, withAudit)
	if err != nil {
		return err
	}
	next := int64(1)
	timeWork := func(rows int) (seconds float64, runs int, err error) {
		start := time.Now()
		runs, err = boards.createBoards(ctx, next, rows)
		next += int64(rows)
		db.keys.Add(1)
		db.entries.Add(int64(rows))
		return time.Since(start).Seconds(), runs, err
	}
	if _, _, err := timeWork(t.size.works[0]); err != nil { // to warm up
		return err
	}

	table := t.table("Inserts", "Time", "Time a row", "Over the size before", "Runs of a function")
	var before float64
	for _, rows := range t.size.works {
		var (
			times sample
			runs  int
		)
		for range t.size.long.rounds {
			var seconds float64
			if seconds, runs, err = timeWork(rows); err != nil {
				return err
			}
			times = append(times, seconds)
		}
		perRow, growth := times.median()/float64(rows), ""
		if before > 0 {
			growth = fmt.Sprintf("%.2f", perRow/before)
			t.check(perRow <= 1.5*before && runs <= 2*rows, "%s× at %s", growth, whole(rows))
		}
		table.add(whole(rows), duration(times.median()), duration(perRow), growth, tenths(float64(runs)/float64(rows)))
		before = perRow
	}
	return nil
}

func (t tables[Row, Board, DBTX]) createBoards(ctx context.Context, first int64, n int) (runs int, err error) {
	_, err = t.Work(ctx, func(_ context.Context, w *occ.Work) error {
		for id := first; id < first+int64(n); id++ {
			t.boards.In(w).Insert(func(ctx context.Context, tx DBTX) (int64, error) {
				runs++
				return id, createBoard(ctx, tx, id)
			})
		}
		return nil
	}, occ.As(actor), occ.Idempotent(newKey(), n))
	return runs, err
}

func createBoard(ctx context.Context, tx any, id int64) (err error) {
	switch tx := tx.(type) {
	case pgstore.DBTX:
		_, err = tx.Exec(ctx, "WITH made AS (INSERT INTO boards (id, doc, version) SELECT $1, '{}', 1) SELECT", id)
	case sqlitestore.DBTX: // and MySQL's
		_, err = tx.ExecContext(ctx, "INSERT INTO boards (id, doc, version) SELECT ?, '{}', 1", id)
	}
	return err
}
