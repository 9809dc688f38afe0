package lease

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	// ClaimRetention is how long the count of a row's unfinished claims outlives the last.
	ClaimRetention = 30 * 24 * time.Hour
	// maxPreviousHolders limits how many actors of those claims are remembered.
	maxPreviousHolders = 32
)

// ErrLost is the error of a claim that has ended, or has passed to another holder.
var ErrLost = failure.New(failure.ErrLeaseLost, "the lease has ended or passed to another holder: stop, and claim again")

// Claims returns what is stored under each name, or nil, and the database's time.
func Claims(ctx context.Context, s session.Session, names ...[]byte) (stored []*driver.Lease, now int64, err error) {
	if len(names) == 0 {
		return nil, 0, nil
	}
	found := map[string]*driver.Lease{}
	err = s.Do(ctx, driver.Read, func(t *session.Txn) error {
		for chunk := range slices.Chunk(names, driver.MaxList) {
			t.Store(func(store driver.Store) error {
				rows, err := store.GetLeases(ctx, chunk)
				for _, row := range rows {
					found[string(row.Name)] = &row
				}
				return err
			}, nil)
		}
		t.Now(&now)
		return nil
	})
	for _, name := range names {
		stored = append(stored, found[string(name)])
	}
	return stored, now, err
}

// Stored returns the row of a claim, or ErrLost.
func (l Lease) Stored(ctx context.Context, s session.Session) (driver.Lease, error) {
	rows, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.Lease, error) {
		return store.GetLeases(ctx, [][]byte{l.Name})
	})
	if err != nil {
		return driver.Lease{}, err
	}
	if len(rows) == 0 || !bytes.Equal(rows[0].Holder, l.Holder) {
		return driver.Lease{}, ErrLost
	}
	return rows[0], nil
}

// Take tries for a claim that nobody holds. Before is what was stored under its name, or nil. Any
// reviews that it is tied to must have closed.
//
// Take fills in what it has stored, and reports false if another has been quicker. After an
// error the claim may have been stored.
//
// Reads, unless it is nil, queues reads to go in the same round trip, which see all that the last holder
// has committed. They stay unanswered if a reply is lost.
func Take(ctx context.Context, s session.Session, claim, before *driver.Lease, reads func(*session.Txn)) (taken bool, _ error) {
	retention := ClaimRetention.Microseconds()
	claim.Claims = 1
	write := func(store driver.Store) (int64, error) { return store.InsertLease(ctx, *claim, retention) }
	if before != nil {
		busy, err := isCommitting(ctx, s, before)
		if busy || err != nil {
			return false, err
		}
		carryOver(claim, before)
		write = func(store driver.Store) (int64, error) { return store.TakeLease(ctx, *claim, *before, retention) }
	}
	take := taking{claim: claim, mode: driver.Write, write: write, reads: reads}
	if reads != nil {
		take.mode = driver.Isolated
	}
	return take.send(ctx, s)
}

// TakeUnseen is Take for a claim whose name has not been looked up. It reports false if anything is stored
// under that. It also fills in the claim's HeldUntil.
func TakeUnseen(ctx context.Context, s session.Session, claim *driver.Lease, reads func(*session.Txn)) (taken bool, _ error) {
	claim.Claims = 1
	var now int64
	take := taking{claim: claim, mode: driver.Isolated, now: &now, reads: reads}
	take.write = func(store driver.Store) (int64, error) {
		return store.InsertUnseenLease(ctx, *claim, ClaimRetention.Microseconds())
	}
	taken, err := take.send(ctx, s)
	claim.HeldUntil = now + claim.Life
	return taken, err
}

// A taking is the write that takes a claim, with what goes along. Now and reads may be nil.
type taking struct {
	claim *driver.Lease
	mode  driver.Mode
	now   *int64
	write func(driver.Store) (int64, error)
	reads func(*session.Txn)
}

// send sends the write until its outcome is known, and reports whether it has taken the claim.
func (k *taking) send(ctx context.Context, s session.Session) (taken bool, _ error) {
	var rows int64
	resent, err := session.Resend(ctx, func() error {
		err := s.Do(ctx, k.mode, func(t *session.Txn) error {
			k.queue(t, &rows)
			return nil
		})
		k.reads = nil // a row that cannot be scanned would leave every send in doubt
		return err
	})
	if err != nil {
		return false, err
	}
	if rows > 0 || !resent {
		return rows > 0, nil
	}
	// The second send may have failed because the first, whose reply was lost, succeeded.
	_, err = Lease{Name: k.claim.Name, Holder: k.claim.Holder}.Stored(ctx, s)
	if errors.Is(err, ErrLost) {
		return false, nil
	}
	return err == nil, err
}

func (k *taking) queue(t *session.Txn, rows *int64) {
	if k.now != nil {
		t.Now(k.now)
	}
	t.Store(func(store driver.Store) (err error) {
		*rows, err = k.write(store)
		return err
	}, nil)
	if k.reads != nil {
		k.reads(t)
	}
}

// isCommitting reports whether the holder of a lease that has run out may be in the middle of a
// commit. To take the lease would then mean waiting for a process that may have hung.
func isCommitting(ctx context.Context, s session.Session, l *driver.Lease) (bool, error) {
	if len(l.Holder) == 0 {
		return false, nil
	}
	unlocked, err := session.Find(ctx, s, func(store driver.Store) ([]byte, error) {
		return store.UnfencedLease(ctx, l.Name, l.Holder)
	})
	return unlocked == nil, err
}

// carryOver gives a claim what it is to know of the claims before it on the same row.
func carryOver(claim, before *driver.Lease) {
	if len(before.Reviews) > 0 {
		claim.Claims = before.Claims // a claim that ended in a review is not unfinished
		claim.PastReviews = before.Reviews
	} else {
		claim.Claims = before.Claims + 1
		claim.PastReviews = before.PastReviews
	}

	actors := slices.DeleteFunc(PreviousHolders(*before), func(actor string) bool { return actor == before.Actor })
	actors = append(actors, before.Actor)
	latest := actors[max(len(actors)-maxPreviousHolders, 0):]
	text, _ := json.Marshal(latest) // strings always marshal
	claim.Lapsed = string(text)
}

// Tie returns the query that keeps a claim's row from being claimed again until a review has closed.
// It fails with sql.ErrNoRows if the claim has passed on.
func (l Lease) Tie(reviewID []byte, reviewTTL time.Duration) func(context.Context, driver.Store) error {
	return func(ctx context.Context, store driver.Store) error {
		rows, err := store.TieLease(ctx, l.Name, l.Holder, hex.EncodeToString(reviewID), reviewTTL.Microseconds())
		if err == nil && rows == 0 {
			return sql.ErrNoRows
		}
		return err
	}
}

// ReviewIDs decodes the Reviews or the PastReviews of a stored lease. The last to be tied comes last.
func ReviewIDs(stored []byte) [][]byte {
	const idSize = 16
	ids, _ := hex.AppendDecode(nil, stored) // only Tie writes it
	return slices.Collect(slices.Chunk(ids, idSize))
}

// TakenAt returns when a claim was taken, by the database's clock.
func TakenAt(claim driver.Lease) int64 { return claim.ExpiresAt - ClaimRetention.Microseconds() }

// PreviousHolders returns the actors whose claims on a row ended unfinished before this one.
func PreviousHolders(claim driver.Lease) (actors []string) {
	_ = json.Unmarshal([]byte(claim.Lapsed), &actors) // it is empty for a first claim
	return actors
}

// Finish ends a claim whose work is done. It returns ErrLost if the claim had already passed on.
func (l Lease) Finish(ctx context.Context, s session.Session) error {
	return session.Cleanup(ctx, func(ctx context.Context) error {
		deleted, deleteResent, err := sendCounted(ctx, s, func(store driver.Store) (int64, error) {
			return store.DeleteUntiedLease(ctx, l.Name, l.Holder)
		})
		if deleted || err != nil {
			return err
		}
		released, releaseResent, err := sendCounted(ctx, s, func(store driver.Store) (int64, error) {
			return store.FinishTiedLease(ctx, l.Name, l.Holder)
		})
		if released || err != nil {
			return err
		}
		if deleteResent || releaseResent { // a send whose reply was lost is likely to have ended it
			return nil
		}
		return ErrLost
	})
}

// Fail ends a claim, and counts it as unfinished unless it is tied to a review.
func (l Lease) Fail(ctx context.Context, s session.Session) error {
	return sendRelease(ctx, s, func(ctx context.Context, store driver.Store) error {
		const uncounted = 0
		return store.ReleaseLease(ctx, uncounted, l.Name, l.Holder)
	})
}

// Stop ends a claim without counting it. Its actor is remembered all the same, so that the next
// holder can take over a row that it had made its own.
func (l Lease) Stop(ctx context.Context, s session.Session) error {
	return sendRelease(ctx, s, func(ctx context.Context, store driver.Store) error {
		const uncounted = 1 // Take has counted this claim
		return store.ReleaseLease(ctx, uncounted, l.Name, l.Holder)
	})
}

// Withdraw ends a claim whose work has not begun, as if it had never been made. First says that
// nothing was stored of its row before.
func (l Lease) Withdraw(ctx context.Context, s session.Session, first bool) error {
	if first {
		return sendRelease(ctx, s, l.Drop)
	}
	return l.Stop(ctx, s)
}

type ownReadsKey struct{}

// WithOwnReads returns a context for a claim whose function for candidates takes its own
// connections, and needs no DBTX. That function can then call code which may use the pool.
func WithOwnReads(ctx context.Context, own bool) context.Context {
	return context.WithValue(ctx, ownReadsKey{}, own)
}

// OwnReads reports what WithOwnReads has said.
func OwnReads(ctx context.Context) bool {
	own, _ := ctx.Value(ownReadsKey{}).(bool)
	return own
}
