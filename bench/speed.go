package main

import (
	"context"
	"time"
)

const (
	quietRows  = 1000
	hotWorkers = 32
	// away is how much later each reply comes in the runs that are not on loopback.
	away = time.Millisecond
)

// A goal is a ratio to reach on each engine, on loopback and 1 ms away. Zero is none.
type goal map[string][2]float64

// duel races occ, the first contender, against the others at each distance, and checks the
// ratio to the second. With speed the ratio is of rates, and otherwise of times.
func (t *trial) duel(ctx context.Context, r race, g goal, speed bool, contenders ...contender) error {
	name := contenders[0].db.name
	for i, distance := range []time.Duration{0, away} {
		if r.distance = distance; distance > 0 && name == sqlite.name {
			break
		}
		scores, err := r.run(ctx, contenders...)
		if err != nil {
			return err
		}
		ours, where := scores[0], map[time.Duration]string{away: " at 1 ms"}[distance]
		table := t.table("Contender", "Time", "occ's time over it", "Gave up", "Round trips", "Allocations")
		for _, s := range scores {
			table.add(s.name+where, duration(s.seconds.median()), ours.against(s).String(), whole(s.gaveUp), tenths(s.trips), whole(s.allocations))
			if distance == 0 {
				t.bars = append(t.bars, bar{s.name, s.seconds.median(), duration(s.seconds.median()), s == ours})
			}
		}
		t.unit = "time for each, on loopback; shorter is better"
		ratio, want := ours.against(scores[1]).median(), g[name][i]
		met := want == 0 || ratio <= want
		if speed {
			ratio, met = 1/ratio, 1/ratio >= want
		}
		if t.check(met, "%.2f%s", ratio, where); ours.gaveUp > 0 {
			t.check(false, "%d gave up", ours.gaveUp)
		}
	}
	return nil
}

func quiet(ctx context.Context, t *trial) error {
	db, err := t.database(ctx, quietRows)
	if err != nil {
		return err
	}
	contenders := []contender{withOcc(db, bare), byHand("hand-written", db, versioned, bare), withGORM(db), withEnt(db)}
	if db.name == mysql.name { // it has no RETURNING
		contenders = append(contenders, byHand("returning the row", db, readBack, bare))
	}
	return t.duel(ctx, race{schedule: t.size.serial, workers: 1, rows: quietRows}, nil, false, contenders...)
}

func keyed(ctx context.Context, t *trial) error {
	db, err := t.database(ctx, quietRows)
	if err != nil {
		return err
	}
	return t.duel(ctx, race{schedule: t.size.serial, workers: 1, rows: quietRows},
		goal{postgres.name: {1.4, 3}, mysql.name: {0.95, 2.5}, sqlite.name: {0.9}}, true,
		withOcc(db, withKeyAudit), byHand("by hand", db, usual, withKeyAudit))
}

func shared(ctx context.Context, t *trial) error {
	return t.crowded(ctx, 1, sharing, goal{postgres.name: {10, 20}, mysql.name: {5, 15}, sqlite.name: {3}})
}

func hot(ctx context.Context, t *trial) error {
	return t.crowded(ctx, 1, withKeyAudit, goal{postgres.name: {1.6, 2.8}, mysql.name: {1.2, 2}, sqlite.name: {1}})
}

func apart(ctx context.Context, t *trial) error {
	if t.server.name != sqlite.name { // a server commits them side by side
		return nil
	}
	return t.crowded(ctx, 0, sharing, goal{sqlite.name: {3}})
}

// crowded races 32 workers on so many rows, or on their own.
func (t *trial) crowded(ctx context.Context, rows int, w writes, g goal) error {
	db, err := t.database(ctx, hotWorkers)
	if err != nil {
		return err
	}
	return t.duel(ctx, race{schedule: t.size.contended, workers: hotWorkers, rows: rows}, g, true,
		withOcc(db, w), byHand("FOR UPDATE", db, forUpdate, withKeyAudit))
}

func work(ctx context.Context, t *trial) error {
	n := t.size.rows
	db, err := t.database(ctx, n)
	if err != nil {
		return err
	}
	rowByRow := contender{"FOR UPDATE", db, n, withAudit, func(ctx context.Context, c *client) (operation, error) {
		return warmed(ctx, db, n, c.hand(true).depositAll)
	}}
	return t.duel(ctx, race{schedule: t.size.long, workers: 1, rows: 1},
		goal{postgres.name: {3.5, 50}, mysql.name: {3, 30}, sqlite.name: {0.9}}, true, workOf(db, n), rowByRow)
}
