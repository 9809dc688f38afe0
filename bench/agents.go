package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ"
)

const (
	processes        = 4
	agentsPerProcess = 4
	contendedRow     = 1
)

func burst(ctx context.Context, t *trial) error {
	turns, backoff, err := t.turnsAndBackoff(ctx, 1, t.size.bursts)
	if err != nil {
		return err
	}
	t.checkDecisions(turns, backoff, 2)
	return nil
}

func sustained(ctx context.Context, t *trial) error {
	turns, backoff, err := t.turnsAndBackoff(ctx, t.size.updatesEach, 1)
	if err != nil {
		return err
	}
	t.checkDecisions(turns, backoff, 1.15)
	t.check(turns.rate.median() >= 0.9, "%.1f%% of the serial rate", 100*turns.rate.median())
	return nil
}

func (t *trial) checkDecisions(turns, backoff *showing, most float64) {
	decisions := turns.decisions.median()
	t.check(decisions <= most, "%.2f decisions a commit (%.2f without turns)", decisions, backoff.decisions.median())
}

// A showing is how a team of agents fared over some rounds.
type showing struct {
	total tally
	// rate is a share of one commit for each decision's time.
	decisions, rate, seconds sample
}

// turnsAndBackoff runs the agents with turns and without.
func (t *trial) turnsAndBackoff(ctx context.Context, updates, rounds int) (turns, backoff *showing, _ error) {
	db, err := t.database(ctx, contendedRow+processes*agentsPerProcess)
	if err != nil {
		return nil, nil, err
	}
	names := []string{"occ", "backoff alone (NoTurn)"}
	showings := make([]showing, len(names))
	for round := range rounds {
		for _, i := range order(len(names), round) {
			each := job{Agents: agentsPerProcess, Updates: updates, Decision: t.size.decision, NoTurn: i == 1}
			tallies, seconds, err := runProcesses(ctx, db, slices.Repeat([]job{each}, processes))
			if err != nil {
				return nil, nil, err
			}
			var sum tally
			for _, one := range tallies {
				sum.add(one)
			}
			s := &showings[i]
			s.total.add(sum)
			s.decisions = append(s.decisions, float64(sum.Decisions)/float64(sum.Commits))
			s.rate = append(s.rate, float64(sum.Commits)*each.Decision.Seconds()/seconds)
			s.seconds = append(s.seconds, seconds)
		}
	}
	table := t.table("Contender", "Gave up", "Decisions a commit", "Share of the serial rate", "Time")
	for i, s := range showings {
		gaveUp := fmt.Sprintf("%d of %d", s.total.GaveUp, s.total.GaveUp+s.total.Commits)
		table.add(names[i], gaveUp, s.decisions.String(), s.rate.String(), duration(s.seconds.median()))
	}
	t.check(showings[0].total.GaveUp == 0, "%d gave up", showings[0].total.GaveUp)
	return &showings[0], &showings[1], nil
}

func slow(ctx context.Context, t *trial) error {
	db, err := t.database(ctx, contendedRow+2)
	if err != nil {
		return err
	}
	// The agent rests between updates, so that each meets a writer in full flow.
	agent := job{Agents: 1, Updates: t.size.slowUpdates, Decision: 4 * t.size.decision, Rest: t.size.decision}
	writer := job{Agents: 1, Updates: 3 * t.size.slowUpdates, Decision: t.size.decision / 5}
	alone, _, err := runProcesses(ctx, db, []job{writer})
	if err != nil {
		return err
	}
	writer.Updates = untilStopped
	both, _, err := runProcesses(ctx, db, []job{agent, writer})
	if err != nil {
		return err
	}

	table := t.table("Who", "Decision", "Commits", "Gave up", "Decisions", "Median wait", "Worst wait")
	row := func(who string, j job, s tally) {
		table.add(who, duration(j.Decision.Seconds()), whole(s.Commits), whole(s.GaveUp), whole(s.Decisions),
			duration(s.Waits.median()), duration(slices.Max(s.Waits)))
	}
	row("the slow agent", agent, both[0])
	row("the fast writer beside it", writer, both[1])
	row("the fast writer alone", writer, alone[0])
	t.check(both[0].Commits == agent.Updates, "%d of %d commit", both[0].Commits, agent.Updates)
	t.check(both[1].GaveUp == 0, "the writer loses %d and waits %s at worst", both[1].GaveUp, duration(slices.Max(both[1].Waits)))
	return nil
}

// A job is what the agents of one process do to the contended row.
type job struct {
	Agents, Updates int
	Decision, Rest  time.Duration
	NoTurn          bool
}

// untilStopped, as job.Updates, goes on until the jobs before this one are done.
const untilStopped = -1

// A tally counts what became of some calls.
type tally struct {
	Commits, GaveUp, Decisions int
	// Waits has the seconds that each call spent on anything but deciding.
	Waits sample
}

func (t *tally) add(other tally) {
	t.Commits += other.Commits
	t.GaveUp += other.GaveUp
	t.Decisions += other.Decisions
	t.Waits = append(t.Waits, other.Waits...)
}

func (j job) run(ctx context.Context, accounts guarded, stopped *atomic.Bool) (sum tally, err error) {
	options := []occ.Option{occ.As(actor)}
	if j.NoTurn {
		options = append(options, occ.NoTurn())
	}
	tallies := make([]tally, j.Agents)
	err = together(j.Agents, func(agent int) error {
		t := &tallies[agent]
		for n := 1; ; n++ {
			time.Sleep(j.Rest)
			var deciding time.Duration
			start := time.Now()
			err := accounts.deposit(ctx, contendedRow, func() {
				start := time.Now()
				time.Sleep(j.Decision)
				deciding += time.Since(start)
				t.Decisions++
			}, options...)
			t.Waits = append(t.Waits, (time.Since(start) - deciding).Seconds())
			switch {
			case err == nil:
				t.Commits++
			case errors.Is(err, occ.ErrConflict):
				t.GaveUp++
			default:
				return err
			}
			if n == j.Updates || stopped.Load() {
				return nil
			}
		}
	})
	for _, t := range tallies {
		sum.add(t)
	}
	return sum, err
}
