package main

import (
	"context"
	"math"
	"slices"
)

const (
	quietRows  = 1000
	hotWorkers = 32
)

func quiet(ctx context.Context, t *trial) error {
	db, err := t.database(ctx, quietRows)
	if err != nil {
		return err
	}
	contenders := slices.Concat(
		[]contender{withOcc(db, bare), withGORM(db), withEnt(db)},
		byHandBothWays("hand-written", db, versioned, bare))
	if db.name == mysql.name { // it has no RETURNING
		contenders = append(contenders, byHandBothWays("returning the row", db, readBack, bare)...)
	}
	scores, err := race{t.size.serial, 1, quietRows}.run(ctx, contenders...)
	if err != nil {
		return err
	}
	ours, hand := scores[0], scores[3]
	t.compare(ours, scores)

	ratio := ours.against(hand).median()
	t.check(ratio < 1 || db.name == postgres.name && ratio <= 1.05, "%.2f× hand-written", ratio)
	for _, orm := range scores[1:3] {
		ratio := ours.against(orm).median()
		t.check(ratio < 1, "%.2f× %s", ratio, orm.name)
	}
	return nil
}

func keyed(ctx context.Context, t *trial) error {
	db, err := t.database(ctx, quietRows)
	if err != nil {
		return err
	}
	scores, err := race{t.size.serial, 1, quietRows}.run(ctx, slices.Concat(
		[]contender{withOcc(db, withKeyAudit), byHand("bare hand-written", db, versioned, bare, false)},
		byHandBothWays("the usual way", db, usual, withKeyAudit))...)
	if err != nil {
		return err
	}
	ours, hand, usualWay := scores[0], scores[1], scores[2]
	t.compare(ours, scores)

	if db.name == postgres.name {
		t.check(math.Round(ours.trips*10) <= 20, "%s round trips", tenths(ours.trips))
		ratio := ours.against(hand).median()
		t.check(ratio <= 1.3, "%.2f× bare hand-written", ratio)
	}
	ratio := ours.against(usualWay).median()
	t.check(ratio < 1, "%.2f× the usual way", ratio)
	return nil
}

// compare tabulates and charts the time of each contender.
func (t *trial) compare(ours *score, scores []*score) {
	table := t.table("Contender", "Time", "occ's time over it", "Round trips", "Allocations", "Bytes")
	for _, s := range scores {
		ratio := ""
		if s != ours {
			ratio = ours.against(s).String()
		}
		table.add(s.name, duration(s.seconds.median()), ratio, tenths(s.trips), whole(s.allocations), whole(s.bytes))
		t.bars = append(t.bars, bar{s.name, s.seconds.median(), duration(s.seconds.median()), s == ours})
	}
	t.unit = "time for an update; shorter is better"
}

func hot(ctx context.Context, t *trial) error {
	db, err := t.database(ctx, 1)
	if err != nil {
		return err
	}
	kinds := []writes{bare, withAudit, withKeyAudit}
	var contenders []contender
	for _, w := range kinds {
		contenders = append(contenders, withOcc(db, w))
		contenders = append(contenders, byHandBothWays("FOR UPDATE", db, forUpdate, w)...)
	}
	scores, err := race{t.size.contended, hotWorkers, 1}.run(ctx, contenders...)
	if err != nil {
		return err
	}

	table := t.table("Writes", "Contender", "Commits a second", "occ's commits over it", "Gave up", "Round trips", "Allocations")
	t.unit = "commits a second, each with an audit row; longer is better"
	gaveUp := 0
	for group := range slices.Chunk(scores, len(scores)/len(kinds)) {
		ours := group[0]
		for _, s := range group {
			ratio, rate := "", 1/s.seconds.median()
			if s != ours {
				ratio = s.against(ours).String()
			}
			table.add(s.writes.String(), s.name, whole(rate), ratio, whole(s.gaveUp), tenths(s.trips), whole(s.allocations))
			if s.writes == withAudit {
				t.bars = append(t.bars, bar{s.name, rate, whole(rate), s == ours})
			}
		}
		ratio := group[1].against(ours).median()
		t.check(ratio >= 1.5, "%.2f× (%s)", ratio, ours.writes)
		gaveUp += ours.gaveUp
	}
	t.check(gaveUp == 0, "%d gave up", gaveUp)
	return nil
}
