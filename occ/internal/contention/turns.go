package contention

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// maxLines is the most lines that a process reports. They are the longest.
const maxLines = 256

// A storedLine is one line of a process, in a report of turns. Its JSON is a stored format.
type storedLine struct {
	Table string `json:"table"`
	Key   string `json:"key"`
	Queue []byte `json:"queue"`
	// Notices is the queue in which an eviction from the row leaves its notice.
	Notices []byte `json:"notices"`
	Members int    `json:"members"`
	// Actor has had the turn since a time, in microseconds by the clock of its process. That is 0 if
	// the line waits for another process.
	Actor string `json:"actor,omitempty"`
	Since int64  `json:"since,omitempty"`
}

// draftTurns returns a report for each source that has lines, and an empty one for each that had some.
func (r *Reporter) draftTurns(leaveOut func(queue.Line) bool) (drafts []draft) {
	lines := slices.DeleteFunc(r.lines.Snapshot(), leaveOut)
	slices.SortFunc(lines, func(a, b queue.Line) int { return cmp.Compare(b.Members, a.Members) })

	origins := map[source]queue.Origin{}
	bySource := map[source][]storedLine{}
	for _, l := range lines[:min(len(lines), maxLines)] {
		src := sourceOf(&l.Origin)
		origins[src] = l.Origin
		bySource[src] = append(bySource[src], storedLineOf(l))
	}
	for src, origin := range r.storedTurns {
		if bySource[src] == nil {
			drafts = append(drafts, draft{kind: ofTurns, origin: origin})
		}
	}
	for src, origin := range origins {
		drafts = append(drafts, draft{kind: ofTurns, origin: origin, report: report{Lines: bySource[src]}})
	}
	r.storedTurns = origins
	r.showsTurns.Store(len(origins) > 0)
	return drafts
}

// holdsUpNobody reports whether a line is a lone call that no other process would wait for.
func holdsUpNobody(l queue.Line) bool { return l.Members == 1 && l.Turn != nil && !l.Turn.HasTicket }

func storedLineOf(l queue.Line) storedLine {
	notices := noticesOf(l.Session, l.ID)
	stored := storedLine{Table: l.Table.Name, Key: l.Text, Queue: l.Queue[:], Notices: notices[:], Members: l.Members}
	if l.Turn != nil {
		stored.Actor = l.Turn.Actor
		stored.Since = l.Turn.Since.UnixMicro()
	}
	return stored
}

// A Turn is the lines of all processes for one row.
type Turn struct {
	Owner      tenancy.Scope
	Table, Key string
	// Actor has had a turn on the row for longest, since a time. That is zero if no report names a holder.
	Actor string
	Since time.Time
	// Waiting counts the calls that have no turn.
	Waiting int
	// Queues are those in which the calls stand.
	Queues []dbformat.QueueID
}

// Turns returns the rows that the processes report lines for, those with the most waiters first. It
// does not check who may see them.
func Turns(ctx context.Context, s session.Session) ([]*Turn, error) {
	type ownedLine struct {
		storedLine
		owner tenancy.Scope
	}
	var (
		lines   []ownedLine
		notices []dbformat.QueueID
	)
	err := readReports(ctx, s, ofTurns, turnsTTL, func(r *report) {
		for _, l := range r.Lines {
			lines = append(lines, ownedLine{l, tenancy.Scope(r.Owner)})
			notices = append(notices, queueID(l.Notices))
		}
	})
	if err != nil || len(lines) == 0 {
		return nil, err
	}
	// A process takes a second or two to learn of an eviction and to report it.
	evictedAt, err := lastEvictions(ctx, s, notices)
	if err != nil {
		return nil, err
	}

	byRow := map[rowName]*Turn{}
	for i, l := range lines {
		name := rowName{l.owner, l.Table, l.Key}
		if byRow[name] == nil {
			byRow[name] = &Turn{Owner: l.owner, Table: l.Table, Key: l.Key}
		}
		byRow[name].add(l.storedLine, evictedAt[i])
	}
	maps.DeleteFunc(byRow, func(_ rowName, t *Turn) bool { return t.Since.IsZero() && t.Waiting == 0 })
	return slices.SortedFunc(maps.Values(byRow), longestFirst), nil
}

// add adds the line of one process. EvictedAt is zero unless the row has just had an eviction.
func (t *Turn) add(l storedLine, evictedAt time.Time) {
	if q := queueID(l.Queue); !slices.Contains(t.Queues, q) {
		t.Queues = append(t.Queues, q)
	}
	if l.Since == 0 {
		t.Waiting += l.Members
		return
	}
	t.Waiting += l.Members - 1
	since := time.UnixMicro(l.Since).UTC()
	isLongest := t.Since.IsZero() || since.Before(t.Since)
	if isLongest && since.After(evictedAt) {
		t.Actor, t.Since = l.Actor, since
	}
}

func longestFirst(a, b *Turn) int {
	return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), a.Since.Compare(b.Since), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Key, b.Key))
}

func queueID(stored []byte) (q dbformat.QueueID) {
	copy(q[:], stored)
	return q
}
