//go:build unix

package torture

import (
	"bytes"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/occkit/occkit/internal/dburl"
	"github.com/occkit/occkit/internal/netfault"
)

// A fault is one thing going wrong. It returns once it has struck and is over.
type fault struct {
	name   string
	strike func(r *run, c *client, length time.Duration) error
}

var (
	killClient  = fault{"client killed", (*run).killClient}
	pauseClient = fault{"client paused", (*run).pauseClient}
	cancelCalls = fault{"calls cancelled", (*run).cancelCalls}
	outstay     = fault{"client paused past its leases", func(r *run, c *client, _ time.Duration) error {
		return r.pauseClient(c, 6*time.Second)
	}}
	hogDatabase = fault{"write lock held", (*run).hogDatabase}
	killServer  = fault{"server killed", (*run).killServer}

	cutAny     = fault{"connection cut", (*run).cutAny}
	delay      = fault{"messages delayed", (*run).delay}
	loseCommit = fault{"commit lost", func(r *run, c *client, _ time.Duration) error {
		return r.intercept(c, 1, commits, netfault.Fault{Cut: true})
	}}
	loseReply = fault{"reply to a commit lost", func(r *run, c *client, length time.Duration) error {
		// Up to three in a row, so that a second send can be in doubt too.
		return r.intercept(c, 1+int32(length%3), commits, netfault.Fault{Cut: true, Deliver: true})
	}}
	lateCommit    = fault{"commit delivered after the cut", (*run).lateCommit}
	dieCommitting = fault{"client killed as it commits", (*run).dieCommitting}
	blackout      = fault{"blackout after a commit", (*run).blackout}
)

// A plan is the faults of a run, each with its victim and its length.
type plan []struct {
	fault
	client int
	length time.Duration
}

// newPlan deals the faults from a shuffled deck, so that a short run has every kind.
func newPlan(random *rand.Rand, engine dburl.Engine, n int) plan {
	deck := []fault{killClient, killClient, pauseClient, cancelCalls, cancelCalls, hogDatabase}
	if engine != dburl.SQLite {
		deck = []fault{
			killServer, killClient, dieCommitting, pauseClient, cancelCalls, cancelCalls, delay, cutAny, cutAny, cutAny,
			loseCommit, loseCommit, loseReply, loseReply, loseReply, loseReply, lateCommit, lateCommit, lateCommit, blackout,
		}
	}
	p := make(plan, n)
	for i := range p {
		if i%len(deck) == 0 {
			random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		p[i].fault, p[i].client = deck[i%len(deck)], random.IntN(clients)
		p[i].length = time.Duration(random.Int64N(int64(300 * time.Millisecond)))
		if i%100 == 50 { // too slow for a short run
			p[i].fault = outstay
		}
	}
	return p
}

// inflict spreads the faults evenly over the calls. A fault that lasts overlaps the next.
func (r *run) inflict(enough context.Context, p plan, ops int) {
	var striking sync.WaitGroup
	defer striking.Wait()
	atOnce := make(chan struct{}, 2)
	for i, f := range p {
		for r.callCount() < (i+1)*ops/(len(p)+1) {
			if !r.sleep(2*time.Millisecond) || enough.Err() != nil {
				return
			}
		}
		atOnce <- struct{}{}
		striking.Go(func() {
			defer func() { <-atOnce }()
			c := r.clients[f.client]
			c.victim.Lock()
			defer c.victim.Unlock()
			if !c.process.Load().await() || r.ctx.Err() != nil {
				return
			}
			if err := f.strike(r, c, f.length); err != nil {
				r.abort(err)
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.faults[f.name]++
		})
	}
}

func (r *run) killClient(c *client, _ time.Duration) error {
	p := c.process.Load()
	p.killed.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.ended
	return r.spawn(c)
}

func (r *run) pauseClient(c *client, length time.Duration) error {
	p := c.process.Load()
	p.signal(syscall.SIGSTOP)
	r.sleep(length)
	p.signal(syscall.SIGCONT)
	return nil
}

func (r *run) cancelCalls(c *client, _ time.Duration) error {
	c.process.Load().send(order{Cancel: true})
	return nil
}

func (r *run) hogDatabase(_ *client, length time.Duration) error {
	return eventually(func() error { return r.withWriteLock(func() { r.sleep(length) }) })
}

func anything([]byte) bool { return true }

// commits recognises a COMMIT, and the message to PostgreSQL that has an audit entry, which
// mostly commits too.
func commits(message []byte) bool {
	if word := bytes.TrimRight(message, "\x00"); bytes.EqualFold(word[max(len(word)-6, 0):], []byte("commit")) {
		return true
	}
	return len(message) > 1 && (message[0] == 'B' || message[0] == 'P') && message[1] == 0 && bytes.Contains(message, []byte(actorPrefix)) &&
		bytes.Contains(message, []byte("\x06update"))
}

// intercept does something to the client's next n messages of a kind.
func (r *run) intercept(c *client, n int32, match func([]byte) bool, f netfault.Fault) error {
	var seen atomic.Int32
	done := make(chan struct{})
	c.intercept(func(message []byte) netfault.Fault {
		if !match(message) {
			return netfault.Fault{}
		}
		switch count := seen.Add(1); {
		case count > n:
			return netfault.Fault{}
		case count == n:
			close(done)
		}
		return f
	})
	select {
	case <-done:
	case <-r.ctx.Done():
	}
	return nil
}

func (r *run) cutAny(c *client, length time.Duration) error {
	return r.intercept(c, 1+int32(length%4), anything, netfault.Fault{Cut: true, Deliver: length%3 == 0})
}

func (r *run) delay(c *client, length time.Duration) error {
	return r.intercept(c, 10, anything, netfault.Fault{Delay: length / 4})
}

// lateCommit has a commit reach the server while its client is finding out about it.
func (r *run) lateCommit(c *client, length time.Duration) error {
	release := make(chan struct{})
	defer close(release)
	err := r.intercept(c, 1, commits, netfault.Fault{Cut: true, Deliver: true, After: release})
	r.sleep(length / 4)
	return err
}

// dieCommitting kills a client whose commit is on its way, which chance seldom does.
func (r *run) dieCommitting(c *client, length time.Duration) error {
	if err := r.intercept(c, 1, commits, netfault.Fault{Delay: 50 * time.Millisecond}); err != nil {
		return err
	}
	return r.killClient(c, length)
}

// blackout leaves a client no way and no time to find out about a commit.
func (r *run) blackout(c *client, length time.Duration) error {
	err := r.intercept(c, 1, commits, netfault.Fault{Cut: true, Deliver: length%3 != 0})
	c.intercept(func([]byte) netfault.Fault { return netfault.Fault{Cut: true} })
	defer c.intercept(nil)
	c.process.Load().send(order{Cancel: true})
	r.sleep(1200 * time.Millisecond)
	return err
}
