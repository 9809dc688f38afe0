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
	// Until, if set, picks the answer to wait for. After any other, the request is made again, and
	// its caller is not woken.
	Until func(A) bool
}

// A Pending is a request that waits for its answer.
type Pending[Q, A any] struct {
	request Request[Q, A]
	ctx     context.Context
	batcher *Batcher[Q, A]
	batch   *batch[Q, A]
	// withdrawn says that its caller has left. Batcher.mu guards it.
	withdrawn bool

	done   chan struct{} // closed once answer and err are set
	answer A
	err    error
}

// A batch is the requests with one BatchKey that no query has taken yet. One goroutine serves it,
// and removes it once it is empty. Batcher.mu guards its fields.
type batch[Q, A any] struct {
	waiting map[*Pending[Q, A]]struct{}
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

// add adds a request that is due at some time.
func (b *batch[Q, A]) add(p *Pending[Q, A], due time.Time) {
	if len(b.waiting) == 0 || due.Before(b.due) {
		b.due = due
		b.wake()
	}
	b.waiting[p] = struct{}{}
}

// Do returns the answer to a request, from a query that starts after Do was called.
func (b *Batcher[Q, A]) Do(ctx context.Context, request Request[Q, A]) (A, error) {
	return b.Submit(ctx, request).Wait()
}

// Submit is the first half of Do. It adds a request to the batch of its key, which it starts if there
// is none. The caller must then call [Pending.Wait].
func (b *Batcher[Q, A]) Submit(ctx context.Context, request Request[Q, A]) *Pending[Q, A] {
	key, cost := request.BatchKey, request.Cost
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.batches[key] == nil {
		if b.batches == nil {
			b.batches = map[string]*batch[Q, A]{}
		}
		started := &batch[Q, A]{waiting: map[*Pending[Q, A]]struct{}{}}
		b.batches[key] = started
		b.Go(ctx, func(ctx context.Context) { b.serve(ctx, key, cost, started) })
	}
	p := &Pending[Q, A]{request: request, ctx: ctx, batcher: b, batch: b.batches[key], done: make(chan struct{})}
	p.batch.add(p, time.Now().Add(request.Within))
	return p
}

// Wait returns the request's answer, unless its context ends first.
func (p *Pending[Q, A]) Wait() (answer A, _ error) {
	b := p.batcher
	select {
	case <-p.done:
		return p.answer, p.err
	case <-b.alive.Done():
		return answer, failure.ErrClosed
	case <-p.ctx.Done():
	}
	queryHasIt := !b.withdraw(p)
	if queryHasIt && b.Linger > 0 && errors.Is(p.ctx.Err(), context.Canceled) {
		Sleep(b.alive, b.Linger, p.done)
	}
	return answer, p.ctx.Err()
}

// withdraw takes a request out of its batch. It reports false if a query has already taken it.
func (b *Batcher[Q, A]) withdraw(p *Pending[Q, A]) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	p.withdrawn = true
	_, wasWaiting := p.batch.waiting[p]
	delete(p.batch.waiting, p)
	if len(p.batch.waiting) == 0 {
		p.batch.wake()
	}
	return wasWaiting
}

// repeat puts requests back in their batch, but for those that have been withdrawn meanwhile.
func (b *Batcher[Q, A]) repeat(requests []*Pending[Q, A]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for _, p := range requests {
		if !p.withdrawn {
			p.batch.add(p, now.Add(p.request.Within))
		}
	}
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

		Sleep(unchanged, time.Until(due), nil)
		ready := unchanged.Err() == nil && b.AwaitIdleTurn(unchanged, cost)
		interrupt()
		if ready {
			b.answerAll(ctx, b.take(served))
		}
	}
}

// take empties a batch, and returns its requests.
func (b *Batcher[Q, A]) take(from *batch[Q, A]) []*Pending[Q, A] {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := slices.Collect(maps.Keys(from.waiting))
	clear(from.waiting)
	return requests
}

// answerAll runs one query for some requests, gives each its answer, and then pauses.
func (b *Batcher[Q, A]) answerAll(ctx context.Context, requests []*Pending[Q, A]) {
	if len(requests) == 0 {
		return
	}
	items := make([]Q, len(requests))
	for i, p := range requests {
		items[i] = p.request.Item
	}
	began := time.Now()
	answers, err := b.runQuery(requests[0], items)
	var unanswered []*Pending[Q, A]
	for i, p := range requests {
		switch {
		case err != nil:
			p.err = err
			close(p.done)
		case p.request.Until == nil || p.request.Until(answers[i]):
			p.answer = answers[i]
			close(p.done)
		default:
			unanswered = append(unanswered, p)
		}
	}
	b.repeat(unanswered)
	if b.Pause != nil {
		Sleep(ctx, b.Pause(items)-time.Since(began), nil)
	}
}

var errPanicked = errors.New("occ: a query in the background has panicked")

// runQuery runs one request's query on the items of a whole batch.
func (b *Batcher[Q, A]) runQuery(p *Pending[Q, A], items []Q) (answers []A, err error) {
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
		answers, err = p.request.Query(ctx, items)
		return err
	}
	if b.Eager {
		err = query(ctx)
	} else {
		err = b.RunExclusively(ctx, cmp.Or(b.Limit, defaultTimeout), query)
	}
	return answers, err
}
