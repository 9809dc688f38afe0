//go:build unix

package torture

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/occkit/occkit/internal/dbtest"
	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/test/torture/history"
)

const (
	clients        = 4
	callsPerClient = 3 // at a time
)

// A run is the torture of one engine.
type run struct {
	*testing.T
	setUp   string // as in --engine
	engine  dburl.Engine
	servers *servers // nil on SQLite
	file    string   // SQLite's URL
	db      *sql.DB  // the leader's own way in, which no proxy disturbs
	clients []*client

	ctx       context.Context // ends if the run cannot go on
	abort     context.CancelCauseFunc
	processes sync.WaitGroup
	began     time.Time

	mu sync.Mutex
	history.History
	workload *workload
	faults   map[string]int
	leaks    []history.Finding
}

func newRun(t *testing.T, engine string, seed uint64, ops int) *run {
	r := &run{T: t, setUp: engine, faults: map[string]int{}}
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM) // so that the server is stopped
	t.Cleanup(stop)
	r.ctx, r.abort = context.WithCancelCause(ctx)
	r.db = dbtest.Open(t, r.createDatabase(seed))
	r.db.SetMaxOpenConns(1) // so that any other connection is a client's
	r.createBanks(banksFor(ops))
	r.workload = &workload{Rand: rand.New(rand.NewPCG(seed, 1)), known: slices.Clone(r.Initial), galera: engine == "galera"}

	t.Cleanup(r.processes.Wait) // the end of the test kills them
	for i := range clients {
		c := &client{profile: profile{Ruleless: i%3 != 0, Shares: i != 1}, threads: 1 + i/2}
		r.connect(c, i)
		r.must(r.spawn(c))
		r.clients = append(r.clients, c)
	}
	return r
}

// torture makes calls until there have been enough, and every fault has struck, or until SIGUSR1.
func (r *run) torture(ops int, faults plan) {
	limit := time.AfterFunc(5*patience+time.Duration(ops)*50*time.Millisecond+time.Duration(len(faults))*5*time.Second,
		func() { r.abort(errors.New("the run makes no headway")) })
	defer limit.Stop()

	r.began = time.Now()
	enough, stop := signal.NotifyContext(r.ctx, syscall.SIGUSR1)
	defer stop()
	struck := make(chan struct{})
	var callers sync.WaitGroup
	for i := range clients * callsPerClient {
		callers.Go(func() {
			for r.ctx.Err() == nil {
				select {
				case <-struck:
					if r.callCount() >= ops || enough.Err() != nil {
						return
					}
				default:
				}
				r.call(r.clients[i%clients].process.Load())
			}
		})
	}
	r.inflict(enough, faults, ops)
	close(struck)
	callers.Wait()
	r.must(context.Cause(r.ctx))
}

// maxCalls bounds the memory of a run whose faults never get to strike.
const maxCalls = 5_000_000

func (r *run) call(p *process) {
	if !p.await() || p.killed.Load() {
		r.sleep(time.Millisecond) // until it has been replaced
		return
	}
	r.mu.Lock()
	requests := r.workload.next()
	r.mu.Unlock()
	var calls sync.WaitGroup
	for _, request := range requests {
		calls.Go(func() { r.send(p, request) })
	}
	calls.Wait()
}

func (r *run) send(p *process, request history.Request) {
	r.mu.Lock()
	call := history.Call{ID: len(r.Calls), Request: request}
	r.Calls = append(r.Calls, call)
	r.mu.Unlock()
	if call.ID > 0 && call.ID%20_000 == 0 {
		fmt.Fprintf(r.Output(), "%d calls in %v\n", call.ID, r.now().Round(time.Second))
	}
	if call.ID == maxCalls {
		r.abort(errors.New("the run has made too many calls"))
	}

	call.Start = r.now()
	call.Reply = p.ask(order{ID: call.ID, Request: call.Request})
	call.End = r.now()

	r.mu.Lock()
	r.Calls[call.ID] = call
	r.workload.learn(call)
	r.mu.Unlock()
	if call.Outcome == history.Failed {
		r.sleep(5 * time.Millisecond) // or an outage would use the run's calls up
	}
}

func (r *run) callCount() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.Calls)
}

func (r *run) now() time.Duration { return time.Since(r.began) }

// sleep reports whether the run goes on.
func (r *run) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.ctx.Done():
		return false
	}
}

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
