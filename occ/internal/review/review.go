// Package review keeps the writes that wait for a person: those that a rule has held, and those
// that have used up their attempts.
//
// A review is a row of occ_reviews. Its heading says who wants to write which rows, and stays. Its
// proposal has the values, and is erased when the review closes. [Writer.Store] stores one, a [Lister]
// finds it, and [Review.Close] or an approval closes it, once:
//
//	open → approved, rejected or sent_back    by a person
//	open → expired                            when its time is up
//	open → superseded                         when its request is sent again, and commits
//
// Nothing runs at the moment of the last two. Each read works them out, and the review is stored as
// closed by the first call that comes across it, or by a [Sweep]: see [Review.NeedsClosing].
package review

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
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

// ErrDamaged is matched by the error of a review whose proposal cannot be decoded.
var ErrDamaged = errors.New("occ: the proposal of a review is damaged")

// A Review is a row of occ_reviews without its values.
type Review struct {
	driver.Review
	Heading
	// NeedsClosing reports that it is stored as open, though its State is no longer that.
	NeedsClosing bool

	// operatorReason is as in row.Author. It is known once the proposal has been read.
	operatorReason string
	// onlyReviewerIsOperator reports that Operator is set for the approval's sake, and not the agent's.
	onlyReviewerIsOperator bool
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
	// HasEffect reports that the service which stored the review runs code of its own when one closes.
	HasEffect bool `json:"has_effect,omitempty"`
	// Settings are the author's, for that code to run under in a sweep. They are stored only if they
	// do not follow from the tenant, and are erased when the review closes.
	Settings map[string]string `json:"settings,omitempty"`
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
	err := json.Unmarshal(stored.Heading, &r.Heading)
	if err != nil || len(r.Rows) == 0 {
		r.Rows = []Row{{Table: r.TableName, Text: r.RowKey, Op: row.Op(r.Operation), Version: r.SeenVersion}}
	}

	storedAsOpen := r.State == Open
	switch {
	case storedAsOpen && r.requestHasCommitted():
		r.State = Superseded
		r.NeedsClosing = true
	case storedAsOpen && r.ExpiresAt < now:
		r.State = Expired
		r.NeedsClosing = true
		r.ClosedAt = r.ExpiresAt
	}
	if r.State != Open {
		r.Reason = ""
	}
	return r
}

// requestHasCommitted reports whether the review's request has been sent again, and has committed.
// Its idempotency key may also have been committed for another request, which does not count.
func (r *Review) requestHasCommitted() bool {
	if r.Fingerprint == nil {
		return false
	}
	if bytes.Equal(r.Fingerprint, r.RequestFingerprint) {
		return true
	}
	// Format 1 has the request's fingerprint only as a part of this name.
	return bytes.Equal(r.Request, requestName(r.IdemKey, r.Fingerprint))
}

// Author returns who proposed the write.
func (r *Review) Author() row.Author {
	return row.Author{
		Actor: r.Actor, Model: r.Model, Roles: r.Roles, Override: r.Override, Attempts: int(r.Attempts),
		Reason: r.Reason, OperatorReason: r.operatorReason, IsOperator: r.Operator && !r.onlyReviewerIsOperator,
	}
}

// ApproveAcrossTenants notes that an operator approves the review, for a reason. The write then
// counts as an operator's, if it was not one already.
func (r *Review) ApproveAcrossTenants(reason string) {
	r.operatorReason = cmp.Or(r.operatorReason, reason)
	if !r.Operator {
		r.Operator = true
		r.onlyReviewerIsOperator = true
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

// Get returns those of some reviews that exist, whoever's they are, in no particular order.
func Get(ctx context.Context, s session.Session, ids ...[]byte) ([]Review, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var now int64
	found := map[string]driver.Review{}
	err := s.Do(ctx, driver.Read, func(t *session.Txn) error {
		queueGet(ctx, t, ids, found)
		t.Now(&now)
		return nil
	})
	if err != nil {
		return nil, err
	}
	reviews := make([]Review, 0, len(found))
	for _, stored := range found {
		reviews = append(reviews, parse(stored, now))
	}
	return reviews, nil
}

// queueGet queues the queries that add some reviews to a map, by their ids.
func queueGet(ctx context.Context, t *session.Txn, ids [][]byte, found map[string]driver.Review) {
	for chunk := range slices.Chunk(ids, driver.MaxList) {
		t.Store(func(store driver.Store) error {
			rows, err := store.GetReviews(ctx, chunk)
			for _, stored := range rows {
				found[string(stored.ID)] = stored
			}
			return err
		}, nil)
	}
}
