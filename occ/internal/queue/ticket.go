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

	minPoll, maxPoll = time.Millisecond, 250 * time.Millisecond
)

// A ticket is a line's place in a row's queue in the database. Processes take the
// row in the order of their tickets.
type ticket struct {
	lease.Lease
	stop    func() // ends its renewal
	granted bool   // it has been first in the queue
}

// await returns once the line's ticket is first in the queue. A casual line draws none
// while the queue is empty.
func (ls *Lines) await(ctx context.Context, s session.Session, l *line, casual bool) error {
	wasFirst := l.ticket != nil && l.ticket.granted
	neededNoTicket := l.ticket == nil && casual
	if time.Since(l.looked) < timeSlice && (wasFirst || neededNoTicket) {
		return nil
	}
	list := func(ctx context.Context, queues []Queue) ([][]driver.Ticket, error) { return List(ctx, s, queues) }
	look := func() ([]driver.Ticket, error) {
		lists, err := list(ctx, []Queue{l.Queue})
		return lists[0], err
	}
	ahead, since := 0, time.Now()
	for all, err := look(); ; {
		if err != nil {
			return err
		}
		live := slices.DeleteFunc(slices.Clone(all), func(t driver.Ticket) bool { return t.Remaining < 0 })
		at := slices.IndexFunc(live, func(t driver.Ticket) bool { return l.ticket != nil && bytes.Equal(t.Holder, l.ticket.Holder) })
		switch {
		case len(live) == 0 && l.ticket == nil && casual:
			l.looked = time.Now()
			return nil
		case at == 0 && (!l.ticket.granted || len(live) == 1):
			l.ticket.granted, l.looked = true, time.Now()
			return drop(ctx, s, expired(all))
		case at <= 0: // it has none, or has had its slice while others wait
			if err = ls.takeTicket(ctx, s, l, all); err == nil {
				all, err = look()
			}
			continue
		case at != ahead:
			ahead, since = at, time.Now()
		}
		// The next in the queue polls at a small part of the time that it has waited,
		// and so starts soon after a slow holder and a fast one alike.
		all, err = ls.tickets.Do(ctx, poll.Request[Queue, []driver.Ticket]{
			BatchKey: s.BatchKey, Item: l.Queue, Query: list,
			Within: min(max(time.Since(since)/32, minPoll)*time.Duration(ahead*ahead), maxPoll),
		})
	}
}

// List returns the tickets of each queue, in order. Some may have expired.
func List(ctx context.Context, s session.Session, queues []Queue) ([][]driver.Ticket, error) {
	lists := make([][]driver.Ticket, len(queues))
	return lists, s.Do(ctx, driver.Read, func(t *session.Txn) error {
		QueueList(ctx, t, queues, lists)
		return nil
	})
}

// QueueList is List as part of other work.
func QueueList(ctx context.Context, t *session.Txn, queues []Queue, into [][]driver.Ticket) {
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
func AnyLive(tickets []driver.Ticket) bool {
	return slices.ContainsFunc(tickets, func(t driver.Ticket) bool { return t.Remaining >= 0 })
}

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
	if err := drop(ctx, s, l.giveUpTicket(expired(queue))); err != nil {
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
	l.ticket = &ticket{Lease: mine, stop: ls.renewer.KeepAlive(ctx, s, mine, math.MaxInt64/2, nil)} // even a failed insert may land
	return err
}

func expired(queue []driver.Ticket) (over []lease.Lease) {
	for _, t := range queue {
		if t.Remaining < 0 {
			over = append(over, lease.Lease{Name: t.Queue, Holder: t.Holder})
		}
	}
	return over
}

// giveUpTicket appends the line's ticket, if it has one, to those that are to be dropped.
func (l *line) giveUpTicket(over []lease.Lease) []lease.Lease {
	if l.ticket != nil {
		l.ticket.stop()
		over, l.ticket = append(over, l.ticket.Lease), nil
	}
	return over
}

func drop(ctx context.Context, s session.Session, tickets []lease.Lease) error {
	if len(tickets) == 0 {
		return nil
	}
	return session.Cleanup(ctx, func(ctx context.Context) error {
		// A call waits for this, and a ticket that is left behind soon runs out.
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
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
