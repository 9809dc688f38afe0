package review

import (
	"context"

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
	callers := map[string]tenancy.Caller{}
	idsByCaller := map[string][][]byte{}
	for _, w := range watched {
		callers[w.BatchKey] = w.Caller
		idsByCaller[w.BatchKey] = append(idsByCaller[w.BatchKey], w.ID)
	}

	var now int64
	found := map[string]driver.Review{}
	err := s.Do(ctx, driver.Read, func(t *session.Txn) error {
		for key, caller := range callers {
			t.SwitchTo(caller)
			queueGet(ctx, t, idsByCaller[key], found)
		}
		t.Now(&now)
		return nil
	})

	closed := make([]bool, len(watched))
	for i, w := range watched {
		stored, exists := found[string(w.ID)]
		closed[i] = !exists || parse(stored, now).State != Open
	}
	return closed, err
}
