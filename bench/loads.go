package main

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A load is one row of the table of targets.
type load struct {
	name, title, target string
	run                 func(context.Context, *trial) error
}

// A section is the loads of one table in docs/benchmarks.md. It can be measured and written by itself.
type section struct {
	name  string
	loads []load
}

func (s section) has(name string) bool {
	return slices.ContainsFunc(s.loads, func(l load) bool { return l.name == name })
}

// chartedSection is the one that the chart shows.
const chartedSection = "speed"

var (
	sections = []section{{chartedSection, speedLoads}, {"agents", agentLoads}, {"scale", scaleLoads}}
	loads    = slices.Concat(speedLoads, agentLoads, scaleLoads)
)

var speedLoads = []load{
	{"keyed", "A quiet update: speed over the same writes by hand", "1.4, 0.95 and 0.9; at 1 ms, 3 and 2.5", keyed},
	{"hot", "32 workers, one row, default settings: commits over `FOR UPDATE`'s", "1.6, 1.2 and 1; at 1 ms, 2.8 and 2", hot},
	{"shared", "32 workers, one row, shared commits: commits over `FOR UPDATE`'s", "10, 5 and 3; at 1 ms, 20 and 15", shared},
	{"work", "A work of 1,000 rows: speed over `FOR UPDATE` row by row", "3.5, 3 and 0.9; at 1 ms, 50 and 30", work},
	{"apart", "32 workers, their own rows, shared commits: commits over a transaction each", "3 on SQLite", apart},
	{"quiet", "A bare update, with no key or audit: time over hand-written code that returns no row", "none", quiet},
}

var agentLoads = []load{
	{"claims", "32 workers drain 2,000 tasks of 100 ms: rate over `SKIP LOCKED`'s", "0.9; with pools of 2, 3", claims},
	{"members", "8 agents on separate members of a document: speed over taking turns", "4", members},
	{"burst", "16 agents in 4 processes, one row, 100 ms decisions, all at once",
		"nobody gives up; at most 2 decisions a commit", burst},
	{"sustained", "16 agents in 4 processes, one row, 100 ms decisions, 10 updates each",
		"nobody gives up; at most 1.15 decisions a commit; at least 90% of the serial rate", sustained},
	{"slow", "A 400 ms agent beside a 20 ms writer",
		"10 of 10 commit, and the fast writer loses nothing", slow},
}

var scaleLoads = []load{
	{"crowd", "1,000 agents on their own rows, 1 s decisions, a pool of 10",
		"all done within 1.5 decisions, plus the time of the same writes without decisions", crowd},
	{"stored", "A million keys and audit rows already stored",
		"within 1.2 times the time on empty tables", stored},
	{"memory", "100,000 updates of different rows",
		"heap and goroutines end where they began", memory},
	{"linear", "One Work of 100, 1,000 and 10,000 rows",
		"linear: a row takes at most 1.5 times as long as in a work a tenth the size", linear},
	{"inserts", "One Work of 100, 1,000 and 10,000 inserts, each of which has to be probed",
		"linear in the same way, and no function runs more than twice", inserts},
	{"revert", "10,000 updates among a million entries, a tenth of them of one row: plan and revert",
		"at most twice the time of making them; linear; 4 KiB of heap each; a plan of 100,000 is refused within 1 s", reverts},
}

// A size says how much of each load is run.
type size struct {
	serial, contended, long schedule

	bursts, updatesEach, slowUpdates int
	decision                         time.Duration // of the 16 agents; the other loads scale it
	crowd, stored, different         int
	works                            []int
	rows, tasks                      int // of the work that is raced, and to claim
}

var (
	fullSize = size{
		serial:    schedule{rounds: 30, block: 30 * time.Millisecond},
		contended: schedule{rounds: 4, block: time.Second},
		long:      schedule{rounds: 3, block: 100 * time.Millisecond},
		bursts:    3, updatesEach: 10, slowUpdates: 10, decision: 100 * time.Millisecond,
		crowd: 1000, stored: 1_000_000, different: 100_000, works: []int{100, 1000, 10_000}, rows: 1000, tasks: 2000,
	}
	quickSize = size{
		serial:    schedule{rounds: 4, block: 10 * time.Millisecond},
		contended: schedule{rounds: 1, block: 50 * time.Millisecond},
		long:      schedule{rounds: 1, block: 10 * time.Millisecond},
		bursts:    1, updatesEach: 2, slowUpdates: 3, decision: 10 * time.Millisecond,
		crowd: 50, stored: 5000, different: 300, works: []int{10, 100}, rows: 50, tasks: 100,
	}
)

// A trial is one load on one engine.
type trial struct {
	*result
	server    *server
	size      size
	databases []*database
}

// database makes a database of the trial's own, with accounts numbered from 1.
func (t *trial) database(ctx context.Context, accounts int) (*database, error) {
	db, err := t.server.create(ctx)
	if err != nil {
		return nil, err
	}
	t.databases = append(t.databases, db)
	return db, db.setUp(ctx, accounts)
}

// finish checks the sums of the trial's databases, and drops them.
func (t *trial) finish(ctx context.Context, verify bool) (err error) {
	for _, db := range t.databases {
		if verify {
			err = errors.Join(err, db.verify(ctx))
		}
		err = errors.Join(err, db.drop(context.WithoutCancel(ctx)))
	}
	return err
}
