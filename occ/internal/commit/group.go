package commit

import (
	"context"
	"errors"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Member is one caller's part in a group commit.
type Member struct {
	// Context is the caller's, for the unit's own code and for when it is sent alone.
	Context context.Context
	Unit    *Unit
}

var errPanicked = errors.New("occ: the code of one of the group's units did not return")

// Group commits several lone updates in their order, and returns the outcome of each. They are
// tried in one transaction. If that comes to anything but a commit, each is sent alone, so that
// none fares otherwise than it would have by itself.
func Group(ctx context.Context, s session.Session, members []Member) []Outcome {
	var jobs []*job
	err := errPanicked
	if len(members) > 1 {
		isolate(func() { jobs, err = sendTogether(ctx, s, members) })
	}
	ended := time.Now()
	mayHaveCommitted := err == nil || failure.InDoubt(err)

	outcomes := make([]Outcome, len(members))
	for i, m := range members {
		if err == nil {
			outcomes[i] = jobs[i].finish(nil, ended)
			continue
		}
		outcomes[i].Verdict = Panicked
		panicked := isolate(func() {
			if mayHaveCommitted {
				outcomes[i] = jobs[i].finish(err, ended)
				return
			}
			outcomes[i] = commitAlone(m.Context, s, m.Unit, ended)
		})
		outcomes[i].Panic = panicked
	}
	return outcomes
}

// isolate calls fn on a goroutine of its own, so that neither a panic nor runtime.Goexit in one
// caller's code reaches the others. It returns the value of a panic.
func isolate(fn func()) (panicked any) {
	done := make(chan any)
	go func() {
		defer func() { done <- recover() }()
		fn()
	}()
	return <-done
}

func sendTogether(ctx context.Context, s session.Session, members []Member) ([]*job, error) {
	jobs := make([]*job, len(members))
	units := make([]*transaction, len(members))
	for i, m := range members {
		jobs[i] = newJob(m.Context, s, m.Unit)
		at := jobs[i].situation()
		at.inGroup = true
		units[i] = jobs[i].begin(at)
	}
	return jobs, s.Try(ctx, groupMode(units), func(t *session.Txn) error {
		t.Add(&driver.Step{CheckDeferred: true}, nil) // so that a deferred constraint judges each unit
		return run(t, units...)
	})
}

// groupMode returns the isolation that a group needs. A speculative row needs none after the first
// unit: the transaction has written that row itself.
func groupMode(units []*transaction) driver.Mode {
	for i, x := range units {
		followsOwnWrite := i > 0 && x.results[0].Basis == row.Speculative
		if x.plan.mode > driver.Atomic && !followsOwnWrite {
			return driver.Isolated
		}
	}
	return driver.Atomic
}
