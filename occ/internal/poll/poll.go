// Package poll answers the questions of many waiters with one query.
package poll

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/internal/failure"
)

// A Poller runs a DB's background work. Its queries run one at a time, so it takes one
// connection at most, and it has no goroutine while nobody asks.
type Poller struct {
	*lifetime
	slot chan struct{} // full while a query runs
	door chan struct{} // full while a visitor has the slot, or is next for it
}

// A lifetime is what a Poller shares with its siblings.
type lifetime struct {
	alive context.Context
	stop  context.CancelFunc

	mu      sync.Mutex
	running sync.WaitGroup
}

// New returns a Poller.
func New() *Poller {
	l := new(lifetime)
	l.alive, l.stop = context.WithCancel(context.Background())
	return l.Sibling()
}

// Sibling returns a Poller that is closed together with this one, but whose queries do not wait
// for this one's.
func (l *lifetime) Sibling() *Poller {
	return &Poller{lifetime: l, slot: make(chan struct{}, 1), door: make(chan struct{}, 1)}
}

// Close ends all work, and waits for that.
func (p *Poller) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.running.Wait()
}

// Closed reports whether Close has been called.
func (p *Poller) Closed() bool { return p.alive.Err() != nil }

// Go runs fn in the background with the values of ctx, until the Poller is closed.
func (p *Poller) Go(ctx context.Context, fn func(context.Context)) {
	if p.admit() {
		go p.run(context.WithoutCancel(ctx), fn)
	}
}

// Run is Go on the caller's goroutine, and until ctx ends.
func (p *Poller) Run(ctx context.Context, fn func(context.Context)) {
	if p.admit() {
		p.run(ctx, fn)
	}
}

func (p *Poller) admit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Closed() {
		return false
	}
	p.running.Add(1)
	return true
}

func (p *Poller) run(ctx context.Context, fn func(context.Context)) {
	defer p.running.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	fn(ctx)
}

// RunExclusively runs a query when no other of the Poller's does, and for a limited time.
func (p *Poller) RunExclusively(ctx context.Context, limit time.Duration, query func(context.Context) error) error {
	if !fill(ctx, p.slot) {
		return ctx.Err()
	}
	defer func() { <-p.slot }()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return query(ctx)
}

// RunUserQuery is Alone for a query of the user's, which no other can share. However many visitors
// wait, a topic waits for one, and for a second at most: a slower query then goes on beside it.
func (p *Poller) RunUserQuery(ctx context.Context, query func() error) error {
	if !fill(ctx, p.door) {
		return ctx.Err()
	}
	if !fill(ctx, p.slot) {
		<-p.door
		return ctx.Err()
	}
	leave := sync.OnceFunc(func() { <-p.slot; <-p.door })
	defer leave()
	defer time.AfterFunc(time.Second, leave).Stop()
	return query()
}

func fill(ctx context.Context, slot chan<- struct{}) bool {
	select {
	case slot <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// A Batcher is a kind of question Q with answers A. Its zero value needs a Poller.
type Batcher[Q, A any] struct {
	*Poller
	// Pause, if set, is the least time between two queries for so many questions.
	Pause func(questions []Q) time.Duration
	// Limit bounds a query. The default is 5 seconds.
	Limit time.Duration
	// Eager has a query wait for no other topic's, since calls are held up by it.
	Eager bool
	// Linger is how long a waiter that is cancelled still waits for a query that has taken up its
	// question. It is for queries that write, which should not outlast those who asked for them.
	Linger time.Duration

	mu      sync.Mutex
	batches map[string]*batch[Q, A]
}

// A Request is one waiter's.
type Request[Q, A any] struct {
	// BatchKey is the same for questions that one query can answer.
	BatchKey string
	Item     Q
	// Within is how soon the answer is due. It comes sooner if another's is.
	Within time.Duration
	// Query answers the circle's questions, in order. That of any one of them is used,
	// with the values of its context.
	Query func(context.Context, []Q) ([]A, error)
}

type pending[Q, A any] struct {
	Request[Q, A]
	ctx    context.Context
	answer A
	err    error
	done   chan struct{}
}

type batch[Q, A any] struct {
	waiting map[*pending[Q, A]]struct{}
	due     time.Time
	changed chan struct{} // the due time, or that nobody waits
}

// Do returns the answer to a question, from a query that starts after it was asked.
func (t *Batcher[Q, A]) Do(ctx context.Context, q Request[Q, A]) (answer A, _ error) {
	a := &pending[Q, A]{Request: q, ctx: ctx, done: make(chan struct{})}
	c := t.join(ctx, a)
	select {
	case <-a.done:
		return a.answer, a.err
	case <-t.alive.Done():
		return answer, failure.ErrClosed
	case <-ctx.Done():
	}
	inTime := t.withdraw(c, a)
	if !inTime && t.Linger > 0 && errors.Is(ctx.Err(), context.Canceled) {
		Sleep(t.alive, t.Linger, a.done)
	}
	return answer, ctx.Err()
}

// withdraw takes a question back, and reports false if a query has already taken it up.
func (t *Batcher[Q, A]) withdraw(c *batch[Q, A], a *pending[Q, A]) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, waiting := c.waiting[a]
	delete(c.waiting, a)
	if len(c.waiting) == 0 {
		c.signal()
	}
	return waiting
}

func (c *batch[Q, A]) signal() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (t *Batcher[Q, A]) join(ctx context.Context, a *pending[Q, A]) *batch[Q, A] {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.batches[a.BatchKey]
	if c == nil {
		if t.batches == nil {
			t.batches = map[string]*batch[Q, A]{}
		}
		c = &batch[Q, A]{waiting: map[*pending[Q, A]]struct{}{}, changed: make(chan struct{}, 1)}
		t.batches[a.BatchKey] = c
		t.Go(ctx, func(ctx context.Context) { t.serve(ctx, a.BatchKey, c) })
	}
	if due := time.Now().Add(a.Within); len(c.waiting) == 0 || due.Before(c.due) {
		c.due = due
		c.signal()
	}
	c.waiting[a] = struct{}{}
	return c
}

// serve answers a circle for as long as anyone asks.
func (t *Batcher[Q, A]) serve(ctx context.Context, name string, c *batch[Q, A]) {
	for ctx.Err() == nil {
		t.mu.Lock()
		if len(c.waiting) == 0 {
			delete(t.batches, name)
			t.mu.Unlock()
			return
		}
		if wait := time.Until(c.due); wait > 0 {
			t.mu.Unlock()
			Sleep(ctx, wait, c.changed)
			continue
		}
		var (
			round     []*pending[Q, A]
			questions []Q
		)
		for a := range c.waiting {
			round, questions = append(round, a), append(questions, a.Item)
		}
		clear(c.waiting)
		t.mu.Unlock()

		began := time.Now()
		t.answer(ctx, round, questions)
		if t.Pause != nil {
			Sleep(ctx, t.Pause(questions)-time.Since(began), nil)
		}
	}
}

var errPanicked = errors.New("occ: a query in the background has panicked")

func (t *Batcher[Q, A]) answer(alive context.Context, round []*pending[Q, A], questions []Q) {
	// Not under a waiter's own context: to cancel a statement costs its connection.
	ctx, cancel := context.WithCancel(context.WithoutCancel(round[0].ctx))
	defer cancel()
	defer context.AfterFunc(alive, cancel)()
	var answers []A
	query := func(ctx context.Context) (err error) {
		defer func() {
			if recover() != nil { // in the user's scanner, say, which no caller could recover from here
				err = errPanicked
			}
		}()
		answers, err = round[0].Query(ctx, questions)
		return err
	}
	var err error
	if t.Eager {
		err = query(ctx)
	} else {
		err = t.RunExclusively(ctx, cmp.Or(t.Limit, 5*time.Second), query)
	}
	for i, a := range round {
		a.err = err
		if err == nil {
			a.answer = answers[i]
		}
		close(a.done)
	}
}

// Sleep waits for a time, or until ctx ends or wake is ready. Wake may be nil.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
}
