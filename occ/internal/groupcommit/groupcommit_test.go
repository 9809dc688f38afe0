package groupcommit

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A rig's commits each take a minute. A unit's verdict is its number of attempts, and one
// with an override panics if it is sent by its own caller.
type rig struct {
	Groups
	sizes chan int // of the groups
}

func newRig() *rig {
	r := &rig{sizes: make(chan int, 100)}
	r.CommitGroup = func(ctx context.Context, _ session.Session, members []commit.Member) (outcomes []commit.Outcome) {
		r.sizes <- len(members)
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
		for _, m := range members {
			stored := commit.Result{Stored: m.Unit.Changes[0].Proposed}
			outcomes = append(outcomes, commit.Outcome{Verdict: commit.Verdict(m.Unit.Author.Attempts), Results: []commit.Result{stored}, Err: ctx.Err()})
		}
		return outcomes
	}
	r.Commit = func(ctx context.Context, s session.Session, u *commit.Unit) commit.Outcome {
		outcome := r.CommitGroup(ctx, s, []commit.Member{{Context: ctx, Unit: u}})[0]
		if u.Author.Override {
			panic("a rule")
		}
		return outcome
	}
	return r
}

// send adds a unit, and returns once its caller waits.
func (r *rig) send(ctx context.Context, batchKey string, author row.Author, on *Entry) (*Entry, <-chan commit.Outcome) {
	db, s := fake.New()
	ch := db.Decide(fake.Table(), 1, func(a *fake.Account) { a.Balance++ })
	l := r.Add(ctx, s, BatchKey{CallerKey: batchKey}, &commit.Unit{Author: author, Changes: []row.Change{ch}}, on)
	outcome := make(chan commit.Outcome, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				outcome <- commit.Outcome{Verdict: commit.Panicked, Panic: p}
			}
		}()
		outcome <- l.Wait()
	}()
	synctest.Wait()
	return l, outcome
}

func TestUnitsThatComeDuringACommitGoTogetherEachToItsOwnOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRig(), time.Now()
		var outcomes []<-chan commit.Outcome
		for n := range maxGroup + 3 {
			_, o := r.send(t.Context(), "a", row.Author{Attempts: n % 3}, nil)
			outcomes = append(outcomes, o)
		}
		r.send(t.Context(), "b", row.Author{}, nil)
		for n, o := range outcomes {
			fake.Equal(t, "the verdict", (<-o).Verdict, commit.Verdict(n%3))
		}
		synctest.Wait()
		fake.Equal(t, "the groups", []int{<-r.sizes, <-r.sizes, <-r.sizes, <-r.sizes}, []int{1, 1, maxGroup, 2})
		fake.Equal(t, "the time, of which no timer took any", time.Since(began), 3*time.Minute)
		fake.Equal(t, "queues", len(r.queues), 0)
	})
}

func TestNoRowIsForeseenOnceAUnitThatItRestsOnHasFailed(t *testing.T) {
	for _, verdict := range []commit.Verdict{commit.Committed, commit.Stale} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig()
			first, done := r.send(t.Context(), "", row.Author{Attempts: int(verdict)}, nil)
			second, last := r.send(t.Context(), "", row.Author{}, first)
			fake.Equal(t, "whether a unit on its way may commit", first.MayCommit(), true)
			<-done
			ok := second.MayCommit()
			fake.Equal(t, "foreseen and stored", []bool{ok, first.Stored().IsValid()}, []bool{verdict == commit.Committed, verdict == commit.Committed})
			<-last
		})
	}
}

func TestACallerThatLeavesKnowsWhetherItsUnitWasSentAndTakesNoOtherWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		early, leaveEarly := context.WithCancel(t.Context())
		late, leaveLate := context.WithCancel(t.Context())
		_, first := r.send(t.Context(), "", row.Author{}, nil)
		_, sent := r.send(late, "", row.Author{}, nil)
		_, unsent := r.send(early, "", row.Author{}, nil)
		_, other := r.send(t.Context(), "", row.Author{}, nil)
		leaveEarly()
		fake.Equal(t, "one that was not sent", (<-unsent).Verdict, commit.Refused)
		<-first
		synctest.Wait()
		leaveLate()
		fake.Equal(t, "one that was", (<-sent).Verdict, commit.Unknown)
		fake.Is(t, (<-other).Err, nil)
		fake.Equal(t, "the groups", []int{<-r.sizes, <-r.sizes}, []int{1, 2})
	})
}

func TestAPanicGoesToItsOwnCallerAndFreesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		_, outcome := r.send(t.Context(), "", row.Author{Override: true}, nil)
		_, next := r.send(t.Context(), "", row.Author{}, nil)
		o := <-outcome
		fake.Equal(t, "the verdict of the next", (<-next).Verdict, commit.Committed)
		synctest.Wait()
		fake.Equal(t, "the outcome and the queues", []any{o.Verdict, o.Panic, len(r.queues)}, []any{commit.Panicked, "a rule", 0})
	})
}
