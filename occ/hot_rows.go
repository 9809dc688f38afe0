package occ

import (
	"cmp"
	"context"
	"time"

	"github.com/occkit/occkit/occ/internal/contention"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// The defaults of a HotRowQuery.
const (
	defaultHotPeriod = 15 * time.Minute
	defaultHotRows   = 20
)

// A HotRowQuery selects hot rows. Its zero value is the 20 hottest of the last 15 minutes.
type HotRowQuery struct {
	// Table, unless it is empty, keeps to the rows of one table. One that does not exist is [ErrInvalid].
	Table string
	// Period is how far to look back, up to an hour. Counts are kept by the minute, so they may
	// reach back a minute further.
	Period time.Duration
	// Limit is at most 100.
	Limit int
}

// A HotRow is a row on which calls have lost attempts, or have had to wait.
type HotRow struct {
	Tenant string `json:"tenant,omitempty"`
	Table  string `json:"table"`
	Key    string `json:"key"` // as in [Entry]
	// Conflicts counts the attempts that were lost, also by calls that never committed.
	Conflicts int `json:"conflicts"`
	// Waits counts the calls that found others ahead of them in the row's queue. Turns prevent
	// conflicts, so a row that is always busy has few of those and many of these.
	Waits int `json:"waits"`
	// Actors has the IDs of those who lost or waited, the most frequent first. A call with no
	// actor is the empty one.
	Actors []string `json:"actors"`
	// Columns names what other writers changed under the lost decisions, the most frequent first.
	Columns []string `json:"columns"`
	// Remedy is empty if no setting would help, as when slow decisions write the same column.
	Remedy Remedy `json:"remedy,omitempty"`
}

// A Remedy is the setting that would spare a [HotRow] most of its conflicts or waits. It follows from
// what the decisions wrote. Only you know what they read, so check that before you take it.
type Remedy string

// The remedies.
const (
	// RemedyIgnore: decisions lose to writes of columns that they do not write, and whose own writers
	// seldom lose. If no decision reads those columns, put them in [TableConfig.Ignore].
	RemedyIgnore Remedy = "Ignore"
	// RemedyDependsOn: decisions that write different columns, or members of a document, lose to each
	// other. Give each its [DependsOn].
	RemedyDependsOn Remedy = "DependsOn"
	// RemedyShareCommits: quick updates write the same column, and wait for each other's commits.
	// Set [TableConfig.ShareCommits].
	RemedyShareCommits Remedy = "ShareCommits"
)

// HotRows returns the rows with the most conflicts and waits in a recent period, over all processes,
// hottest first. They are those of the tenant on ctx, and all for an operator.
//
// Each process counts in memory, and stores its counts once a second while they change. It keeps track
// of 256 rows at a time, including any that has over 1/256 of its conflicts and waits. So
// a count may be too low, but is never too high. On SQLite, the counts are stored by later calls.
func (db *DB) HotRows(ctx context.Context, q HotRowQuery) ([]HotRow, error) {
	switch {
	case q.Period < 0 || q.Period > contention.Retention:
		return nil, failure.Invalid("hot rows are kept for an hour: ask for a period of at most that")
	case q.Limit < 0 || q.Limit > maxPage:
		return nil, failure.Invalid("HotRows returns 1 to %d rows", maxPage)
	}
	s, err := db.contentionSession(ctx)
	if err != nil {
		return nil, err
	}
	counted, err := contention.HotRows(ctx, s, cmp.Or(q.Period, defaultHotPeriod))
	if err != nil {
		return nil, err
	}

	hot := []HotRow{}
	filter := db.visibility(s)
	for _, counts := range counted {
		if len(hot) == cmp.Or(q.Limit, defaultHotRows) {
			break
		}
		if q.Table != "" && q.Table != counts.Table {
			continue
		}
		shown, err := filter.ShowsContention(ctx, counts.Owner, counts.Table, counts.Key, counts.Since)
		if err != nil {
			return nil, err
		}
		if shown {
			hot = append(hot, hotRowOf(counts))
		}
	}
	if len(hot) == 0 {
		return hot, db.checkTableName(ctx, s, q.Table)
	}
	return hot, nil
}

func hotRowOf(counts *contention.Counts) HotRow {
	return HotRow{
		Tenant:    counts.Owner.Tenant(),
		Table:     counts.Table,
		Key:       counts.Key,
		Conflicts: counts.Conflicts,
		Waits:     counts.Waits,
		Actors:    contention.MostFrequent(counts.Actors),
		Columns:   contention.MostFrequent(counts.Changed),
		Remedy:    Remedy(counts.Remedy()),
	}
}

// contentionSession returns the session in which to read the reports of all processes. Those of this
// process are brought up to date first.
func (db *DB) contentionSession(ctx context.Context) (session.Session, error) {
	s, err := db.session(ctx)
	if err == nil && !db.joined { // a write on the pool could wait for the caller's own transaction
		db.contention.Flush(ctx)
	}
	return s, err
}
