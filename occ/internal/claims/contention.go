package claims

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

const (
	// maxSpread limits how far down the free candidates a search may go to avoid other searches.
	maxSpread = 48
	// spreadStep is how much further it may go after each candidate that it has lost to one.
	spreadStep = 8
	// takenFor is the longest that a row which was found taken is believed to be so.
	takenFor = time.Second
)

// contention is what a process knows of the other searches on a table. It is only a hint.
type contention struct {
	// held counts the candidates that could not be claimed, the last time that they were listed.
	held atomic.Int64
	// spread is how many of the best free candidates a search may pass over, at random. It rises when
	// searches meet at a row, and sinks to 0 while they do not.
	spread atomic.Int64
	// closeFailedAt is when a search last failed to close a review, in microseconds since 1970.
	closeFailedAt atomic.Int64

	taken takenRows
}

// firstLimit returns how many candidates to ask for, so that some are likely to be free.
func (c *contention) firstLimit() int {
	return min(minCandidates+int(c.held.Load()+c.spread.Load()), maxCandidates)
}

// isQuiet reports whether the best candidate is likely to be free.
func (c *contention) isQuiet() bool { return c.held.Load() == 0 && c.spread.Load() == 0 }

// choose returns the index of the free candidate to try next.
func (c *contention) choose(free int) int { return rand.N(min(free, 1+int(c.spread.Load()))) }

func (c *contention) noteWin()  { c.spread.Store(c.spread.Load() * 15 / 16) }
func (c *contention) noteLoss() { c.spread.Store(min(c.spread.Load()+spreadStep, maxSpread)) }

// takenRows caches which rows were leased or waited for a review a moment ago. Such rows stay at the
// head of the user's list, so without it each claim would read the leases of thousands.
type takenRows struct {
	mu sync.Mutex
	// rows is nil once it has expired. All its entries expire together.
	rows map[scopedRow]struct{}
}

// A scopedRow tells apart the rows that have one key in the schemas of several tenants.
type scopedRow struct {
	scope tenancy.Scope
	id    row.ID
}

// add notes that some rows are taken.
func (t *takenRows) add(scope tenancy.Scope, ids []row.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows = make(map[scopedRow]struct{}, len(ids))
		time.AfterFunc(takenFor, t.expire)
	}
	for _, id := range ids {
		t.rows[scopedRow{scope, id}] = struct{}{}
	}
}

func (t *takenRows) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows = nil
}

// others returns those of some rows that are not known to be taken.
func (t *takenRows) others(scope tenancy.Scope, refs []row.Ref) (others []row.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, ref := range refs {
		if _, taken := t.rows[scopedRow{scope, ref.ID}]; !taken {
			others = append(others, ref)
		}
	}
	return others
}
