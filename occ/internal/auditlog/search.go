package auditlog

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// The log has three indexes: by row, by actor and by time. A fourth would slow every write down, so a
// search goes by the one that narrows it most, and the database checks the other conditions on the way.

const (
	// rareTable is the most entries that a table may have for a search to read and sort them all. One
	// with more is found sooner by time.
	rareTable = 5000
	// idLag is how far, in microseconds, the order of ids may stray from the order of times.
	idLag = int64(time.Minute / time.Microsecond)
	// commitSpread is the greatest distance between the ids of two entries of one commit.
	commitSpread = 200_000
	// lastText sorts after every name.
	lastText = "\U0010FFFF"
)

// A Query selects the entries that meet all of its conditions. A zero field is no condition.
type Query struct {
	// RowKey needs a Table.
	Table, RowKey string
	Actor         string
	Op            row.Op
	Commit        []byte
	// Since and Until are in microseconds. Until itself is left out.
	Since, Until int64
}

// A Position is an entry's place in a search.
type Position struct{ Time, ID int64 }

// A Search reads the entries in a session's scopes that a query selects, newest first. They have yet
// to pass the visibility filter.
type Search struct {
	session session.Session
	query   Query
	index   driver.EntryIndex
	// ids and times are what is left to read.
	ids, times driver.Range[int64]
	// planned says that the index has been chosen.
	planned bool
	done    bool
}

// NewSearch returns a search that has read nothing yet.
func NewSearch(s session.Session, q Query) *Search {
	search := &Search{
		session: s,
		query:   q,
		ids:     driver.Range[int64]{High: Latest},
		times:   driver.Range[int64]{Low: q.Since, High: math.MaxInt64},
	}
	if q.Until != 0 {
		search.times.High = q.Until - 1
	}
	// An entry that was written just after Since has an earlier time, if the clock is coarse.
	if step := s.Traits.ClockStep.Microseconds(); step > 0 && q.Since > 0 {
		search.times.Low -= q.Since%step + 1
	}
	return search
}

// RowSearch returns a search for the entries of one row whose ids are at least low.
func RowSearch(s session.Session, ref row.Ref, low int64) *Search {
	search := NewSearch(s, Query{Table: ref.Table.Name, RowKey: ref.Text})
	search.ids.Low = low
	search.index = driver.ByRow
	search.planned = true
	return search
}

// EntrySearch returns a search for one entry of a row.
func EntrySearch(s session.Session, ref row.Ref, id int64) *Search {
	search := RowSearch(s, ref, id)
	search.ids.High = id
	return search
}

// CommitSearch returns a search for one actor's entries in a commit, up to a distance from some ids.
func CommitSearch(s session.Session, commit []byte, actor string, near driver.Range[int64], distance int64) *Search {
	search := NewSearch(s, Query{Commit: commit})
	search.around(actor, near, distance)
	return search
}

// around narrows a search to an actor's entries near some ids.
func (s *Search) around(actor string, near driver.Range[int64], distance int64) {
	s.query.Actor = actor
	s.ids.Low = near.Low - distance
	s.ids.High = min(s.ids.High, near.High+distance)
	s.index = driver.ByActor
	s.planned = true
}

// Done reports whether the search has no more entries.
func (s *Search) Done() bool { return s.done }

// StartAt has the search go on from an entry that another search with the same query has found.
func (s *Search) StartAt(ctx context.Context, at Position) error {
	err := s.plan(ctx)
	s.moveTo(at)
	return err
}

func (s *Search) moveTo(at Position) {
	s.ids.High = at.ID
	if s.ordersByTime() {
		s.times.High = min(s.times.High, at.Time)
	}
}

func (s *Search) ordersByTime() bool { return s.index == driver.ByTable || s.index == driver.ByTime }

// Next returns the next entries. There are about size of them, or fewer even if the search is not done.
func (s *Search) Next(ctx context.Context, size int) (entries []Entry, _ error) {
	if err := s.plan(ctx); err != nil || s.done {
		return nil, err
	}
	err := s.session.Do(ctx, driver.Read, func(t *session.Txn) error {
		s.Queue(ctx, t, size, &entries)
		return nil
	})
	return entries, err
}

// Queue is Next as part of a batch. It is only for a [RowSearch], an [EntrySearch] or a [CommitSearch].
func (s *Search) Queue(ctx context.Context, t *session.Txn, size int, into *[]Entry) {
	scopes := s.session.Scopes()
	pages := make([][]driver.Entry, len(scopes))
	for i, scope := range scopes {
		q := s.inScope(scope, size)
		t.Store(func(store driver.Store) (err error) {
			pages[i], err = store.SearchEntries(ctx, q)
			return err
		}, nil)
	}
	t.Then(func() error {
		*into = s.merge(pages, size)
		return nil
	})
}

// merge makes one list of a page from each scope, and moves the search past it.
func (s *Search) merge(pages [][]driver.Entry, size int) (entries []Entry) {
	// A full page may be followed by entries that are newer than some on the others, so the list ends with it.
	var last *driver.Entry
	for _, page := range pages {
		if len(page) == size && (last == nil || s.compare(&page[size-1], last) < 0) {
			last = &page[size-1]
		}
	}
	for i, scope := range s.session.Scopes() {
		for _, e := range pages[i] {
			isLeftForLater := last != nil && s.compare(&e, last) > 0
			isNotice := string(e.OpID) == dbformat.CopyOpID
			if !isLeftForLater && !isNotice && s.session.MayRead(scope, e.OpID) {
				entries = append(entries, parse(e, scope != s.session.Scope))
			}
		}
	}
	if len(pages) > 1 {
		slices.SortFunc(entries, func(a, b Entry) int { return s.compare(&a.Entry, &b.Entry) })
	}
	s.done = last == nil
	if last != nil {
		s.moveTo(Position{Time: last.CreatedAt, ID: last.ID - 1})
	}
	return entries
}

// compare orders entries as the search yields them.
func (s *Search) compare(a, b *driver.Entry) int {
	if s.ordersByTime() && a.CreatedAt != b.CreatedAt {
		return cmp.Compare(b.CreatedAt, a.CreatedAt)
	}
	return cmp.Compare(b.ID, a.ID)
}

// Exceeds reports whether more than n entries are left in the session's own scope. It reads none of them.
func (s *Search) Exceeds(ctx context.Context, n int) (bool, error) {
	if err := s.plan(ctx); err != nil || s.done {
		return false, err
	}
	q := s.inScope(s.session.Scope, 1)
	q.Skip = n
	beyond, err := session.Query(ctx, s.session, driver.Read, func(store driver.Store) ([]driver.Entry, error) {
		return store.SearchEntries(ctx, q)
	})
	return len(beyond) > 0, err
}

// HasEntries reports whether a session's own scope has any entry of a table.
func HasEntries(ctx context.Context, s session.Session, table string) (bool, error) {
	return session.Query(ctx, s, driver.Read, func(store driver.Store) (bool, error) {
		return store.HasMoreEntries(ctx, driver.Only(s.Scope.Text(table)), 0)
	})
}

// inScope returns the query for the next page in one scope.
func (s *Search) inScope(scope tenancy.Scope, size int) driver.EntrySearch {
	q := driver.EntrySearch{
		Index:      s.index,
		RowKey:     s.query.RowKey,
		Tables:     s.tablesIn(scope),
		Actors:     driver.Range[string]{High: lastText},
		Operations: driver.Range[string]{Low: "a", High: "z"},
		OpIDs:      driver.Range[[]byte]{Low: []byte{0}, High: []byte{0xff}},
		IDs:        s.ids,
		Times:      s.times,
		Limit:      size,
	}
	if s.query.Actor != "" || s.index == driver.ByActor {
		q.Actors = driver.Only(scope.Text(s.query.Actor))
	}
	if s.query.Op != "" {
		q.Operations = driver.Only(string(s.query.Op))
	}
	if s.query.Commit != nil {
		q.OpIDs = driver.Only(s.query.Commit)
	}
	return q
}

// tablesIn returns the query's table, or else all tables, as a scope names them.
func (s *Search) tablesIn(scope tenancy.Scope) driver.Range[string] {
	switch {
	case s.query.Table != "":
		return driver.Only(scope.Text(s.query.Table))
	case scope == "": // every scoped name begins with a control character
		return driver.Range[string]{Low: " ", High: lastText}
	}
	low, high := scope.Texts()
	return driver.Range[string]{Low: low, High: high}
}

// plan chooses the index, once.
func (s *Search) plan(ctx context.Context) (err error) {
	if s.planned {
		return nil
	}
	switch {
	case s.query.RowKey != "":
		s.index = driver.ByRow
		err = s.boundIDsByTime(ctx)
	case s.query.Commit != nil:
		err = s.locateCommit(ctx)
	case s.query.Actor != "":
		s.index = driver.ByActor
		err = s.boundIDsByTime(ctx)
	default:
		err = s.chooseTableOrTime(ctx)
	}
	s.planned = err == nil
	return err
}

// boundIDsByTime keeps a search in the order of ids from reading far beyond its times.
func (s *Search) boundIDsByTime(ctx context.Context) error {
	var before, after []int64
	if s.query.Since == 0 && s.query.Until == 0 {
		return nil
	}
	err := s.session.Do(ctx, driver.Read, func(t *session.Txn) error {
		if s.query.Since != 0 {
			t.Store(func(store driver.Store) (err error) {
				before, err = store.EntriesJustBefore(ctx, s.query.Since-idLag)
				return err
			}, nil)
		}
		if s.query.Until != 0 {
			t.Store(func(store driver.Store) (err error) {
				after, err = store.EntriesJustAfter(ctx, s.query.Until+idLag)
				return err
			}, nil)
		}
		return nil
	})
	if len(before) > 0 {
		s.ids.Low = slices.Min(before)
	}
	if len(after) > 0 {
		s.ids.High = slices.Max(after)
	}
	return err
}

func (s *Search) chooseTableOrTime(ctx context.Context) error {
	s.index = driver.ByTable
	for _, scope := range s.session.Scopes() {
		isCommon, err := session.Query(ctx, s.session, driver.Read, func(store driver.Store) (bool, error) {
			return store.HasMoreEntries(ctx, s.tablesIn(scope), rareTable)
		})
		if isCommon || err != nil {
			s.index = driver.ByTime
			return err
		}
	}
	return nil
}

// locateCommit finds one entry of the query's commit, and narrows the search to its neighbours. A commit's
// id begins with the time on its process's clock, so it looks there first.
func (s *Search) locateCommit(ctx context.Context) error {
	const century = 100 * 365 * 24 * time.Hour
	var prefix [8]byte
	copy(prefix[1:], s.query.Commit)
	began := int64(binary.BigEndian.Uint64(prefix[:])) //nolint:gosec // it has seven bytes
	for _, reach := range []time.Duration{time.Second, time.Minute, time.Hour, century} {
		near := NewSearch(s.session, Query{Commit: s.query.Commit, Since: began - reach.Microseconds(), Until: began + reach.Microseconds()})
		near.index = driver.ByTime
		near.planned = true
		found, err := near.Next(ctx, 1)
		if err != nil {
			return err
		}
		if len(found) > 0 {
			return s.narrowToCommit(ctx, &found[0])
		}
	}
	s.done = true
	return nil
}

// narrowToCommit narrows the search to the neighbours of one of its commit's entries. They have the same
// actor, unless they are of several calls in the service's own transaction.
func (s *Search) narrowToCommit(ctx context.Context, e *Entry) error {
	isOneCall := e.Commit == nil || !e.Commit.InCallersTx
	if isOneCall {
		s.around(cmp.Or(s.query.Actor, e.Actor), driver.Only(e.ID), commitSpread)
		return nil
	}
	extent, err := ExtentOf(ctx, s.session, e)
	if s.query.Actor != "" {
		s.around(s.query.Actor, extent.IDs, commitSpread)
		return err
	}
	s.index = driver.ByTime
	s.times.Low = max(s.times.Low, extent.Times.Low-idLag)
	s.times.High = min(s.times.High, extent.Times.High)
	return err
}

// LowestID returns the lowest id of some entries, or Latest if there are none.
func LowestID(entries []Entry) int64 {
	lowest := int64(Latest)
	for i := range entries {
		lowest = min(lowest, entries[i].ID)
	}
	return lowest
}
