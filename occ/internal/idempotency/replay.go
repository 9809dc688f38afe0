package idempotency

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/commit"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Replay is the result of a write that an earlier send has made.
type Replay struct {
	// Version is the version that it committed.
	Version int64
	// Row is its row as that is now. There is none for a work, or if the row is gone or hidden.
	Row reflect.Value
	// Receipt is empty for an insert, and for a key that an earlier release has stored.
	Receipt commit.Receipt
	// Unconfirmed reports that it should have left rows, and that the caller has read none of them.
	Unconfirmed bool
}

// recognize says what a stored key means for the request: it is the request's own, committed or
// reserved, or it is in use for another.
func (r *Request) recognize(ctx context.Context, s session.Session, stored *driver.Key) (_ Finding, err error) {
	if r.isReservedBy(stored) {
		return Finding{Reserved: stored}, nil
	}
	var current reflect.Value
	if r.use.namesRow() {
		if current, err = s.Get(ctx, r.use.Ref, driver.Statement{}); err != nil {
			return Finding{}, err
		}
	}
	if r.isCommittedBy(stored, current) {
		return r.replay(ctx, s, stored, current)
	}

	// A worker that has died leaves its requests to the one that takes over its claim.
	var previousHolders []string
	if r.PreviousHolders != nil {
		if previousHolders, err = r.PreviousHolders(ctx); err != nil {
			return Finding{}, err
		}
	}
	for _, holder := range previousHolders {
		earlier := r.asSentBy(holder)
		if earlier.isReservedBy(stored) {
			return Finding{Reserved: stored}, nil
		}
		if earlier.isCommittedBy(stored, current) {
			return r.replay(ctx, s, stored, current)
		}
	}
	sentBack, err := wasSentBack(ctx, s, stored, append(previousHolders, r.use.Actor))
	if !sentBack {
		return Finding{}, cmp.Or(err, r.ErrReused())
	}
	return Finding{Reserved: stored}, nil
}

// asSentBy returns the request as another actor would have sent it.
func (r *Request) asSentBy(actor string) *Request {
	other := &Request{use: Use{Op: r.use.Op, Ref: r.use.Ref, Actor: actor}, body: r.body}
	other.fingerprint = other.fingerprintFor(r.use.Ref.Text)
	return other
}

// wasSentBack reports whether a key is reserved for a review that has been sent back to one of some
// actors. That asks them for a new decision, so the key is theirs to use for another request.
func wasSentBack(ctx context.Context, s session.Session, stored *driver.Key, actors []string) (bool, error) {
	mayBeReservation := len(stored.OpID) == review.IDSize && stored.Version == 0
	if !mayBeReservation {
		return false, nil
	}
	reviews, err := review.Get(ctx, s, stored.OpID)
	if len(reviews) == 0 {
		return false, err
	}
	return reviews[0].State == review.SentBack && slices.Contains(actors, reviews[0].Actor), nil
}

// isReservedBy reports whether a stored key is the request's reservation for a review.
func (r *Request) isReservedBy(stored *driver.Key) bool {
	isCopy := string(stored.OpID) == dbformat.CopyOpID
	return !isCopy && bytes.Equal(stored.Fingerprint, review.ReservationFingerprint(r.fingerprint))
}

// isCommittedBy reports whether a stored key is that of the request's commit. Current is the row that
// an update or a delete names, if that exists. It is the row that counts, however either call spelled its key.
func (r *Request) isCommittedBy(stored *driver.Key, current reflect.Value) bool {
	sameSpelling := bytes.Equal(stored.Fingerprint, r.fingerprint)
	if !r.use.namesRow() {
		return sameSpelling
	}
	underStoredKey, _ := commit.SplitRowKey(stored.RowKey)
	if len(underStoredKey) == 0 {
		underStoredKey = stored.Fingerprint
	}
	switch {
	case !current.IsValid():
		return sameSpelling || bytes.Equal(underStoredKey, r.fingerprint)
	case sameSpelling && dbformat.IsFormat1(stored.OpID): // which kept only the caller's spelling
		return true
	}
	return bytes.Equal(underStoredKey, r.fingerprintFor(r.use.Ref.WithStoredKey(current).Text))
}

// replay returns the result of the commit that has stored the request's key. Current is as for isCommittedBy.
func (r *Request) replay(ctx context.Context, s session.Session, stored *driver.Key, current reflect.Value) (_ Finding, err error) {
	replay := &Replay{Version: stored.Version, Row: current}
	var receipt []byte
	switch r.use.Op {
	case row.Insert:
		if replay.Row, err = r.readInsertedRow(ctx, s, stored); err != nil {
			return Finding{}, err
		}
	case Work:
		receipt = stored.RowKey
	default:
		_, receipt = commit.SplitRowKey(stored.RowKey)
	}
	if len(receipt) > 0 && json.Unmarshal(receipt, &replay.Receipt) != nil {
		return Finding{}, fmt.Errorf("occ: %s was committed before, but what is stored with its idempotency key is damaged", r.use)
	}

	shouldHaveRow := r.use.Op == row.Insert || r.use.Op == row.Update
	rowIsMissing := shouldHaveRow && !replay.Row.IsValid()
	if rowIsMissing && !s.MayReplayWithoutRow(r.inherited) {
		return Finding{}, r.ErrReused()
	}
	replay.Unconfirmed = rowIsMissing || r.use.Op == Work
	return Finding{Replay: replay}, nil
}

func (r *Request) readInsertedRow(ctx context.Context, s session.Session, stored *driver.Key) (reflect.Value, error) {
	ref, err := r.use.Ref.Table.DecodeKey(stored.RowKey)
	if err != nil {
		return reflect.Value{}, err
	}
	return s.Get(ctx, ref, driver.Statement{})
}
