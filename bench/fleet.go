package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ"
)

// A claimer takes one task, and does it after a thought.
type claimer interface {
	claim(ctx context.Context, think func()) error
}

func claims(ctx context.Context, t *trial) error {
	if t.server.name == sqlite.name { // it has no SKIP LOCKED
		return nil
	}
	withLeases := func(ctx context.Context, c *client) (claimer, error) { return c.guard(ctx, withAudit) }
	// Preparing takes a connection, and each worker holds one.
	withLocks := func(_ context.Context, c *client) (claimer, error) { return c.hand(false), nil }
	table := t.table("Pool of each process", "occ", "SKIP LOCKED")
	for _, round := range []struct {
		pool int32
		want float64
	}{{hotWorkers / processes, 0.9}, {2, 3}} {
		ours, err := t.drain(ctx, round.pool, withLeases)
		if err != nil {
			return err
		}
		theirs, err := t.drain(ctx, round.pool, withLocks)
		if err != nil {
			return err
		}
		table.add(fmt.Sprint(round.pool), duration(ours), duration(theirs))
		t.check(theirs/ours >= round.want, "%.2f with pools of %d", theirs/ours, round.pool)
	}
	return nil
}

// drain returns the time in which the workers of four clients do all of the tasks.
func (t *trial) drain(ctx context.Context, pool int32, open func(context.Context, *client) (claimer, error)) (seconds float64, err error) {
	db, err := t.database(ctx, t.size.tasks)
	if err == nil {
		err = execute(ctx, db.admin, append([]string{"CREATE INDEX accounts_empty ON accounts (balance, id)"}, db.settle("accounts")...)...)
	}
	var claimers [processes]claimer
	for i := 0; i < processes && err == nil; i++ {
		var c *client
		if c, err = connect(ctx, db.url, link{pool: pool}); err == nil {
			defer func() { err = errors.Join(err, c.close()) }()
			claimers[i], err = open(ctx, c)
		}
	}
	if err != nil {
		return 0, err
	}
	var thoughts atomic.Int64
	start := time.Now()
	err = together(hotWorkers, func(worker int) (err error) {
		for err == nil {
			err = claimers[worker%processes].claim(ctx, func() { thoughts.Add(1); time.Sleep(t.size.decision) })
		}
		if errors.Is(err, occ.ErrNothingToClaim) {
			return nil
		}
		return err
	})
	db.book(t.size.tasks, withAudit)
	if err == nil && thoughts.Load() != int64(t.size.tasks) {
		err = fmt.Errorf("%d tasks took %d thoughts", t.size.tasks, thoughts.Load())
	}
	return time.Since(start).Seconds(), err
}

func members(ctx context.Context, t *trial) error {
	const agents = 8
	db, err := t.database(ctx, 1)
	if err == nil {
		err = execute(ctx, db.admin, "INSERT INTO boards (id, doc, version) VALUES (1, '{}', 1)")
	}
	if err != nil {
		return err
	}
	boards, err := db.client.guard(ctx, withAudit)
	if err != nil {
		return err
	}
	var merging, queueing, decisions sample
	for range 1 + t.size.bursts {
		for _, merges := range []bool{true, false} {
			var thoughts atomic.Int64
			start := time.Now()
			err := together(agents, func(agent int) error {
				member, how := fmt.Sprint("part", agent), occ.TakeTurn()
				if merges {
					how = occ.DependsOn("doc/" + member)
				}
				return boards.post(ctx, member, func() { thoughts.Add(1); time.Sleep(t.size.decision) }, how, occ.Idempotent(newKey(), member))
			})
			if err != nil {
				return err
			}
			if merges {
				merging, decisions = append(merging, time.Since(start).Seconds()), append(decisions, float64(thoughts.Load()))
			} else {
				queueing = append(queueing, time.Since(start).Seconds())
			}
			db.keys.Add(agents)
			db.entries.Add(agents)
		}
	}
	ratio := queueing[1:].over(merging[1:]).median() // the first round has prepared the statements
	t.table("Merging", "Taking turns").add(duration(merging[1:].median()), duration(queueing[1:].median()))
	t.check(ratio >= 4 && decisions.median() == agents, "%.2f, with %.0f decisions", ratio, decisions.median())
	return nil
}
