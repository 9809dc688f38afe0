// Package review stores the units that wait for a person, finds them, and closes them.
package review

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// The states of a review.
const (
	Open       = "open"
	Approved   = "approved"
	Rejected   = "rejected"
	Expired    = "expired"
	SentBack   = "sent_back"
	Superseded = "superseded"
)

// A Review is a row of occ_reviews without its values.
type Review struct {
	driver.Review
	Heading
	// NeedsClosing reports that it is stored as open, though its State is no longer that.
	NeedsClosing bool

	// operatorReason is as in row.Author. It is known once the proposal has been read.
	operatorReason string
}

// A Heading is the stored format of occ_reviews.heading: all that is known of a review
// without its values. Format 1 has none.
type Heading struct {
	Rows  []Row    `json:"rows"`
	Held  bool     `json:"held,omitempty"`
	Rules []string `json:"rules,omitempty"`
	// Action names the action whose input the review holds, in place of values.
	Action string `json:"action,omitempty"`
	// Edits lists what the reviewer changed in that input. It is set when the review is approved.
	Edits []row.Edit `json:"edits,omitempty"`

	Reason   string   `json:"reason,omitempty"` // erased when the review closes
	Override bool     `json:"override,omitempty"`
	Roles    []string `json:"roles,omitempty"`
	// Operator marks a write that was made across tenants, and Tenants has those whose rows it
	// holds, if the review is no single tenant's.
	Operator bool          `json:"operator,omitempty"`
	Tenants  tenancy.Marks `json:"tenants,omitempty"`
	// SettingsHash is that of its author.
	SettingsHash []byte `json:"audience,omitempty"`
	// RequestFingerprint is the fingerprint of the request, if that had a key.
	RequestFingerprint []byte `json:"fingerprint,omitempty"`
}

// A Row is one row of a review.
type Row struct {
	Table    string          `json:"table"`
	Text     string          `json:"text"`
	Key      json.RawMessage `json:"key,omitempty"`
	Op       row.Op          `json:"op"`
	Version  int64           `json:"version"`
	Proposed []string        `json:"proposed,omitempty"`
	// Age is how long before the review's creation the row was read, in microseconds.
	Age int64 `json:"age,omitempty"`
	// Lapsed is as in row.Change.
	Lapsed []string `json:"lapsed,omitempty"`
}

// parse reads a review's heading, and works out its state at a time.
func parse(stored driver.Review, now int64) Review {
	r := Review{Review: stored}
	if json.Unmarshal(stored.Heading, &r.Heading) != nil || len(r.Rows) == 0 {
		r.Rows = []Row{{Table: r.TableName, Text: r.RowKey, Op: row.Op(r.Operation), Version: r.SeenVersion}}
	}
	// Its key may have been committed for another request, which settles nothing.
	switch taken := r.Fingerprint; {
	case r.State != Open:
	case taken != nil && (bytes.Equal(taken, r.RequestFingerprint) || bytes.Equal(r.Request, requestName(r.IdemKey, taken))):
		r.State, r.NeedsClosing = Superseded, true
	case r.ExpiresAt < now:
		r.State, r.NeedsClosing, r.ClosedAt = Expired, true, r.ExpiresAt
	}
	if r.State != Open {
		r.Reason = ""
	}
	return r
}

// Author returns who proposed the write.
func (r *Review) Author() row.Author {
	return row.Author{
		Actor: r.Actor, Model: r.Model, Roles: r.Roles, Override: r.Override, Attempts: int(r.Attempts),
		Reason: r.Reason, OperatorReason: r.operatorReason,
	}
}

// ApproveAcrossTenants notes that an operator approves the review, for a reason. The write then
// counts as an operator's, if it was not one already.
func (r *Review) ApproveAcrossTenants(reason string) {
	r.operatorReason = cmp.Or(r.operatorReason, reason)
	if !r.Operator {
		r.Operator = true
		r.Reason = strings.TrimPrefix(r.Reason+"; "+reason, "; ")
	}
}

// requestName names the one open review of a request whose attempts ran out.
func requestName(key, fingerprint []byte) []byte {
	return dbformat.Digest(string(key), string(fingerprint))
}

// ReservationFingerprint returns the fingerprint under which a held request keeps its key. The key's
// commit is then the review's id.
func ReservationFingerprint(fingerprint []byte) []byte {
	return dbformat.Digest("held", string(fingerprint))
}

// read runs a query for reviews.
func read(ctx context.Context, s session.Session, query func(driver.Store) ([]driver.Review, error)) (reviews []Review, _ error) {
	var (
		rows []driver.Review
		now  int64
	)
	err := s.Do(ctx, driver.Read, func(t *session.Txn) error {
		t.Store(func(store driver.Store) (err error) {
			rows, err = query(store)
			return err
		}, nil)
		t.Store(func(store driver.Store) (err error) {
			now, err = store.Now(ctx)
			return err
		}, nil)
		return nil
	})
	for _, stored := range rows {
		reviews = append(reviews, parse(stored, now))
	}
	return reviews, err
}

// Get returns those of some reviews that exist, whoever's they are.
func Get(ctx context.Context, s session.Session, ids ...[]byte) (all []Review, _ error) {
	for ids := range slices.Chunk(ids, driver.MaxList) {
		reviews, err := read(ctx, s, func(store driver.Store) ([]driver.Review, error) { return store.GetReviews(ctx, ids) })
		if err != nil {
			return nil, err
		}
		all = append(all, reviews...)
	}
	return all, nil
}

// Closing returns the query that closes an open review and erases its values. It fails with
// sql.ErrNoRows if the review is closed.
func (r *Review) Closing(state, reviewer, note string) func(context.Context, driver.Store) error {
	var heading []byte
	if r.Review.Heading != nil {
		h := r.Heading
		h.Reason = ""
		heading, _ = json.Marshal(h) // it has been marshalled before
	}
	return func(ctx context.Context, store driver.Store) error {
		n, err := store.CloseReview(ctx, state, reviewer, dbformat.CleanText(note), heading, r.ID)
		if err == nil && n == 0 {
			err = sql.ErrNoRows
		}
		return err
	}
}

// Close closes an open review by itself, and reports whether it was still open.
func (r *Review) Close(ctx context.Context, s session.Session, state, reviewer, note string, fences ...commit.Fence) (closed bool, err error) {
	closing, mode := r.Closing(state, reviewer, note), driver.Write
	if fences != nil {
		mode = driver.Isolated
	}
	err = s.Do(ctx, mode, func(t *session.Txn) error {
		for _, f := range fences {
			f.Queue(ctx, t)
		}
		if err := t.Flush(); err != nil {
			return err
		}
		t.Store(func(store driver.Store) error { return closing(ctx, store) }, func(found bool) error {
			closed = found
			return nil
		})
		return nil
	})
	return closed, err
}

// Replay returns the review that answers a request whose key is held: one that is open or rejected.
// Otherwise it frees the key, and returns nil. Admit refuses a review that the caller may not see.
func Replay(ctx context.Context, s session.Session, key *driver.Key, admit func(*Review) error) (*Review, error) {
	reviews, err := Get(ctx, s, key.OpID)
	if err != nil {
		return nil, err
	}
	if len(reviews) > 0 {
		r := &reviews[0]
		if err := admit(r); err != nil {
			return nil, err
		}
		if r.State == Open || r.State == Rejected {
			return r, nil
		}
		if r.NeedsClosing {
			if _, err := r.Close(ctx, s, r.State, "", ""); err != nil {
				return nil, err
			}
		}
	}
	// An approval has replaced the key, and then this finds nothing to delete.
	return nil, s.Exec(ctx, driver.Write, func(store driver.Store) error { return store.DeleteKey(ctx, key.IdemKey, key.Fingerprint) })
}

// Store stores a unit for a person. One that was held takes its key too, so that its request
// finds the review. Of the others, a request with a key has one open review, and Store
// reports whether that is new. It fails with failure.ErrDuplicate if a held unit's key is taken.
func Store(ctx context.Context, s session.Session, u *commit.Unit, h Heading, ttl time.Duration) (id []byte, isNew bool, err error) {
	id = dbformat.NewID()
	owner, marks := s.OwnerOfReview(u.Changes)
	h.Tenants = marks
	stored := driver.Review{ID: id, Request: id, Tenant: []byte(owner), Actor: u.Author.Actor, Model: u.Author.Model, Attempts: int64(u.Author.Attempts)}
	if u.Key != nil {
		stored.IdemKey, h.RequestFingerprint = u.Key.Stored, u.Key.Fingerprint
		if !h.Held {
			stored.Request = requestName(u.Key.Stored, u.Key.Fingerprint)
		}
	}
	proposal, err := encode(s, u, &h, &stored)
	if err != nil {
		return nil, false, err
	}
	ctx, cancel := session.Detached(ctx, session.RetryFor)
	defer cancel()
	insert := func(t *session.Txn) error {
		t.Store(func(store driver.Store) error { return store.InsertReview(ctx, stored, proposal, ttl.Microseconds()) }, nil)
		if h.Held && u.Key != nil {
			keyTTL := ttl.Microseconds() + u.KeyTTL.Microseconds()
			for _, key := range u.Key.Rows(driver.Key{IdemKey: u.Key.Stored, Fingerprint: ReservationFingerprint(h.RequestFingerprint), OpID: id}) {
				t.Store(func(store driver.Store) error { return store.InsertKey(ctx, key, keyTTL) }, nil)
			}
		}
		return nil
	}
	for {
		// After a lost reply, a second insert meets the first.
		_, err = session.Resend(ctx, func() error { return s.Do(ctx, driver.Atomic, insert) })
		if failure.FaultOf(err) != driver.Duplicate {
			return id, true, err
		}
		open, failed := session.Find(ctx, s, func(store driver.Store) ([]byte, error) { return store.FindReview(ctx, stored.Request) })
		if open == nil {
			return nil, false, cmp.Or(failed, err)
		}
		reviews, err := Get(ctx, s, *open)
		if err != nil || len(reviews) == 0 || !reviews[0].NeedsClosing {
			return *open, bytes.Equal(*open, id), err
		}
		if _, err := reviews[0].Close(ctx, s, reviews[0].State, "", ""); err != nil {
			return nil, false, err
		}
	}
}
