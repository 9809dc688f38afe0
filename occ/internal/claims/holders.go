package claims

import (
	"context"
	"errors"

	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/lease"
	"github.com/occkit/occkit/occ/internal/session"
)

// PreviousHolders returns the actors whose claims on the same rows have ended unfinished.
func (h Held) PreviousHolders(ctx context.Context, s session.Session) (actors []string, _ error) {
	for _, c := range h {
		stored, err := c.stored(ctx, s)
		if errors.Is(err, failure.ErrLeaseLost) {
			return nil, lostError{c}
		}
		if err != nil {
			return nil, err
		}
		actors = append(actors, lease.PreviousHolders(stored)...)
	}
	return actors, nil
}
