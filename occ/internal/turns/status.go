package turns

import (
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/queue"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// This file is for package contention, which tells an operator who waits.

// heartbeatQueue is the kind of queue in which the writers of ignored columns wait.
const heartbeatQueue = "ignored"

// Lines returns the lines of the process.
func (sv *Service) Lines() *queue.Lines { return sv.lines }

// QueuesOf returns the queues that any row may have. It may also have one for each DependsOn.
func QueuesOf(s session.Session, ref row.Ref) []dbformat.QueueID {
	return []dbformat.QueueID{s.QueueOf(ref, ""), s.QueueOf(ref, heartbeatQueue)}
}

func (c *Call) rowOf(ch *row.Change) queue.Row {
	return queue.Row{ID: ch.ID, Owner: c.session.Caller.Owning(ch.Table, ch.Seen).Scope}
}

// TakeWaits returns the rows for whose turn the call has had to wait, since it last asked.
func (c *Call) TakeWaits() []queue.Row {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holder.TakeWaits()
}

// DecidesQuickly reports whether the call's last decision took so little time that its commit is what
// others wait for.
func (c *Call) DecidesQuickly() bool { return c.decisions > 0 && c.took < slowDecision }
