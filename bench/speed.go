package main

import (
	"context"
	"fmt"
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
		if distance > 0 && name == sqlite.name {
			break
		}
		r.distance = distance
		scores, err := r.run(ctx, contenders...)
		if err != nil {
			return err
		}
		ours, peer, last := scores[0], scores[1], scores[len(scores)-1]
		last.scale(float64(ours.updates) / float64(last.updates)) // a floor makes a whole shared commit at a time
		where := map[time.Duration]string{away: " at 1 ms"}[distance]
		t.noteScores(scores, where)

		ratio, want := ours.against(peer).median(), g[name][i]
		met := want == 0 || ratio <= want
		if speed {
			ratio = 1 / ratio
			met = ratio >= want
		}
		measured := fmt.Sprintf("%.2f%s", ratio, where)
		if last.name == floorName {
			measured += fmt.Sprintf(" (floor %.2f)", peer.against(last).median())
		}
		t.check(met, "%s", measured)
		if ours.gaveUp > 0 {
			t.check(false, "%d gave up", ours.gaveUp)
		}
	}
	return nil
}

// noteScores adds a race to the table of details and, if it was on loopback, to the chart.
func (t *trial) noteScores(scores []*score, where string) {
	ours := scores[0]
	table := t.table("Contender", "Time", "occ's time over it", "Gave up", "Round trips", "Allocations")
	for _, s := range scores {
		seconds := s.seconds.median()
		table.add(s.name+where, duration(seconds), ours.against(s).String(), whole(s.gaveUp), tenths(s.trips), whole(s.allocations))
		if where == "" {
			t.bars = append(t.bars, bar{s.name, seconds, duration(seconds), s == ours})
		}
	}
	t.unit = "time for each, on loopback; shorter is better"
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
		withOcc(db, withKeyAudit), byHand("by hand", db, usual, withKeyAudit), quietFloor(db))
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
	contenders := []contender{withOcc(db, w), byHand("FOR UPDATE", db, forUpdate, withKeyAudit)}
	switch {
	case rows == 1 && w.shared:
		contenders = append(contenders, hotFloor(db, groupSize))
	case rows == 1:
		contenders = append(contenders, hotFloor(db, 1))
	}
	return t.duel(ctx, race{schedule: t.size.contended, workers: hotWorkers, rows: rows}, g, true, contenders...)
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
		goal{postgres.name: {3.5, 50}, mysql.name: {3, 30}, sqlite.name: {0.9}}, true, workOf(db, n), rowByRow, workFloor(db, n))
}
