package fake

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// Data is all that a DB holds.
type Data struct {
	Accounts map[int64]Account
	Keys     map[string]driver.Key
	Entries  []driver.Entry
	Reviews  map[string]Review
	Tickets  []Ticket
	Leases   map[string]driver.Lease
	Reports  [][]byte
}

// A Review is a row of occ_reviews.
type Review struct {
	driver.Review
	Proposal []byte
}

// A Ticket is a row of occ_turns.
type Ticket struct {
	driver.Ticket
	Until int64
}

// store has the queries that the unit tests reach. Any other panics.
type store struct {
	driver.Store
	*Data
}

func now() int64 { return time.Now().UnixMicro() }

func among(list [][]byte, item []byte) bool {
	return slices.ContainsFunc(list, func(b []byte) bool { return bytes.Equal(b, item) })
}

func (store) Now(context.Context) (int64, error) { return now(), nil }

func (s store) InsertKey(_ context.Context, k driver.Key, _ int64) error {
	if _, taken := s.Keys[string(k.IdemKey)]; taken {
		return Error(driver.Duplicate)
	}
	s.Keys[string(k.IdemKey)] = k
	return nil
}

func (s store) GetKey(_ context.Context, key []byte) (driver.Key, error) {
	k, ok := s.Keys[string(key)]
	return k, found(ok)
}

func (s store) GetKeyToReplay(ctx context.Context, key []byte) (driver.Key, bool, error) {
	k, err := s.GetKey(ctx, key)
	return k, false, err
}

func (s store) InsertEntry(_ context.Context, e driver.Entry) error {
	e.ID = int64(len(s.Entries) + 1)
	e.CreatedAt = now()
	s.Entries = append(s.Entries, e)
	return nil
}

func (s store) RowEntries(_ context.Context, q driver.EntryQuery) (entries []driver.Entry, _ error) {
	for _, e := range slices.Backward(s.Entries) {
		isOfRow := e.TableName == q.Table && e.RowKey == q.RowKey
		if isOfRow && e.ID <= q.From && len(entries) < q.Limit {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func (s store) RowEntrySummaries(ctx context.Context, q driver.EntryQuery) (summaries []driver.EntrySummary, _ error) {
	entries, err := s.RowEntries(ctx, q)
	for _, e := range entries {
		summaries = append(summaries, driver.EntrySummary{
			ID: e.ID, OpID: e.OpID, Operation: e.Operation, VersionBefore: e.VersionBefore, VersionAfter: e.VersionAfter,
			Changed: e.Changed, CreatedAt: e.CreatedAt,
		})
	}
	return summaries, err
}

func (s store) InsertReview(ctx context.Context, r driver.Review, proposal []byte, ttl int64) error {
	if _, err := s.FindReview(ctx, r.Request); err == nil {
		return Error(driver.Duplicate)
	}
	r.State = "open"
	r.CreatedAt = now()
	r.ExpiresAt = now() + ttl
	s.Reviews[string(r.ID)] = Review{r, proposal}
	return nil
}

func (store) InsertReviewTerm(context.Context, []byte, string, []byte, int64) error { return nil }

func (s store) FindReview(_ context.Context, request []byte) ([]byte, error) {
	for _, r := range s.Reviews {
		if bytes.Equal(r.Request, request) {
			return r.ID, nil
		}
	}
	return nil, found(false)
}

func (s store) GetReviews(_ context.Context, ids [][]byte) (reviews []driver.Review, _ error) {
	for _, id := range ids {
		if r, ok := s.Reviews[string(id)]; ok {
			r.Fingerprint = s.Keys[string(r.IdemKey)].Fingerprint
			reviews = append(reviews, r.Review)
		}
	}
	return reviews, nil
}

func (s store) GetProposal(_ context.Context, id []byte) ([]byte, error) {
	return s.Reviews[string(id)].Proposal, nil
}

func (s store) CloseReview(_ context.Context, state, reviewer, note string, heading, id []byte) (int64, error) {
	r := s.Reviews[string(id)]
	if r.State != "open" {
		return 0, nil
	}
	r.State = state
	r.Reviewer = reviewer
	r.Note = note
	r.Heading = heading
	r.Request = id
	r.Proposal = nil
	s.Reviews[string(id)] = r
	return 1, nil
}

func (s store) InsertTicket(_ context.Context, queue []byte, place int64, holder []byte, life int64) error {
	if slices.ContainsFunc(s.Tickets, func(t Ticket) bool { return bytes.Equal(t.Queue, queue) && t.Place == place }) {
		return Error(driver.Duplicate)
	}
	s.Tickets = append(s.Tickets, Ticket{driver.Ticket{Queue: queue, Place: place, Holder: holder}, now() + life})
	slices.SortFunc(s.Tickets, func(a, b Ticket) int { return int(a.Place - b.Place) })
	return nil
}

func (s store) ListTickets(_ context.Context, queues [][]byte) (tickets []driver.Ticket, _ error) {
	for _, t := range s.Tickets {
		t.Remaining = t.Until - now()
		if among(queues, t.Queue) {
			tickets = append(tickets, t.Ticket)
		}
	}
	return tickets, nil
}

func (s store) RenewTickets(_ context.Context, life int64, _, holders [][]byte) (n int64, _ error) {
	for i, t := range s.Tickets {
		if among(holders, t.Holder) {
			s.Tickets[i].Until = now() + life
			n++
		}
	}
	return n, nil
}

func (s store) DeleteTickets(_ context.Context, _, holders [][]byte) error {
	s.Tickets = slices.DeleteFunc(s.Tickets, func(t Ticket) bool { return among(holders, t.Holder) })
	return nil
}

func (s store) InsertLease(_ context.Context, l driver.Lease, _ int64) (int64, error) {
	if _, taken := s.Leases[string(l.Name)]; taken {
		return 0, nil
	}
	l.HeldUntil = now() + l.Life
	s.Leases[string(l.Name)] = l
	return 1, nil
}

func (s store) TakeLease(ctx context.Context, l, before driver.Lease, ttl int64) (int64, error) {
	stored, exists := s.Leases[string(l.Name)]
	if !exists || stored.Claims != before.Claims || stored.HeldUntil >= now() {
		return 0, nil
	}
	delete(s.Leases, string(l.Name))
	return s.InsertLease(ctx, l, ttl)
}

func (s store) GetLeases(_ context.Context, names [][]byte) (leases []driver.Lease, _ error) {
	for _, name := range names {
		if l, ok := s.Leases[string(name)]; ok {
			leases = append(leases, l)
		}
	}
	return leases, nil
}

func (s store) RenewLeases(_ context.Context, life int64, names, holders [][]byte) (n int64, _ error) {
	for _, name := range names {
		l, exists := s.Leases[string(name)]
		if exists && among(holders, l.Holder) {
			l.HeldUntil = now() + life
			s.Leases[string(name)] = l
			n++
		}
	}
	return n, nil
}

func (s store) UnfencedLease(_ context.Context, name, holder []byte) ([]byte, error) {
	return name, found(bytes.Equal(s.Leases[string(name)].Holder, holder))
}

func (s store) ReleaseLease(_ context.Context, uncounted int64, name, holder []byte) error {
	l := s.Leases[string(name)]
	if bytes.Equal(l.Holder, holder) {
		l.Holder = nil
		l.HeldUntil = 0
		l.Claims -= uncounted
		s.Leases[string(name)] = l
	}
	return nil
}

func (s store) DeleteUntiedLease(ctx context.Context, name, holder []byte) (int64, error) {
	return s.DeleteLease(ctx, name, holder)
}

func (store) FinishTiedLease(context.Context, []byte, []byte) (int64, error) { return 0, nil }

func (s store) DeleteLease(_ context.Context, name, holder []byte) (int64, error) {
	if !bytes.Equal(s.Leases[string(name)].Holder, holder) {
		return 0, nil
	}
	delete(s.Leases, string(name))
	return 1, nil
}

// ListReports returns every report, whatever is asked for.
func (s store) ListReports(context.Context, int64, []byte, []byte, int64) ([][]byte, error) {
	return s.Reports, nil
}
