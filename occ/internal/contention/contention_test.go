package contention

import (
	"fmt"
	"testing"

	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
)

func TestATallyIsBoundedAndKeepsAHotRowAmongManyColdOnes(t *testing.T) {
	table := &row.Table{Name: "orders"}
	tally := newTally()
	lose := func(key, actor string) {
		counts := tally.track(queue.Origin{Row: queue.Row{ID: row.ID{Table: table, Text: key}}})
		counts.Conflicts++
		counts.countActor(actor)
	}
	const cold, hotEvery = 20 * maxTracked, 64
	for n := range cold {
		lose(fmt.Sprint("cold ", n), "anyone")
		if n%hotEvery == 0 {
			lose("hot", fmt.Sprint("agent ", n))
		}
	}

	drafts := tally.takeChanged()
	if len(tally.rows) != maxTracked || len(drafts) != 1 || len(drafts[0].Rows) != maxReported {
		t.Fatalf("it tracks %d rows, and has %d reports", len(tally.rows), len(drafts))
	}
	hottest := drafts[0].Rows[0]
	if hottest.Key != "hot" || hottest.Conflicts != cold/hotEvery || len(hottest.Actors) != maxActors {
		t.Errorf("the hottest row is %+v", hottest)
	}
	if again := tally.takeChanged(); len(again) != 0 {
		t.Errorf("with no new event, it has %d reports", len(again))
	}
}

func TestTheRemedyFollowsFromWhoWritesWhat(t *testing.T) {
	type columns = map[string]int
	for name, test := range map[string]struct {
		Counts
		want Remedy
	}{
		"decisions lose to a heartbeat": {
			Counts{Conflicts: 20, Disjoint: 20, Changed: columns{"seen_at": 19, "plan": 1}, Written: columns{"plan": 19, "seen_at": 1}}, Ignore,
		},
		"agents with a column each": {
			Counts{Conflicts: 20, Disjoint: 20, Changed: columns{"plan": 10, "risk": 10}, Written: columns{"plan": 10, "risk": 10}}, DependsOn,
		},
		"agents with a member each": {
			Counts{Conflicts: 20, Disjoint: 18, Overlapping: 2, Changed: columns{"doc": 20}, Written: columns{"doc": 20}}, DependsOn,
		},
		"a counter":                    {Counts{Conflicts: 5, Waits: 95, Overlapping: 5, Shareable: 100}, ShareCommits},
		"a queue that nobody loses in": {Counts{Waits: 100, Shareable: 90}, ShareCommits},
		"slow agents on one column":    {Counts{Conflicts: 5, Waits: 95, Overlapping: 5}, NoRemedy},
		"stale versions":               {Counts{Conflicts: 5}, NoRemedy},
	} {
		if got := test.Remedy(); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
