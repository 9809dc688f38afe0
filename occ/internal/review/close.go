package review

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// An Ending says how a review closes. Reviewer and Note are empty unless a person closes it.
type Ending struct{ State, Reviewer, Note string }

// Closing returns the query that closes an open review and erases its values. It fails with
// sql.ErrNoRows if the review is closed.
func (r *Review) Closing(state, reviewer, note string) func(context.Context, driver.Store) error {
	var heading []byte
	if r.Review.Heading != nil {
		kept := r.Heading
		kept.Reason = ""
		kept.Settings = nil
		heading, _ = json.Marshal(kept) // it has been marshalled before
	}
	return func(ctx context.Context, store driver.Store) error {
		rows, err := store.CloseReview(ctx, state, reviewer, dbformat.CleanText(note), heading, r.ID)
		if err == nil && rows == 0 {
			return sql.ErrNoRows
		}
		return err
	}
}

// Close closes a review without applying it, and reports whether it was still open. The effect,
// which may be nil, runs in the same transaction, and only if it was. So it commits at most once,
// however often the close is sent.
func (r *Review) Close(ctx context.Context, s session.Session, end Ending, effect row.Code, fences ...commit.Fence) (wasOpen bool, _ error) {
	mode := driver.Write
	if effect != nil || len(fences) > 0 {
		mode = driver.Isolated
	}
	closing := r.Closing(end.State, end.Reviewer, end.Note)

	err := s.Do(ctx, mode, func(t *session.Txn) error {
		if err := checkFences(ctx, t, fences); err != nil {
			return err
		}
		t.Store(func(store driver.Store) error { return closing(ctx, store) }, func(found bool) error {
			wasOpen = found
			return nil
		})
		if effect == nil {
			return nil
		}
		if err := t.Flush(); err != nil || !wasOpen {
			return err
		}
		return t.RunUserCode(nil, func(tx any) error {
			_, err := effect(ctx, tx)
			return err
		})
	})
	if err != nil {
		return false, failure.UnwrapUserError(err)
	}
	return wasOpen, nil
}

// checkFences sends what is queued and then some fences, and fails unless all of those hold.
func checkFences(ctx context.Context, t *session.Txn, fences []commit.Fence) error {
	if len(fences) == 0 {
		return nil
	}
	for _, fence := range fences {
		fence.Queue(ctx, t)
	}
	return t.Flush()
}
