package review

import (
	"bytes"
	"context"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Writer stores the review of one call, or finds the one that an earlier send of its request has stored.
type Writer struct {
	Session session.Session
	// TTL is how long a new review stays open.
	TTL time.Duration
	// Ties returns the statements that tie the call's leases to a review.
	Ties func(id []byte, ttl time.Duration) []commit.Fence
	// CloseDue stores a review that has expired or been superseded as closed.
	CloseDue func(context.Context, *Review) error
	// SettingsToKeep returns the Settings for a heading that has an effect.
	SettingsToKeep func(context.Context) map[string]string
}

// A draft is all that is inserted for a new review.
type draft struct {
	Review
	proposal []byte
	// reservations keep the idempotency key of a held request, for reservationTTL microseconds.
	reservations   []driver.Key
	reservationTTL int64
}

// Store stores a unit for a person, and returns the id of its review.
//
// A unit that was held reserves its idempotency key, so that its request finds the review when it is
// sent again. Store fails with failure.ErrDuplicate if that key is taken.
//
// A unit whose attempts ran out leaves its key free, so that its request can try again. Such a
// request has one open review at a time, and Store reports whether that is new.
func (w Writer) Store(ctx context.Context, u *commit.Unit, h Heading) (id []byte, isNew bool, _ error) {
	if h.HasEffect {
		h.Settings = w.SettingsToKeep(ctx)
	}
	d, err := w.draft(u, h)
	if err != nil {
		return nil, false, err
	}
	// The decision has been paid for, so it is stored even if the caller has gone.
	ctx, cancel := session.Detached(ctx, session.RetryFor)
	defer cancel()

	for {
		_, insertErr := session.Resend(ctx, func() error { return w.insert(ctx, d) })
		if failure.FaultOf(insertErr) != driver.Duplicate {
			return d.ID, true, insertErr
		}

		existing, err := w.findByRequest(ctx, d.Request)
		switch {
		case err != nil:
			return nil, false, err
		case existing == nil: // the duplicate was the idempotency key
			return nil, false, insertErr
		case bytes.Equal(existing.ID, d.ID): // from a send whose reply was lost
			return d.ID, true, nil
		case !existing.NeedsClosing:
			return existing.ID, false, w.tie(ctx, existing.ID)
		}
		if err := w.CloseDue(ctx, existing); err != nil {
			return nil, false, err
		}
	}
}

func (w Writer) draft(u *commit.Unit, h Heading) (*draft, error) {
	id := dbformat.NewID()
	owner, marks := w.Session.OwnerOfReview(u.Changes)
	h.Tenants = marks
	stored := driver.Review{
		ID:       id,
		Request:  id,
		Tenant:   []byte(owner),
		Actor:    u.Author.Actor,
		Model:    u.Author.Model,
		Attempts: int64(u.Author.Attempts),
		State:    Open,
		// The review's own expiry is by the database's clock. This one is for its index entries.
		ExpiresAt: time.Now().UnixMicro() + w.TTL.Microseconds(),
	}

	d := new(draft)
	if u.Key != nil {
		stored.IdemKey = u.Key.Stored
		h.RequestFingerprint = u.Key.Fingerprint
		if h.Held {
			reservation := driver.Key{IdemKey: u.Key.Stored, Fingerprint: ReservationFingerprint(u.Key.Fingerprint), OpID: id}
			d.reservations = u.Key.Rows(reservation)
			d.reservationTTL = w.TTL.Microseconds() + u.KeyTTL.Microseconds()
		} else {
			stored.Request = requestName(u.Key.Stored, u.Key.Fingerprint)
		}
	}

	proposal, err := encode(w.Session, u, &h, &stored)
	if err != nil {
		return nil, err
	}
	d.Review = Review{Review: stored, Heading: h}
	d.proposal = proposal
	return d, nil
}

// insert stores a review, reserves its key, indexes it and ties the call's leases to it, all or none.
func (w Writer) insert(ctx context.Context, d *draft) error {
	return w.Session.Do(ctx, driver.Atomic, func(t *session.Txn) error {
		t.Store(func(store driver.Store) error {
			return store.InsertReview(ctx, d.Review.Review, d.proposal, w.TTL.Microseconds())
		}, nil)
		for _, key := range d.reservations {
			t.Store(func(store driver.Store) error { return store.InsertKey(ctx, key, d.reservationTTL) }, nil)
		}
		d.queueTerms(ctx, t)
		return checkFences(ctx, t, w.Ties(d.ID, w.TTL))
	})
}

// findByRequest returns the review that has a value of occ_reviews.request, or nil.
func (w Writer) findByRequest(ctx context.Context, request []byte) (*Review, error) {
	id, err := session.Find(ctx, w.Session, func(store driver.Store) ([]byte, error) { return store.FindReview(ctx, request) })
	if id == nil || err != nil {
		return nil, err
	}
	return w.find(ctx, *id)
}

// find returns a review, or nil.
func (w Writer) find(ctx context.Context, id []byte) (*Review, error) {
	reviews, err := Get(ctx, w.Session, id)
	if len(reviews) == 0 {
		return nil, err
	}
	return &reviews[0], nil
}

// tie ties the call's leases to a review that is already stored.
func (w Writer) tie(ctx context.Context, id []byte) error {
	ties := w.Ties(id, w.TTL)
	if len(ties) == 0 {
		return nil
	}
	_, err := session.Resend(ctx, func() error {
		return w.Session.Do(ctx, driver.Atomic, func(t *session.Txn) error { return checkFences(ctx, t, ties) })
	})
	return err
}

// Replay answers a request that finds its idempotency key reserved. Admit refuses a review that the
// caller may not see.
//
//	The review is     Replay returns   The key is
//	open, rejected    the review       still reserved
//	sent back         the review       freed, so that the request decides again
//	anything else     nil              freed in the same way
func (w Writer) Replay(ctx context.Context, key *driver.Key, admit func(*Review) error) (*Review, error) {
	r, err := w.find(ctx, key.OpID)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return nil, w.free(ctx, key)
	}
	if err := admit(r); err != nil {
		return nil, err
	}

	switch r.State {
	case Rejected:
		return r, nil
	case Open:
		if err := w.tie(ctx, r.ID); err != nil {
			return nil, err
		}
		return r, nil
	case SentBack:
		if err := w.free(ctx, key); err != nil {
			return nil, err
		}
		return r, nil
	}
	if r.NeedsClosing {
		if err := w.CloseDue(ctx, r); err != nil {
			return nil, err
		}
	}
	return nil, w.free(ctx, key)
}

// free deletes a reservation. If an approval has replaced that with the committed key, it does nothing.
func (w Writer) free(ctx context.Context, key *driver.Key) error {
	return w.Session.Exec(ctx, driver.Write, func(store driver.Store) error { return store.DeleteKey(ctx, key.IdemKey, key.Fingerprint) })
}
