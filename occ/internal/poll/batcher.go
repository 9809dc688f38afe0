package poll

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/internal/failure"
)

// defaultTimeout bounds the query of a Batcher that sets no Limit.
const defaultTimeout = 5 * time.Second

// A Batcher answers many requests with one query. Each request is about an item of type Q, and gets
// an answer of type A. The zero value needs a Poller.
type Batcher[Q, A any] struct {
	*Poller
	// Pause, if set, returns the least time from the start of a query for some items to the next
	// query with the same BatchKey.
	Pause func(items []Q) time.Duration
	// Limit is the timeout of a query. The default is 5 seconds.
	Limit time.Duration
	// Eager runs a query at once, beside the Poller's others and with no timeout. It is for requests
	// that hold up a call.
	Eager bool
	// Linger is how long a cancelled request still waits for a query that already has its item. It is
	// for queries that write, which should not outlast those who asked for them.
	Linger time.Duration

	mu      sync.Mutex
	batches map[string]*batch[Q, A] // by BatchKey
}

// A Request asks a Batcher about one item.
type Request[Q, A any] struct {
	// BatchKey is the same for requests that one query can answer.
	BatchKey string
	Item     Q
	// Within is how soon the query is due. It runs sooner if another request of the batch is due.
	Within time.Duration
	// Query returns an answer for each item of a batch, in order. That of any one of the batch's
	// requests is used, with the values of that request's context.
	Query func(context.Context, []Q) ([]A, error)
	// Cost puts the query under the limit on idle queries, which may delay it past Within. It is for
	// batch keys of which there can be any number, and must be the same for all requests with one key.
	Cost Cost
}

// A pending is a request that waits for its answer.
type pending[Q, A any] struct {
	Request[Q, A]
	ctx context.Context

	done   chan struct{} // closed once answer and err are set
	answer A
	err    error
}

// A batch is the requests with one BatchKey that no query has taken yet. One goroutine serves it,
// and removes it once it is empty. Batcher.mu guards its fields.
type batch[Q, A any] struct {
	waiting map[*pending[Q, A]]struct{}
	// due is the earliest time at which one of them is due.
	due time.Time
	// interrupt ends the goroutine's present wait, so that it looks at the batch again. It may be nil.
	interrupt context.CancelFunc
}

func (b *batch[Q, A]) wake() {
	if b.interrupt != nil {
		b.interrupt()
	}
}

// Do returns the answer to a request, from a query that starts after Do was called.
func (b *Batcher[Q, A]) Do(ctx context.Context, request Request[Q, A]) (answer A, _ error) {
	p := &pending[Q, A]{Request: request, ctx: ctx, done: make(chan struct{})}
	joined := b.join(ctx, p)
	select {
	case <-p.done:
		return p.answer, p.err
	case <-b.alive.Done():
		return answer, failure.ErrClosed
	case <-ctx.Done():
	}
	queryHasIt := !b.withdraw(joined, p)
	if queryHasIt && b.Linger > 0 && errors.Is(ctx.Err(), context.Canceled) {
		Sleep(b.alive, b.Linger, p.done)
	}
	return answer, ctx.Err()
}

// join adds a request to the batch of its key, which it starts if there is none.
func (b *Batcher[Q, A]) join(ctx context.Context, p *pending[Q, A]) *batch[Q, A] {
	b.mu.Lock()
	defer b.mu.Unlock()
	joined := b.batches[p.BatchKey]
	if joined == nil {
		if b.batches == nil {
			b.batches = map[string]*batch[Q, A]{}
		}
		joined = &batch[Q, A]{waiting: map[*pending[Q, A]]struct{}{}}
		b.batches[p.BatchKey] = joined
		b.Go(ctx, func(ctx context.Context) { b.serve(ctx, p.BatchKey, p.Cost, joined) })
	}
	due := time.Now().Add(p.Within)
	if len(joined.waiting) == 0 || due.Before(joined.due) {
		joined.due = due
		joined.wake()
	}
	joined.waiting[p] = struct{}{}
	return joined
}

// withdraw takes a request out of its batch. It reports false if a query has already taken it.
func (b *Batcher[Q, A]) withdraw(from *batch[Q, A], p *pending[Q, A]) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, wasWaiting := from.waiting[p]
	delete(from.waiting, p)
	if len(from.waiting) == 0 {
		from.wake()
	}
	return wasWaiting
}

// serve runs the queries of a batch for as long as it has requests.
func (b *Batcher[Q, A]) serve(ctx context.Context, key string, cost Cost, served *batch[Q, A]) {
	for ctx.Err() == nil {
		b.mu.Lock()
		if len(served.waiting) == 0 {
			delete(b.batches, key)
			b.mu.Unlock()
			return
		}
		due := served.due
		unchanged, interrupt := context.WithCancel(ctx)
		served.interrupt = interrupt
		b.mu.Unlock()

		if wait := time.Until(due); wait > 0 {
			Sleep(unchanged, wait, nil)
		}
		ready := unchanged.Err() == nil && b.AwaitIdleTurn(unchanged, cost)
		interrupt()
		if ready {
			b.answerAll(ctx, b.take(served))
		}
	}
}

// take empties a batch, and returns its requests.
func (b *Batcher[Q, A]) take(from *batch[Q, A]) []*pending[Q, A] {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := slices.Collect(maps.Keys(from.waiting))
	clear(from.waiting)
	return requests
}

// answerAll runs one query for some requests, gives each its answer, and then pauses.
func (b *Batcher[Q, A]) answerAll(ctx context.Context, requests []*pending[Q, A]) {
	if len(requests) == 0 {
		return
	}
	items := make([]Q, len(requests))
	for i, p := range requests {
		items[i] = p.Item
	}
	began := time.Now()
	answers, err := b.runQuery(requests[0], items)
	for i, p := range requests {
		p.err = err
		if err == nil {
			p.answer = answers[i]
		}
		close(p.done)
	}
	if b.Pause != nil {
		Sleep(ctx, b.Pause(items)-time.Since(began), nil)
	}
}

var errPanicked = errors.New("occ: a query in the background has panicked")

// runQuery runs one request's query on the items of a whole batch.
func (b *Batcher[Q, A]) runQuery(p *pending[Q, A], items []Q) (answers []A, err error) {
	// The others need the answers even if that request is cancelled. Besides, to cancel a statement
	// costs its connection.
	ctx, cancel := b.untilClosed(context.WithoutCancel(p.ctx))
	defer cancel()
	query := func(ctx context.Context) (err error) {
		defer func() {
			if recover() != nil { // in the user's scanner, say: no caller could recover it on this goroutine
				err = errPanicked
			}
		}()
		answers, err = p.Query(ctx, items)
		return err
	}
	if b.Eager {
		err = query(ctx)
	} else {
		err = b.RunExclusively(ctx, cmp.Or(b.Limit, defaultTimeout), query)
	}
	return answers, err
}
