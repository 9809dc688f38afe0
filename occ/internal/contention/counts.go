package contention

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// maxActors limits the actors that one process names for one row in one minute.
const maxActors = 16

// Counts says what has happened on one row. Its JSON is a stored format.
type Counts struct {
	Owner tenancy.Scope `json:"-"`
	Table string        `json:"table"`
	Key   string        `json:"key"`
	// Since is the time of the first event, in microseconds by the clock of its process.
	Since int64 `json:"since"`

	// Conflicts counts the attempts that were lost, and Waits the calls that found others ahead of them.
	Conflicts int `json:"conflicts,omitempty"`
	Waits     int `json:"waits,omitempty"`
	// Actors counts both for each actor.
	Actors map[string]int `json:"actors,omitempty"`
	// Shareable counts both where the call was one that shared commits would speed up.
	Shareable int `json:"shareable,omitempty"`

	// Changed counts, for each column, the conflicts in which another writer had changed it. Written
	// counts those in which the loser wanted to.
	Changed map[string]int `json:"changed,omitempty"`
	Written map[string]int `json:"written,omitempty"`
	// Disjoint counts the conflicts in which the two wrote different columns, or different members of
	// a document, and Overlapping those in which they wrote the same.
	Disjoint    int `json:"disjoint,omitempty"`
	Overlapping int `json:"overlapping,omitempty"`
}

func newCounts(name rowName, since int64) *Counts {
	return &Counts{
		Owner: name.owner, Table: name.table, Key: name.key, Since: since,
		Actors: map[string]int{}, Changed: map[string]int{}, Written: map[string]int{},
	}
}

func (c *Counts) events() int { return c.Conflicts + c.Waits }

func (c *Counts) countActor(actor string) {
	_, known := c.Actors[actor]
	if known || len(c.Actors) < maxActors {
		c.Actors[actor]++
	}
}

// add adds what another process, or another minute, has counted of the same row.
func (c *Counts) add(other *Counts) {
	c.Since = min(c.Since, other.Since)
	c.Conflicts += other.Conflicts
	c.Waits += other.Waits
	c.Shareable += other.Shareable
	c.Disjoint += other.Disjoint
	c.Overlapping += other.Overlapping
	addByName(c.Actors, other.Actors)
	addByName(c.Changed, other.Changed)
	addByName(c.Written, other.Written)
}

func addByName(sums, counts map[string]int) {
	for name, n := range counts {
		sums[name] += n
	}
}

func hottestFirst(a, b *Counts) int {
	return cmp.Or(
		cmp.Compare(b.events(), a.events()),
		cmp.Compare(a.Table, b.Table),
		cmp.Compare(a.Key, b.Key),
		cmp.Compare(a.Owner, b.Owner),
	)
}

// HotRows adds up the reports that have been written within a period, and returns the rows hottest
// first. It does not check who may see them.
func HotRows(ctx context.Context, s session.Session, period time.Duration) ([]*Counts, error) {
	sums := map[rowName]*Counts{}
	err := readReports(ctx, s, ofConflicts, period, func(r *report) {
		for i := range r.Rows {
			counts := &r.Rows[i]
			name := rowName{tenancy.Scope(r.Owner), counts.Table, counts.Key}
			if sums[name] == nil {
				sums[name] = newCounts(name, counts.Since)
			}
			sums[name].add(counts)
		}
	})
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(sums), hottestFirst), nil
}

// MostFrequent returns the names that have been counted, the most frequent first.
func MostFrequent(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}
