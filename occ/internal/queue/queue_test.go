package queue

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/occkit/occkit/occ/internal/fake"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/session"
)

const maxHold = time.Minute

var one, two = Queue{1}, Queue{2}

// A process has lines of its own on a database that it may share.
type process struct {
	*Lines
	t      *testing.T
	s      session.Session
	poller *poll.Poller
}

func newProcess(t *testing.T, s session.Session) process {
	p := poll.New()
	t.Cleanup(p.Close)
	return process{NewLines(p, lease.NewRenewer(p, func(context.Context, string, error) {}), maxHold), t, s, p}
}

func (p process) take(queues ...Queue) *Holder {
	h := &Holder{Lines: p.Lines, Session: p.s}
	if !h.Take(p.t.Context(), false, queues...) {
		p.t.Error("it got no turn")
	}
	return h
}

func TestCallsTakeTheirTurnsInOrderOfArrivalAndLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, s := fake.New()
		p := newProcess(t, s)
		first := p.take(one)
		var (
			order []int
			wg    sync.WaitGroup
		)
		for n := range 5 {
			wg.Go(func() {
				defer p.take(one).Leave(t.Context())
				order = append(order, n)
			})
			synctest.Wait()
		}
		fake.Equal(t, "tickets", len(db.Data().Tickets), 1)
		first.Leave(t.Context())
		wg.Wait()
		fake.Equal(t, "the order", order, []int{0, 1, 2, 3, 4})
		fake.Equal(t, "tickets and lines", len(db.Data().Tickets)+len(p.all), 0)
	})
}

func TestProcessesTakeARowInRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := fake.New()
		turns := make(chan string, 6)
		var wg sync.WaitGroup
		for _, name := range []string{"a", "b"} {
			p := newProcess(t, s)
			for range 3 {
				wg.Go(func() {
					defer p.take(one).Leave(t.Context())
					turns <- name
					time.Sleep(time.Second)
				})
				synctest.Wait()
			}
		}
		order := ""
		for wg.Wait(); len(turns) > 0; {
			order += <-turns
		}
		fake.Equal(t, "the order", order, "ababab")
	})
}

func TestATurnPassesOnFromAHolderThatHasDiedOrHangs(t *testing.T) {
	for want, fate := range map[time.Duration]func(process){lease.ShortTTL: func(p process) { p.poller.Close() }, maxHold: func(process) {}} {
		synctest.Test(t, func(t *testing.T) {
			_, s := fake.New()
			p, began := newProcess(t, s), time.Now()
			defer p.take(one).Leave(t.Context())
			fate(p)
			newProcess(t, s).take(one).Leave(t.Context())
			if waited := time.Since(began); waited < want || waited > want+maxPoll {
				t.Errorf("it waited for %v, not %v", waited, want)
			}
		})
	}
}

func TestCallsThatWantTwoRowsInOppositeOrdersDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := fake.New()
		p, began := newProcess(t, s), time.Now()
		var wg sync.WaitGroup
		for next, h := range map[Queue]*Holder{two: p.take(one), one: p.take(two)} {
			wg.Go(func() {
				defer h.Leave(t.Context())
				if !h.Take(t.Context(), false, next) || !h.Has(one) || !h.Has(two) {
					t.Error("it lacks a turn")
				}
			})
		}
		wg.Wait()
		fake.Equal(t, "they took less than a second", time.Since(began) < time.Second, true)
	})
}

func TestAWaiterThatGivesUpCostsNobodyATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, s := fake.New()
		here := newProcess(t, s)
		first := here.take(one)
		for _, p := range []process{here, newProcess(t, s)} {
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			h := &Holder{Lines: p.Lines, Session: s}
			fake.Equal(t, "it got the turn", h.Take(brief, false, one), false)
			h.Leave(brief)
			cancel()
			fake.Equal(t, "tickets", len(db.Data().Tickets), 1)
		}
		first.Leave(t.Context())
		fake.Equal(t, "tickets and lines", len(db.Data().Tickets)+len(here.all), 0)
	})
}

func TestACasualTurnCostsNoQueryAndAFailingQueueFailsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, s := fake.New()
		p := newProcess(t, s)
		h, rival := &Holder{Lines: p.Lines, Session: s}, &Holder{Lines: p.Lines, Session: s}
		fake.Equal(t, "who gets it", []bool{h.TakeFree(t.Context(), one), rival.TakeFree(t.Context(), one)}, []bool{true, false})
		fake.Equal(t, "who finds it busy", []bool{h.Busy(one), rival.Busy(one), h.Has(one)}, []bool{false, true, false})
		h.Leave(t.Context())
		fake.Equal(t, "queries", db.Begun.Load(), 0)

		db.Down.Store(true)
		p.take(one).Leave(t.Context())
	})
}
