package review

import (
	"context"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A Watched is a review that a caller waits for.
type Watched struct {
	tenancy.Caller
	ID []byte
}

// Closed reports whether each review is closed or gone. It looks for each under its own caller's
// settings, as by [session.Txn.SwitchTo].
func Closed(ctx context.Context, s session.Session, watched []Watched) ([]bool, error) {
	callers, ids := map[string]tenancy.Caller{}, map[string][][]byte{}
	for _, w := range watched {
		callers[w.BatchKey] = w.Caller
		ids[w.BatchKey] = append(ids[w.BatchKey], w.ID)
	}
	var (
		found = map[string]driver.Review{}
		now   int64
	)
	err := s.Do(ctx, driver.Read, func(t *session.Txn) error {
		for key, caller := range callers {
			t.SwitchTo(caller)
			for ids := range slices.Chunk(ids[key], driver.MaxList) {
				t.Store(func(store driver.Store) error {
					rows, err := store.GetReviews(ctx, ids)
					for _, stored := range rows {
						found[string(stored.ID)] = stored
					}
					return err
				}, nil)
			}
		}
		t.Store(func(store driver.Store) (err error) {
			now, err = store.Now(ctx)
			return err
		}, nil)
		return nil
	})
	closed := make([]bool, len(watched))
	for i, w := range watched {
		stored, exists := found[string(w.ID)]
		closed[i] = !exists || parse(stored, now).State != Open
	}
	return closed, err
}
