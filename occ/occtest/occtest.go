// Package occtest forces conflicts, so that a test can see what a service's own
// decisions do when they lose.
//
//	rival := occtest.NewRival(t)
//	db, err := sqlite.Open(ctx, pool, occ.Config{Trace: rival.Trace})
//	…
//	occtest.Conflict(rival, orders, 101, func(o *store.Order) { o.Status = "cancelled" })
//	err = service.Ship(ctx, 101) // decides, loses, and decides again on the cancelled order
//
// The rival writes between a decision and its commit, on the caller's goroutine. So the
// conflict is a real one, it happens every time, and the code under test needs no hook.
package occtest

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// writeTimeout limits a rival's write. That may be waiting for a lock of the very call which it has
// interrupted, and would otherwise hang the test.
const writeTimeout = 10 * time.Second

// A Rival is the other writer in a test. It has a queue of moves, and makes one after
// each decision that returns nil. The test fails if a move is never made, or if a write
// causes no conflict. It is safe for concurrent use.
type Rival struct {
	t testing.TB

	mu      sync.Mutex
	moves   []*move // those that are still to be made, in order
	writing bool    // a move is being made now
}

// A move is one write of the rival's, or a pass.
type move struct {
	origin string                      // the line of the test that asked for it
	table  string                      // whose decision it waits for, or empty for any
	write  func(context.Context) error // nil for a pass
}

// NewRival returns a rival with no moves.
func NewRival(t testing.TB) *Rival {
	r := &Rival{t: t}
	t.Cleanup(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.moves) > 0 && !t.Skipped() {
			t.Errorf("occtest: the rival's move from %s was never made, since no decision was left for it: "+
				"check that Config.Trace is the rival's, and that the decision runs and returns nil", r.moves[0].origin)
		}
	})
	return r
}

// Conflict makes the next decision on a table lose, or that of the next [occ.DB.Work]:
// before it can commit, the actor "rival" applies change to the row with the key. Call it
// once for each attempt that is to lose.
func Conflict[Row, Key, DBTX any](r *Rival, table *occ.Table[Row, Key, DBTX], key Key, change func(*Row)) {
	r.queue(table.Name(), func(ctx context.Context) error {
		_, err := table.Update(ctx, key, func(_ context.Context, row *Row) error {
			change(row)
			return nil
		})
		return err
	})
}

// Write is like [Conflict] for the next decision on any table, and for any write: plain
// SQL, a delete, or another of the service's methods. Its context has the actor "rival",
// and the tenant and the service's own values of the call that it meets.
func (r *Rival) Write(write func(context.Context) error) { r.queue("", write) }

// Pass lets one decision go by, so that the next move meets a later one.
func (r *Rival) Pass() { r.queue("", nil) }

func (r *Rival) queue(table string, write func(context.Context) error) {
	_, file, line, _ := runtime.Caller(2)
	origin := fmt.Sprintf("%s:%d", filepath.Base(file), line)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.moves = append(r.moves, &move{origin: origin, table: table, write: write})
}

// An attempt is on the context of each decision, with the rival as its key.
type attempt struct {
	interruptedBy *move // the move that wrote after the decision, if one did
}

// Trace is the function for [occ.Config.Trace].
func (r *Rival) Trace(ctx context.Context, span occ.Span) (context.Context, func(occ.Outcome)) {
	switch span.Kind {
	case occ.SpanAttempt:
		a := &attempt{}
		ctx = context.WithValue(ctx, r, a)
		return ctx, func(outcome occ.Outcome) { r.checkLost(a, outcome) }
	case occ.SpanDecision:
		return ctx, func(outcome occ.Outcome) {
			a, inAttempt := ctx.Value(r).(*attempt)
			if inAttempt && outcome == occ.OutcomeDone {
				a.interruptedBy = r.makeMove(ctx, span)
			}
		}
	default:
		return ctx, func(occ.Outcome) {}
	}
}

// checkLost fails the test if the rival wrote during an attempt, and the attempt did not notice.
func (r *Rival) checkLost(a *attempt, outcome occ.Outcome) {
	// A replay has lost too, to a duplicate of itself.
	lost := outcome == occ.OutcomeConflict || outcome == occ.OutcomeReplayed
	if a.interruptedBy != nil && !lost {
		r.t.Errorf("occtest: the rival's write from %s caused no conflict, and the attempt ended as %q: "+
			"check that the rival and the decision both change the same row, and that the rival raises its version",
			a.interruptedBy.origin, outcome)
	}
}

// makeMove makes the next move, if that is meant for the decision which has just ended. It returns
// the move if it wrote.
func (r *Rival) makeMove(decisionCtx context.Context, span occ.Span) *move {
	m := r.startWriting(span)
	if m == nil {
		return nil
	}
	defer r.stopWriting()

	var ctx context.Context = otherRequest{context.WithoutCancel(decisionCtx)}
	ctx = occ.WithActor(ctx, occ.Actor{ID: "rival"})
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := m.write(ctx); err != nil {
		r.t.Errorf("occtest: the rival's write from %s failed: %v", m.origin, err)
		return nil
	}
	return m
}

// startWriting takes the next move off the queue, if it is meant for a decision. It returns nil if
// it is not, or if the move is a pass.
func (r *Rival) startWriting(decision occ.Span) *move {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writing || len(r.moves) == 0 { // the rival's own decisions do not count
		return nil
	}
	m := r.moves[0]
	// A unit of work has no one table, so it meets a move on any.
	isMeant := m.table == "" || m.table == decision.Table || decision.Op == occ.OpWork
	if !isMeant {
		return nil
	}
	r.moves = slices.Delete(r.moves, 0, 1)
	if m.write == nil {
		return nil
	}
	r.writing = true
	return m
}

func (r *Rival) stopWriting() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writing = false
}

// otherRequest makes a call's context look like that of another request by the same tenant. It
// keeps the service's values, which may choose a schema or a role. It hides occ's own, which tie a
// write to the call: its idempotency key, lease, roles and decision.
type otherRequest struct{ context.Context }

func (c otherRequest) Value(key any) any {
	root := reflect.TypeFor[occ.DB]().PkgPath()
	declaredIn := reflect.TypeOf(key).PkgPath()
	isOccs := declaredIn == root || strings.HasPrefix(declaredIn, root+"/internal/")
	isTenant := declaredIn == reflect.TypeFor[tenancy.Identity]().PkgPath()
	if isOccs && !isTenant {
		return nil
	}
	return c.Context.Value(key)
}
