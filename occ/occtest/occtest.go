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

// patience bounds a rival's write, which may be waiting for a lock of the very call
// that it has stopped.
const patience = 10 * time.Second

// A Rival is the other writer in a test. It has a queue of moves, and makes one after
// each decision that returns nil. The test fails if a move is never made, or if a write
// causes no conflict. It is safe for concurrent use.
type Rival struct {
	t testing.TB

	mu      sync.Mutex
	moves   []*move
	writing bool
}

type move struct {
	origin string // the line of the test that asked for it
	table  string // whose decision it waits for, or empty for any
	write  func(context.Context) error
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
	r.mu.Lock()
	defer r.mu.Unlock()
	r.moves = append(r.moves, &move{fmt.Sprintf("%s:%d", filepath.Base(file), line), table, write})
}

// An attempt is under its rival's key in the context of its decision.
type attempt struct{ met *move }

// Trace is the function for [occ.Config.Trace].
func (r *Rival) Trace(ctx context.Context, span occ.Span) (context.Context, func(occ.Outcome)) {
	switch span.Kind {
	case occ.SpanAttempt:
		a := &attempt{}
		return context.WithValue(ctx, r, a), func(outcome occ.Outcome) {
			// A replay has lost too, to a duplicate of itself.
			if a.met != nil && outcome != occ.OutcomeConflict && outcome != occ.OutcomeReplayed {
				r.t.Errorf("occtest: the rival's write from %s caused no conflict, and the attempt ended as %q: "+
					"check that the rival and the decision both change the same row, and that the rival raises its version",
					a.met.origin, outcome)
			}
		}
	case occ.SpanDecision:
		return ctx, func(outcome occ.Outcome) {
			if a, ok := ctx.Value(r).(*attempt); ok && outcome == occ.OutcomeDone {
				a.met = r.strike(ctx, span)
			}
		}
	default:
		return ctx, func(occ.Outcome) {}
	}
}

// strike makes the next move, if it is for this decision, and returns it if it wrote.
func (r *Rival) strike(call context.Context, span occ.Span) *move {
	m := r.next(span)
	if m == nil {
		return nil
	}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.writing = false
	}()
	ctx, cancel := context.WithTimeout(occ.WithActor(apart{context.WithoutCancel(call)}, occ.Actor{ID: "rival"}), patience)
	defer cancel()
	if err := m.write(ctx); err != nil {
		r.t.Errorf("occtest: the rival's write from %s failed: %v", m.origin, err)
		return nil
	}
	return m
}

// apart is the context of another request of the same tenant. It keeps the service's
// values, which may choose a schema or a role, and hides those that tie a write to the
// call: its idempotency key, lease, roles and decision.
type apart struct{ context.Context }

func (c apart) Value(key any) any {
	root := reflect.TypeFor[occ.DB]().PkgPath()
	declaredIn := reflect.TypeOf(key).PkgPath()
	isOccs := declaredIn == root || strings.HasPrefix(declaredIn, root+"/internal/")
	isTenant := declaredIn == reflect.TypeFor[tenancy.Identity]().PkgPath()
	if isOccs && !isTenant {
		return nil
	}
	return c.Context.Value(key)
}

func (r *Rival) next(span occ.Span) *move {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writing || len(r.moves) == 0 { // the rival's own decisions do not count
		return nil
	}
	m := r.moves[0]
	if m.table != "" && m.table != span.Table && span.Op != occ.OpWork {
		return nil
	}
	r.moves = slices.Delete(r.moves, 0, 1)
	if r.writing = m.write != nil; !r.writing {
		return nil
	}
	return m
}
