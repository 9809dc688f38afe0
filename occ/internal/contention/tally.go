package contention

import (
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

const (
	// maxTracked is the most rows that a process counts at one time, and maxReported the most that
	// it reports for one scope and minute.
	maxTracked  = 256
	maxReported = 64
)

// A source is the calls of a process whose events go into one report. Calls with different batch
// keys may find different occ_ tables.
type source struct {
	owner    tenancy.Scope
	batchKey string
}

func sourceOf(o *queue.Origin) source { return source{o.Owner, o.Session.BatchKey} }

// A tally counts the events of one minute in bounded memory, by the Space-Saving algorithm. When it is
// full, a new row takes the place of the one with the least weight, and inherits that weight. So a row
// with more than one in maxTracked of all events is sure to stay, however many others come and go.
type tally struct {
	began time.Time
	rows  map[tallyKey]*trackedRow
}

type tallyKey struct {
	source
	table, key string
}

// A trackedRow has the events since its row last entered the tally. They are exact, or too few.
type trackedRow struct {
	*Counts
	origin queue.Origin
	weight int
	// unreported says that the counts have changed since they were last stored.
	unreported bool
}

func newTally() *tally { return &tally{began: time.Now(), rows: map[tallyKey]*trackedRow{}} }

// track returns the counts of a row, for the caller to add an event to.
func (t *tally) track(o queue.Origin) *Counts {
	key := tallyKey{sourceOf(&o), o.Table.Name, o.Text}
	r := t.rows[key]
	if r == nil {
		name := rowName{o.Owner, o.Table.Name, o.Text}
		r = &trackedRow{Counts: newCounts(name, time.Now().UnixMicro()), origin: o, weight: t.makeRoom()}
		t.rows[key] = r
	}
	r.weight++
	r.unreported = true
	return r.Counts
}

// makeRoom drops the lightest row if the tally is full, and returns its weight.
func (t *tally) makeRoom() (weight int) {
	if len(t.rows) < maxTracked {
		return 0
	}
	var lightest tallyKey
	for key, r := range t.rows {
		if weight == 0 || r.weight < weight {
			lightest, weight = key, r.weight
		}
	}
	delete(t.rows, lightest)
	return weight
}

// takeChanged returns the report of each source that has had an event since the last call.
func (t *tally) takeChanged() (drafts []draft) {
	changed := map[source]queue.Origin{}
	bySource := map[source][]*Counts{}
	for key, r := range t.rows {
		bySource[key.source] = append(bySource[key.source], r.Counts)
		if r.unreported {
			changed[key.source] = r.origin
			r.unreported = false
		}
	}

	for src, origin := range changed {
		rows := bySource[src]
		slices.SortFunc(rows, hottestFirst)
		d := draft{kind: ofConflicts, origin: origin, period: t.began}
		for _, counts := range rows[:min(len(rows), maxReported)] {
			copied := newCounts(rowName{counts.Owner, counts.Table, counts.Key}, counts.Since)
			copied.add(counts)
			d.Rows = append(d.Rows, *copied)
		}
		drafts = append(drafts, d)
	}
	return drafts
}

// markUnreported has a source's report stored again.
func (t *tally) markUnreported(src source) {
	for key, r := range t.rows {
		if key.source == src {
			r.unreported = true
		}
	}
}

// forget drops the rows of a scope.
func (t *tally) forget(owner tenancy.Scope) {
	for key := range t.rows {
		if key.owner == owner {
			delete(t.rows, key)
		}
	}
}
