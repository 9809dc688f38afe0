package queue

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/poll"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	// timeSlice is how long a line passes the turn from call to call before it looks
	// whether another process waits. Quick decisions thus cost the queue nothing.
	timeSlice = 25 * time.Millisecond

	// minPoll and maxPoll bound the time between a line's polls while others are ahead of it.
	minPoll = time.Millisecond
	maxPoll = 250 * time.Millisecond

	// deleteTimeout bounds the deletion of tickets. A call waits for it, and a ticket that is left
	// behind soon expires.
	deleteTimeout = 2 * time.Second
	// forever is how long a ticket may be renewed: until its line gives it up.
	forever = time.Duration(math.MaxInt64 / 2)
)

// A ticket is a line's place in a row's queue in the database. Processes take the
// row in the order of their tickets.
type ticket struct {
	lease.Lease
	stop    func() // ends its renewal
	granted bool   // it has been first in the queue
}

// awaitTicket returns once no other process is ahead of a line. Its caller is at the line's head.
// For a local turn, the line takes no ticket as long as the queue is empty. It reports whether
// another process has been ahead.
func (ls *Lines) awaitTicket(ctx context.Context, s session.Session, l *line, local bool) (waited bool, _ error) {
	if l.isWithinTimeSlice(local) {
		return false, nil
	}
	var (
		ahead      int       // the live tickets before the line's
		aheadSince time.Time // when that number last changed
	)
	tickets, err := listOne(ctx, s, l.Queue)
	for err == nil {
		position, live := l.positionIn(tickets)
		needsNoTicket := local && l.ticket == nil && live == 0
		hasHadItsSlice := position == 0 && l.ticket.granted && live > 1
		switch {
		case needsNoTicket:
			l.checkedAt = time.Now()
			return waited, nil

		case position < 0, hasHadItsSlice:
			if err := ls.takeTicket(ctx, s, l, tickets); err != nil {
				return waited, err
			}
			tickets, err = listOne(ctx, s, l.Queue)

		case position == 0:
			l.ticket.granted = true
			l.checkedAt = time.Now()
			return waited, deleteTickets(ctx, s, expired(tickets))

		default:
			waited = true
			if position != ahead {
				ahead = position
				aheadSince = time.Now()
			}
			tickets, err = ls.pollOne(ctx, s, l.Queue, pollDelay(ahead, time.Since(aheadSince)))
		}
	}
	return waited, err
}

// isWithinTimeSlice reports whether the line may pass the turn on without a look at the queue.
func (l *line) isWithinTimeSlice(local bool) bool {
	if time.Since(l.checkedAt) >= timeSlice {
		return false
	}
	if l.ticket == nil {
		return local
	}
	return l.ticket.granted
}

// positionIn counts the live tickets of a queue, and returns the position of the line's among them.
// That is -1 if the line has none, or it has expired.
func (l *line) positionIn(tickets []driver.Ticket) (position, live int) {
	position = -1
	for _, t := range tickets {
		if !isLive(t) {
			continue
		}
		if l.ticket != nil && bytes.Equal(t.Holder, l.ticket.Holder) {
			position = live
		}
		live++
	}
	return position, live
}

// pollDelay returns the time until a line's next poll. The next in the queue polls at a small part of
// the time that it has waited, and so starts soon after a slow holder and a fast one alike. Those
// further back poll much less often.
func pollDelay(ahead int, waited time.Duration) time.Duration {
	ifNext := max(waited/32, minPoll)
	return min(ifNext*time.Duration(ahead*ahead), maxPoll)
}

// listOne returns the tickets of one queue, at once.
func listOne(ctx context.Context, s session.Session, q Queue) ([]driver.Ticket, error) {
	lists, err := List(ctx, s, []Queue{q})
	return lists[0], err
}

// pollOne returns the tickets of one queue within some time, from a query that other lines share.
func (ls *Lines) pollOne(ctx context.Context, s session.Session, q Queue, within time.Duration) ([]driver.Ticket, error) {
	return ls.tickets.Do(ctx, poll.Request[Queue, []driver.Ticket]{
		BatchKey: s.BatchKey,
		Item:     q,
		Within:   within,
		Query:    func(ctx context.Context, queues []Queue) ([][]driver.Ticket, error) { return List(ctx, s, queues) },
	})
}

// List returns the tickets of each queue, in order. Some may have expired.
func List(ctx context.Context, s session.Session, queues []Queue) ([][]driver.Ticket, error) {
	lists := make([][]driver.Ticket, len(queues))
	return lists, s.Do(ctx, driver.Read, func(t *session.Txn) error {
		ListInTxn(ctx, t, queues, lists)
		return nil
	})
}

// ListInTxn adds the queries of List to a transaction. Into has the tickets once that is flushed.
func ListInTxn(ctx context.Context, t *session.Txn, queues []Queue, into [][]driver.Ticket) {
	for from := 0; from < len(queues); from += driver.MaxList {
		var (
			names   [][]byte
			tickets []driver.Ticket
		)
		for _, q := range queues[from:min(from+driver.MaxList, len(queues))] {
			names = append(names, q[:])
		}
		t.Store(func(store driver.Store) (err error) {
			tickets, err = store.ListTickets(ctx, names)
			return err
		}, func(bool) error {
			byQueue := map[Queue][]driver.Ticket{}
			for _, t := range tickets {
				byQueue[Queue(t.Queue)] = append(byQueue[Queue(t.Queue)], t)
			}
			for i := range names {
				into[from+i] = byQueue[queues[from+i]]
			}
			return nil
		})
	}
}

// AnyLive reports whether any of a queue's tickets has not expired.
func AnyLive(tickets []driver.Ticket) bool { return slices.ContainsFunc(tickets, isLive) }

func isLive(t driver.Ticket) bool { return t.Remaining >= 0 }

// takeTicket gives up the line's ticket and any that have expired, and tries for the last
// place. Of two that want the same, one gets it and the other sees that and tries the
// next, so the order of places is that of commits.
func (ls *Lines) takeTicket(ctx context.Context, s session.Session, l *line, queue []driver.Ticket) error {
	// Another process may come between. Its first call would lose to a write that is still on its
	// way, and the row of that write is then no use to this line.
	if w := ls.lastWriteOf(l); w != nil {
		poll.Sleep(ctx, lease.ShortTTL, w.Done())
		ls.takeLastWrite(l)
	}
	ended := l.giveUpTicket(expired(queue))
	if err := deleteTickets(ctx, s, ended); err != nil {
		return err
	}
	place := int64(1)
	if n := len(queue); n > 0 {
		place = queue[n-1].Place + 1
	}
	mine := lease.Lease{Kind: lease.Ticket, Name: l.Queue[:], Holder: dbformat.NewID(), TTL: lease.ShortTTL}
	err := s.Exec(ctx, driver.Write, func(store driver.Store) error {
		return store.InsertTicket(ctx, mine.Name, place, mine.Holder, mine.TTL.Microseconds())
	})
	if failure.FaultOf(err) == driver.Duplicate {
		return nil
	}
	// An insert that has failed in another way may still have committed, so the line keeps the ticket.
	l.ticket = &ticket{Lease: mine, stop: ls.renewer.KeepAlive(ctx, s, mine, forever, nil)}
	return err
}

func expired(queue []driver.Ticket) (ended []lease.Lease) {
	for _, t := range queue {
		if !isLive(t) {
			ended = append(ended, lease.Lease{Name: t.Queue, Holder: t.Holder})
		}
	}
	return ended
}

// giveUpTicket appends the line's ticket, if it has one, to those that are to be deleted.
func (l *line) giveUpTicket(ended []lease.Lease) []lease.Lease {
	if l.ticket != nil {
		l.ticket.stop()
		ended = append(ended, l.ticket.Lease)
		l.ticket = nil
	}
	return ended
}

func deleteTickets(ctx context.Context, s session.Session, tickets []lease.Lease) error {
	if len(tickets) == 0 {
		return nil
	}
	return session.Cleanup(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
		defer cancel()
		for chunk := range slices.Chunk(tickets, driver.MaxList) {
			queues, holders := lease.Lists(chunk)
			err := s.Exec(ctx, driver.Write, func(store driver.Store) error { return store.DeleteTickets(ctx, queues, holders) })
			if err != nil {
				return err
			}
		}
		return nil
	})
}
