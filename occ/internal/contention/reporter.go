package contention

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

const (
	// reportInterval is the time between two rounds of reports.
	reportInterval = time.Second
	// tallyPeriod is how long the events of one report are collected.
	tallyPeriod = time.Minute
	// flushTimeout limits the time that a reader, or the closing of the DB, waits for a round.
	flushTimeout = time.Second
	// roundTimeout limits a round in the background.
	roundTimeout = 10 * time.Second
	// maxBusyRounds is how many rounds in a row may find the database busy before that is logged.
	maxBusyRounds = 30
)

// A Reporter counts the events of one DB, and stores its reports. It has no goroutine while there is
// nothing to report.
type Reporter struct {
	poller *poll.Poller
	lines  *queue.Lines
	warn   func(ctx context.Context, doing string, err error)
	// process makes the names of its reports its own.
	process string
	running atomic.Bool
	// singleWriter says that the database takes one writer at a time.
	singleWriter bool
	// leftToCall says that a round is due, which the next call to end has to make.
	leftToCall atomic.Bool

	mu sync.Mutex
	// tally is nil until there is an event, and again when its period is over.
	tally *tally
	// overdue has the last reports of tallies whose period ended before a round came.
	overdue []draft

	// round is full while a round of reports is being stored. It guards storedTurns and callFailures.
	round chan struct{}
	// storedTurns has each source whose last report of turns had any.
	storedTurns map[source]queue.Origin
	// showsTurns reports that there is such a source.
	showsTurns atomic.Bool
	// callFailures is of the rounds that calls make.
	callFailures failureStreak
}

// NewReporter returns the Reporter for some lines. It works until the poller is closed.
func NewReporter(p *poll.Poller, lines *queue.Lines, traits driver.Traits, warn func(context.Context, string, error)) *Reporter {
	r := &Reporter{
		poller:       p,
		lines:        lines,
		warn:         warn,
		process:      string(dbformat.NewID()),
		singleWriter: traits.SingleWriter,
		round:        make(chan struct{}, 1),
	}
	lines.OnJoin = r.wake
	return r
}

// wake starts the rounds, unless they are running.
func (r *Reporter) wake() {
	if !r.running.Load() && r.running.CompareAndSwap(false, true) {
		r.poller.Go(context.Background(), r.run)
	}
}

// run makes a round each second, until there is nothing more to report.
func (r *Reporter) run(ctx context.Context) {
	var failures failureStreak
	for {
		poll.Sleep(ctx, reportInterval, nil)
		if ctx.Err() != nil {
			return
		}
		err := r.runRound(ctx)
		if failures.isWorthAWarning(err) {
			r.warn(ctx, "report busy rows", err)
		}

		// An event that comes after this store wakes the Reporter, and one that came before is seen below.
		r.running.Store(false)
		if r.isIdle() || !r.running.CompareAndSwap(false, true) {
			return
		}
	}
}

// runRound makes one round in the background, or leaves it to a call.
func (r *Reporter) runRound(ctx context.Context) error {
	if r.canLeaveRoundToCall() {
		r.leftToCall.Store(true)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	return errors.Join(r.endEvictedTurns(ctx), r.storeReports(ctx))
}

// A failureStreak counts the rounds that have failed since the last that did not.
type failureStreak struct {
	rounds int
	warned bool
}

// isWorthAWarning notes how a round has ended. It is true at most once in a streak, since a missing privilege is
// not worth a line a second. SQLite is often busy just when there is contention, so that counts only if it lasts.
func (f *failureStreak) isWorthAWarning(err error) bool {
	if err == nil {
		*f = failureStreak{}
		return false
	}
	f.rounds++
	mayPass := failure.FaultOf(err) == driver.Busy && f.rounds < maxBusyRounds
	if f.warned || mayPass {
		return false
	}
	f.warned = true
	return true
}

func (r *Reporter) isIdle() bool {
	r.mu.Lock()
	hasCounts := r.tally != nil || len(r.overdue) > 0
	r.mu.Unlock()
	hasReports := hasCounts || r.showsTurns.Load()
	needsRound := hasReports && !r.leftToCall.Load()
	return !needsRound && len(r.lines.Snapshot()) == 0
}

// Flush stores what has not been reported yet, so that a process sees its own events at once, and
// leaves none behind when it ends. If that fails, they are only late or lost, so there is no error.
func (r *Reporter) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	_ = r.storeReports(ctx)
}

// Forget drops what has been counted of a scope's rows, so that it is not reported again.
func (r *Reporter) Forget(owner tenancy.Scope) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tally != nil {
		r.tally.forget(owner)
	}
	r.overdue = slices.DeleteFunc(r.overdue, func(d draft) bool { return d.origin.Owner == owner })
}

// A draft is a report that is about to be stored.
type draft struct {
	report
	kind   kind
	origin queue.Origin
	// period is when the tally began, for a report of conflicts.
	period time.Time
}

// ttl returns how long a report is to be kept. Readers tell its age by that, so counts that are stored
// after their period has ended are kept that much less.
func (d *draft) ttl() time.Duration {
	if d.kind != ofConflicts {
		return d.kind.ttl()
	}
	lateness := max(0, time.Since(d.period)-tallyPeriod)
	return d.kind.ttl() - lateness
}

// storeReports stores one round of reports, after any round that is under way.
func (r *Reporter) storeReports(ctx context.Context) error {
	if err := r.beginRound(ctx); err != nil {
		return err
	}
	defer r.endRound()
	return r.storeAll(ctx, append(r.draftTurns(holdsUpNobody), r.draftConflicts()...))
}

func (r *Reporter) beginRound(ctx context.Context) error {
	select {
	case r.round <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Reporter) endRound() { <-r.round }

// storeAll returns the first failure.
func (r *Reporter) storeAll(ctx context.Context, drafts []draft) (firstErr error) {
	for _, d := range drafts {
		err := r.store(ctx, d)
		// The caller's transaction may yet be rolled back.
		mayBeLost := err != nil || d.origin.Session.Joined
		if mayBeLost && d.kind == ofConflicts {
			r.retryLater(d)
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}

func (r *Reporter) draftConflicts() []draft {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endPeriodIfOver()
	drafts := r.overdue
	r.overdue = nil
	if r.tally != nil {
		drafts = append(drafts, r.tally.takeChanged()...)
	}
	return drafts
}

// endPeriodIfOver keeps later events out of an old tally, in which they would count as old. It needs r.mu.
func (r *Reporter) endPeriodIfOver() {
	if r.tally == nil || time.Since(r.tally.began) < tallyPeriod {
		return
	}
	r.overdue = append(r.overdue, r.tally.takeChanged()...)
	r.overdue = slices.DeleteFunc(r.overdue, func(d draft) bool { return d.ttl() <= 0 })
	r.tally = nil
}

// retryLater has a later round store a report again, unless its period is over. Its counts are then lost.
func (r *Reporter) retryLater(d draft) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tally != nil {
		r.tally.markUnreported(sourceOf(&d.origin))
	}
}

// store puts a report in the place of the last one of its source and period.
func (r *Reporter) store(ctx context.Context, d draft) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if d.origin.Session.Joined { // to interrupt a statement would end the caller's transaction
		ctx = context.WithoutCancel(ctx)
	}
	src := sourceOf(&d.origin)
	d.Owner = []byte(src.owner)
	d.Name = src.owner.Name(r.process, src.batchKey, fmt.Sprint(d.period.UnixMicro()))
	data, err := json.Marshal(d.report)
	if err != nil {
		return err
	}
	ctx, cancel := withValuesOf(ctx, &d.origin)
	defer cancel()
	// The next round is its retry.
	return d.origin.Session.Try(ctx, driver.Write, func(t *session.Txn) error {
		t.Store(func(store driver.Store) error {
			return store.PutReport(ctx, int64(d.kind), d.Name, data, d.ttl().Microseconds())
		}, nil)
		return nil
	})
}

// withValuesOf returns a context that ends with ctx, and has the values of a call's.
func withValuesOf(ctx context.Context, o *queue.Origin) (context.Context, context.CancelFunc) {
	valued, cancel := context.WithCancel(context.WithoutCancel(o.Context))
	stop := context.AfterFunc(ctx, cancel)
	return valued, func() {
		stop()
		cancel()
	}
}
