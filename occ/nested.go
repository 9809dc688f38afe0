package occ

import (
	"context"
	"sync/atomic"

	"github.com/occkit/occkit/occ/internal/failure"
)

// The user's code that runs inside a commit cannot write through occ: an effect, a guarded rule, or the
// function of an Insert or an Exec. On the pool, such a write would commit by itself, whatever became
// of the commit around it, or would wait for that commit's own locks. Nor can it join that commit, whose
// rows have been locked in order, and which a preview shows, a gate holds and a revert undoes as a whole.

const writeBothInAWork = "write both rows in one DB.Work or action, which gives each its rules and its audit entry, " +
	"or run your own query on tx, which gives it neither"

var (
	errWriteInCommit = failure.Invalid("an effect, or other code that runs inside a commit, has made a write of its own, " +
		"which would not be part of that commit: " + writeBothInAWork)
	errLentTx = failure.Invalid("WithTx has been given the tx of an effect, or of other code that occ runs, " +
		"which is only for your own queries: to write another table, " + writeBothInAWork)
)

// A commitContext is the context of the user's code inside a commit.
type commitContext struct {
	context.Context
	over atomic.Bool
}

type commitKey struct{}

func (c *commitContext) Value(key any) any {
	if key == (commitKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// end lets a goroutine that has kept the context write again.
func (c *commitContext) end() { c.over.Store(true) }

// admitNested refuses a call that the user's code makes from where it must not write.
func (c *call) admitNested(ctx context.Context) error {
	outerCommit, _ := ctx.Value(commitKey{}).(*commitContext)
	insideCommit := outerCommit != nil && !outerCommit.over.Load()
	if insideCommit && !c.db.joined {
		return errWriteInCommit
	}
	outer := decisionFrom(ctx)
	insideDecision := outer != nil && !outer.over.Load()
	if insideDecision && !c.action.isPreview() {
		return outer.action.admitNestedWrite()
	}
	return nil
}
