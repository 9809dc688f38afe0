package occ

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

const (
	// A lease lasts this long without renewal, so the dead are passed over within seconds.
	lease      = 5 * time.Second
	renewEvery = time.Second
	// slice is how long a line passes its ticket from call to call before it looks
	// whether another process waits. Quick decisions thus cost the queue nothing.
	slice = 25 * time.Millisecond

	minPoll, maxPoll = time.Millisecond, 250 * time.Millisecond
)

// A ticket is a line's place in a row's queue in the database. Processes take the
// row in the order of their tickets.
type ticket struct {
	holder  []byte
	stop    context.CancelFunc // ends its renewal
	granted time.Time          // when its slice began; zero until it is first in the queue
}

// awaitTicket returns once the line's ticket is first in the queue.
func (db *DB) awaitTicket(ctx context.Context, l *line) error {
	if l.ticket != nil && time.Since(l.ticket.granted) < slice {
		return nil
	}
	ahead, since := 0, time.Now()
	for {
		live, end, err := db.listTickets(ctx, l.queue)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(live, func(t driver.Ticket) bool { return l.ticket != nil && bytes.Equal(t.Holder, l.ticket.holder) })
		switch {
		case at == 0 && (l.ticket.granted.IsZero() || len(live) == 1):
			l.ticket.granted = time.Now()
			return nil
		case at <= 0: // it has none, or has had its slice while others wait
			db.dropTicket(ctx, l)
			if err := db.drawTicket(ctx, l, end+1); err != nil {
				return err
			}
			continue
		case at != ahead:
			ahead, since = at, time.Now()
		}
		// The next in the queue polls at a small part of the time that it has waited,
		// and so starts soon after a slow holder and a fast one alike.
		pause := min(max(time.Since(since)/32, minPoll)*time.Duration(ahead*ahead), maxPoll)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// listTickets returns the live tickets of a queue, and its last place. It deletes
// those that have expired.
func (db *DB) listTickets(ctx context.Context, q queue) (live []driver.Ticket, end int64, err error) {
	all, err := query(ctx, db, driver.Read, func(s driver.Store) ([]driver.Ticket, error) { return s.ListTickets(ctx, q[:]) })
	for _, t := range all {
		if end = t.Place; t.Remaining >= 0 {
			live = append(live, t)
		} else if err == nil {
			err = db.deleteTickets(ctx, q, t.Holder)
		}
	}
	return live, end, err
}

// queued reports whether anyone holds or awaits a turn.
func (db *DB) queued(ctx context.Context, q queue) bool {
	live, _, err := db.listTickets(ctx, q)
	db.warn(ctx, "read a queue", err)
	return len(live) > 0
}

// drawTicket tries for a place. Of two that want the same, one gets it and the
// other sees that and tries the next, so the order of places is that of commits.
func (db *DB) drawTicket(ctx context.Context, l *line, place int64) error {
	q, holder := l.queue, newID()
	renewing, stop := context.WithCancel(db.alive)
	l.ticket = &ticket{holder: holder, stop: stop} // even a failed insert may land
	err := db.exec(ctx, driver.Write, func(s driver.Store) error {
		return s.InsertTicket(ctx, q[:], place, holder, lease.Microseconds())
	})
	if faultOf(err) == driver.Duplicate {
		stop()
		l.ticket = nil
		return nil
	}
	db.keepRenewing(renewing, "renew a turn", func(ctx context.Context, s driver.Store) error {
		return s.RenewTickets(ctx, lease.Microseconds(), q[:], holder)
	})
	return err
}

// keepRenewing renews a lease in the background until ctx ends.
func (db *DB) keepRenewing(ctx context.Context, doing string, renew func(context.Context, driver.Store) error) {
	db.spawn(func() {
		ticker := time.NewTicker(renewEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				// Not under ctx: to cancel a statement costs its connection.
				once, cancel := context.WithTimeout(db.alive, lease)
				db.warn(ctx, doing, db.exec(once, driver.Write, func(s driver.Store) error { return renew(once, s) }))
				cancel()
			}
		}
	})
}

func (db *DB) dropTicket(ctx context.Context, l *line) {
	if l.ticket == nil {
		return
	}
	l.ticket.stop()
	ctx, cancel := detached(ctx)
	defer cancel()
	db.warn(ctx, "end a turn", db.deleteTickets(ctx, l.queue, l.ticket.holder))
	l.ticket = nil
}

func (db *DB) deleteTickets(ctx context.Context, q queue, holder []byte) error {
	return db.exec(ctx, driver.Write, func(s driver.Store) error { return s.DeleteTickets(ctx, q[:], holder) })
}
