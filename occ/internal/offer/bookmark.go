package offer

import (
	"sync"

	"github.com/occkit/occkit/occ"
)

// maxBookmarks limits the memory of a table's bookmarks.
const maxBookmarks = 1024

// A bookmark is a place in a row's history that has been reached by reading down from the newest entry,
// without passing the row's insert. Audit entries never change, so the next page can go on from there.
// Without one, the time to page through a history would grow with the square of its length.
type bookmark struct {
	// cursor is the audit log's, and batches counts the reads that have led to it.
	cursor  string
	batches int
	// passed is the oldest version that lies before the place.
	passed int64
}

// after returns the bookmark at the end of a batch that was read from b.
func (b bookmark) after(batch occ.History) bookmark {
	next := bookmark{cursor: batch.Next, batches: b.batches + 1, passed: b.passed}
	if n := len(batch.Entries); n > 0 {
		next.passed = batch.Entries[n-1].VersionAfter
	}
	return next
}

// A historyID identifies the part of a history that follows its first batch. The cursor alone would
// not, where tenants have an audit log each.
type historyID struct {
	cursor string
	// time is that of the batch's oldest write through occ, in microseconds.
	time        int64
	tenant, key string
}

func historyIDOf(firstBatch occ.History) (id historyID) {
	for _, entry := range firstBatch.Entries {
		if entry.Op != occ.OpOutside {
			id = historyID{cursor: firstBatch.Next, time: entry.Time.UnixMicro(), tenant: entry.Tenant, key: entry.Key}
		}
	}
	return id
}

// bookmarks caches the last bookmark of each history. The zero value is ready to use.
type bookmarks struct {
	mu        sync.Mutex
	byHistory map[historyID]bookmark
}

// before returns a history's bookmark, if no entry of a version or an older one lies before it.
func (b *bookmarks) before(id historyID, version int64) (_ bookmark, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	mark, found := b.byHistory[id]
	return mark, found && mark.passed > version
}

func (b *bookmarks) set(id historyID, mark bookmark) {
	if id == (historyID{}) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byHistory == nil || len(b.byHistory) >= maxBookmarks {
		b.byHistory = map[historyID]bookmark{}
	}
	b.byHistory[id] = mark
}
