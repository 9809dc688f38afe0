package lease

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/session"
)

// maxMargin bounds the margin of a service whose MaxHold stands for "no limit".
const maxMargin = 24 * time.Hour

// A Retention keeps the keys of a request's writes for as long as the request may be sent again.
// If one of them expired sooner, a repeat would make that write a second time.
//
// A request may be sent again for its TTL after a run has ended. A write's key is stored earlier
// than that, so it is given a margin, which is as long as a run can hold on. That is all that
// the usual request needs. The keys are extended only if an earlier run has stored them, if the
// run outlasts the margin, or if the request has to wait for a review.
type Retention struct {
	began  time.Time
	margin time.Duration

	mu       sync.Mutex
	ttl      time.Duration
	outdated bool                // some key may expire too soon
	stored   map[string]*records // by Session.BatchKey
}

// records are the names of what a run has stored, or may have, in the occ_ tables of one session.
type records struct {
	session        session.Session
	keys, requests map[string]struct{}
}

// NewRetention returns the Retention of a run that begins now.
func NewRetention(ttl, maxHold time.Duration) *Retention {
	return &Retention{
		began:  time.Now(),
		margin: min(maxHold, maxMargin),
		ttl:    ttl,
		stored: map[string]*records{},
	}
}

// Sum adds two lifetimes. It stops at the longest Duration, which a service may give for "for ever".
func Sum(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

// TTL returns for how long after its run the request may be sent again.
func (r *Retention) TTL() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ttl
}

// KeyTTL returns the lifetime for a key that is stored now.
func (r *Retention) KeyTTL() time.Duration { return Sum(r.TTL(), r.margin) }

// AddKey notes a key that the run is about to store or to find.
func (r *Retention) AddKey(s session.Session, key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recordsOf(s).keys[string(key)] = struct{}{}
}

// AddRequest notes a request whose run has ended: the Retention's own, or one inside that.
func (r *Retention) AddRequest(s session.Session, name []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recordsOf(s).requests[string(name)] = struct{}{}
}

func (r *Retention) recordsOf(s session.Session) *records {
	if r.stored[s.BatchKey] == nil {
		r.stored[s.BatchKey] = &records{session: s.Pooled(), keys: map[string]struct{}{}, requests: map[string]struct{}{}}
	}
	return r.stored[s.BatchKey]
}

// Prolong notes that the keys need extending, and raises the TTL to at least the given one.
func (r *Retention) Prolong(ttl time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ttl = max(r.ttl, ttl)
	r.outdated = true
}

// Outdated reports whether a key may expire before the TTL has passed, unless Extend is called.
func (r *Retention) Outdated() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outdated || time.Since(r.began) > r.margin
}

// Extend has all that has been noted last for the TTL from now.
func (r *Retention) Extend(ctx context.Context) error {
	for _, stored := range r.snapshot() {
		if err := stored.extendKeys(ctx, r.KeyTTL()); err != nil {
			return err
		}
		if err := stored.extendRequests(ctx, r.TTL()); err != nil {
			return err
		}
	}
	return nil
}

func (r *Retention) snapshot() (all []records) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stored := range r.stored {
		all = append(all, records{stored.session, maps.Clone(stored.keys), maps.Clone(stored.requests)})
	}
	return all
}

func (r records) extendKeys(ctx context.Context, ttl time.Duration) error {
	for names := range slices.Chunk(sorted(r.keys), driver.MaxList) {
		// On InnoDB, an update would wait for a key in a transaction that the run itself has open.
		committed, err := session.Query(ctx, r.session, driver.Read, func(store driver.Store) ([]driver.Key, error) {
			return store.GetKeys(ctx, names)
		})
		if err != nil {
			return err
		}
		if len(committed) == 0 {
			continue
		}
		keys := make([][]byte, len(committed))
		for i, key := range committed {
			keys[i] = key.IdemKey
		}
		err = r.write(ctx, func(store driver.Store) error { return store.ExtendKeys(ctx, ttl.Microseconds(), keys) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r records) extendRequests(ctx context.Context, ttl time.Duration) error {
	for _, name := range sorted(r.requests) {
		err := r.write(ctx, func(store driver.Store) error { return store.ExtendRequest(ctx, ttl.Microseconds(), name) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r records) write(ctx context.Context, query func(driver.Store) error) error {
	_, err := session.Resend(ctx, func() error { return r.session.Exec(ctx, driver.Write, query) })
	return err
}

func sorted(set map[string]struct{}) (names [][]byte) {
	for _, name := range slices.Sorted(maps.Keys(set)) {
		names = append(names, []byte(name))
	}
	return names
}
