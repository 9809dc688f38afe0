package turns

import (
	"sync/atomic"

	"github.com/occkit/occkit/occ/internal/row"
)

// A heartbeat is an update that writes only columns which its table ignores. It costs nobody a
// decision, and must not wait for a slow one. But only its decision shows what an update writes, so
// on such a table an update decides first and queues afterwards. For a slow decision that is a
// waste, so occ remembers which of the user's functions have shown that they are no heartbeats.

func isHeartbeat(ch *row.Change) bool {
	return ch.Op == row.Update && len(ch.Columns) > 0 && ch.Table.Ignores(ch.Columns...)
}

// A habit is what one function has done to one table so far.
type habit struct {
	// beats reports that it has ever been a heartbeat.
	beats atomic.Bool
	// slow reports that its last write took a slow decision.
	slow atomic.Bool
}

type habitKey struct {
	table    *row.Table
	function uintptr
}

func (c *Call) habit(t *row.Table) *habit {
	key := habitKey{t, c.Decision}
	known, ok := c.service.habits.Load(key)
	if !ok {
		known, _ = c.service.habits.LoadOrStore(key, new(habit))
	}
	return known.(*habit)
}

// noteHabit is told of each write that a decision has come to.
func (c *Call) noteHabit(ch *row.Change) {
	if c.Op != row.Update || len(ch.Table.Ignore) == 0 {
		return
	}
	h := c.habit(ch.Table)
	h.slow.Store(c.took >= slowDecision)
	if isHeartbeat(ch) {
		h.beats.Store(true)
	}
}

// mayBeHeartbeat reports whether a call should decide before it queues.
func (c *Call) mayBeHeartbeat(ch *row.Change) bool {
	switch {
	case c.Op != row.Update, len(ch.Table.Ignore) == 0:
		return false
	case c.decisions > 0, c.First, ch.Depends != nil:
		return false
	}
	h := c.habit(ch.Table)
	return h.beats.Load() || !h.slow.Load()
}
