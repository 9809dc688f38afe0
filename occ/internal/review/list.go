package review

import (
	"bytes"
	"context"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// supersededWindow limits the open reviews that a list checks for having been superseded, to the
// newest of those that can be. Nothing indexes that, since the commit which supersedes a review does
// not know of it. An older one is listed once the next sweep has closed it.
const supersededWindow = driver.MaxList

// A Query selects reviews. But for State, an empty field matches all.
type Query struct {
	State string
	// Table is that of the row which names the review. With Key, it is that of any of its rows.
	Table, Key          string
	Actor, Rule, Action string
	OldestFirst         bool
}

// term returns the term that narrows the query most, or nil if it asks only for a state.
func (q Query) term() term {
	switch {
	case q.Key != "":
		return rowTerm(q.Table, q.Key)
	case q.Action != "":
		return actionTerm(q.Action)
	case q.Rule != "":
		return ruleTerm(q.Rule)
	case q.Table != "" && q.Actor != "":
		return tableAndActorTerm(q.Table, q.Actor)
	case q.Actor != "":
		return actorTerm(q.Actor)
	case q.Table != "":
		return tableTerm(q.Table)
	}
	return nil
}

func (q Query) matches(r *Review) bool {
	isAskedFor := func(of Row) bool { return of.Table == q.Table && of.Text == q.Key && of.Op != row.Insert }
	switch {
	case q.State != r.State:
		return false
	case q.Key != "" && !slices.ContainsFunc(r.Rows, isAskedFor):
		return false
	case q.Key == "" && q.Table != "" && q.Table != r.TableName:
		return false
	case q.Actor != "" && q.Actor != r.Actor:
		return false
	case q.Rule != "" && !slices.Contains(r.Rules, q.Rule):
		return false
	}
	return q.Action == "" || q.Action == r.Action
}

// compare orders two ids as the query lists them.
func (q Query) compare(a, b []byte) int {
	if q.OldestFirst {
		return bytes.Compare(a, b)
	}
	return bytes.Compare(b, a)
}

// A Lister reads the reviews that match a query, a batch at a time. It writes nothing, and does not
// check who may see them.
//
// No one index has all the reviews that are in a state, so it merges the ids from several sources.
// A review only ever moves from an earlier source to a later one, as it is closed and indexed. They
// are read in that order, so that one which moves meanwhile is not missed.
type Lister struct {
	session session.Session
	query   Query
	// The reviews that are still to come have ids strictly between low and high.
	low, high []byte
	sources   []source
	// overdue holds ids to merge with those of the sources: see addOverdue.
	overdue [][]byte
}

// A source returns the first limit ids that it has in the lister's range.
type source func(store driver.Store, limit int) ([][]byte, error)

// aboveAllIDs returns a bound that every id is below.
func aboveAllIDs() []byte { return bytes.Repeat([]byte{0xff}, 17) }

// NewLister returns a Lister of the session's reviews that come after an id, or with nil, of all.
func NewLister(ctx context.Context, s session.Session, q Query, after []byte) (*Lister, error) {
	l := &Lister{session: s, query: q, high: aboveAllIDs()}
	if after != nil {
		l.skipPast(after)
	}

	// One that has expired or been superseded is stored as open until the next sweep.
	var err error
	switch q.State {
	case Expired:
		err = l.addOverdue(ctx)
	case Superseded:
		err = l.addResendable(ctx)
	}
	l.addStoredAs(ctx, q.State)
	return l, err
}

func (l *Lister) skipPast(id []byte) {
	if l.query.OldestFirst {
		l.low = id
	} else {
		l.high = id
	}
}

// statement returns the arguments for the next reviews of a tenant that are stored in a state.
func (l *Lister) statement(tenant []byte, storedAs string, limit int) driver.ReviewQuery {
	q := driver.ReviewQuery{
		Tenant:      tenant,
		Low:         l.low,
		High:        l.high,
		OldestFirst: l.query.OldestFirst,
		State:       storedAs,
		Actor:       l.query.Actor,
		Limit:       limit,
	}
	if l.query.Key == "" {
		q.Table = l.query.Table
	}
	if storedAs == Open {
		q.InEffect = l.query.State
	}
	return q
}

// addStoredAs adds the sources of the reviews that are stored in a state.
func (l *Lister) addStoredAs(ctx context.Context, storedAs string) {
	t := l.query.term()
	for _, tenant := range l.session.ReviewScopes() {
		if t == nil {
			l.sources = append(l.sources, func(store driver.Store, limit int) ([][]byte, error) {
				return store.ListReviews(ctx, l.statement(tenant, storedAs, limit))
			})
			continue
		}
		l.addUnindexed(ctx, tenant, storedAs)
		l.sources = append(l.sources, func(store driver.Store, limit int) ([][]byte, error) {
			return store.ListIndexedReviews(ctx, t.in(scopeOfTerms(tenant)), l.statement(tenant, storedAs, limit))
		})
	}
}

// scopeOfTerms returns the scope in which the index has the reviews of one of [tenancy.Caller.ReviewScopes].
func scopeOfTerms(tenant []byte) tenancy.Scope {
	if tenant == nil {
		return allTenants
	}
	return tenancy.Scope(tenant)
}

// addUnindexed adds the sources of the reviews in a state that the index is behind on: those that
// it lacks, and those that it still has as open.
func (l *Lister) addUnindexed(ctx context.Context, tenant []byte, storedAs string) {
	indexedStates := []string{""}
	if storedAs != Open {
		indexedStates = append(indexedStates, Open)
	}
	for _, indexedAs := range indexedStates {
		l.sources = append(l.sources, func(store driver.Store, limit int) ([][]byte, error) {
			return store.ListUnindexedReviews(ctx, indexedAs, l.statement(tenant, storedAs, limit))
		})
	}
}

// addOverdue adds the reviews that have expired since the last sweep. Those are
// usually few, and are then found without a look at the open reviews that have time left.
func (l *Lister) addOverdue(ctx context.Context) error {
	overdue, err := overdueIDs(ctx, l.session)
	if err != nil {
		return err
	}
	if len(overdue) == driver.MaxOverdue {
		l.addStoredAs(ctx, Open)
		return nil
	}
	l.overdue = overdue
	return nil
}

// addResendable adds the sources of the reviews that have been superseded since the last sweep.
func (l *Lister) addResendable(ctx context.Context) error {
	for _, tenant := range l.session.ReviewScopes() {
		resendable := resendableTerm().in(scopeOfTerms(tenant))
		newest, err := session.Query(ctx, l.session, driver.Read, func(store driver.Store) ([][]byte, error) {
			return store.ListIndexedReviews(ctx, resendable, driver.ReviewQuery{State: Open, High: aboveAllIDs(), Limit: supersededWindow + 1})
		})
		if err != nil {
			return err
		}
		var belowWindow []byte
		if len(newest) > supersededWindow {
			belowWindow = newest[supersededWindow]
		}

		l.addUnindexed(ctx, tenant, Open)
		l.sources = append(l.sources, func(store driver.Store, limit int) ([][]byte, error) {
			q := l.statement(tenant, Open, limit)
			if bytes.Compare(q.Low, belowWindow) < 0 {
				q.Low = belowWindow
			}
			return store.ListIndexedReviews(ctx, resendable, q)
		})
	}
	return nil
}

// Next reads up to limit more reviews, and returns those that match the query, in its order. It
// reports whether there may be more, even if none of these has matched.
func (l *Lister) Next(ctx context.Context, limit int) (matching []Review, more bool, _ error) {
	ids, err := l.nextIDs(ctx, limit)
	if len(ids) == 0 || err != nil {
		return nil, false, err
	}
	l.skipPast(ids[len(ids)-1])

	reviews, err := Get(ctx, l.session, ids...)
	if err != nil {
		return nil, false, err
	}
	matching = slices.DeleteFunc(reviews, func(r Review) bool { return !l.query.matches(&r) })
	slices.SortFunc(matching, func(a, b Review) int { return l.query.compare(a.ID, b.ID) })
	return matching, len(ids) == limit, nil
}

func (l *Lister) nextIDs(ctx context.Context, limit int) ([][]byte, error) {
	bySource := make([][][]byte, len(l.sources))
	err := l.session.Do(ctx, driver.Read, func(t *session.Txn) error {
		for i, read := range l.sources {
			t.Store(func(store driver.Store) (err error) {
				bySource[i], err = read(store, limit)
				return err
			}, nil)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	ids := slices.Concat(bySource...)
	for _, id := range l.overdue {
		if bytes.Compare(l.low, id) < 0 && bytes.Compare(id, l.high) < 0 {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, l.query.compare)
	ids = slices.CompactFunc(ids, bytes.Equal)
	return ids[:min(len(ids), limit)], nil
}
