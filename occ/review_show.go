package occ

import (
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"time"

	"github.com/occkit/occkit/occ/internal/action"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// Review returns one review. For an open one it reads the rows as they are now and, for an action, makes
// a preview on them. That needs its tables to be defined on this DB, with columns that still fit. If
// they do not, the error comes with the rest of the review, which can still be sent back or rejected.
func (db *DB) Review(ctx context.Context, id string) (Review, error) {
	return db.review(ctx, id, reviewOptions{})
}

// ReviewWith is [DB.Review] for an action whose input a reviewer has edited. It stores nothing: the
// edit goes with [Review.Approval]. Input is a value of the action's input type, or a [json.RawMessage]
// with an object of the fields to change. To change a field that is not editable is [ErrInvalid].
func (db *DB) ReviewWith(ctx context.Context, id string, input any) (Review, error) {
	if input == nil {
		return Review{}, failure.Invalid("ReviewWith needs an input: to see the agent's own, use Review")
	}
	r, err := db.review(ctx, id, reviewOptions{edited: input})
	if err == nil && r.Action == "" {
		return r, errNotEditable(r.ID)
	}
	return r, err
}

// reviewOptions say how to show the review of an action.
type reviewOptions struct {
	// edited is a reviewer's input, or nil.
	edited any
	// storedBy is the call that has just stored the review, or nil. That may still have its rows'
	// turns, so the action does not run again: the review shows what the call has found.
	storedBy *actionCall
}

func (db *DB) review(ctx context.Context, id string, options reviewOptions) (Review, error) {
	asOwner, s, stored, err := db.findReview(ctx, id)
	if err != nil {
		return Review{}, err
	}
	r, _ := reviewOf(stored)
	switch {
	case r.State != ReviewOpen, !action.WantsPreview(ctx):
		return r, nil
	case r.Action != "":
		err = db.showAction(asOwner, s, stored, &r, options)
	default:
		err = db.showValues(asOwner, s, stored, &r)
	}
	// It may have been closed just now, and an action may then refuse to do again what its approval has done.
	if errors.Is(err, ErrReviewClosed) || r.Obstacle == ObstacleRefused {
		_, _, closed, _ := db.findReview(ctx, id)
		if closed != nil && closed.State != review.Open {
			r, _ = reviewOf(closed)
			return r, nil
		}
	}
	r.repeatNamedRow()
	return r, err
}

// showValues adds to an open review of values how they compare with its rows.
func (db *DB) showValues(ctx context.Context, s session.Session, stored *review.Review, r *Review) error {
	p, err := stored.Load(ctx, s, db.definitions())
	if err != nil {
		return err
	}
	r.Obstacle, r.Rules, r.Stale = ReviewObstacle(p.Obstacle), p.Gates(), p.IsStale()
	for n := range p.Items {
		it, shown := &p.Items[n], &r.Rows[n]
		shown.Version = it.Table.Version(it.Current)
		shown.Columns = columnsOf(it.Table, it.Columns)
		if shown.Since, err = db.since(ctx, s, it.Ref, shown); err != nil {
			return err
		}
	}
	return nil
}

// repeatNamedRow fills in the fields that repeat the row which Table and Key name.
func (r *Review) repeatNamedRow() {
	for _, of := range r.Rows {
		if of.Table == r.Table && of.Key == r.Key {
			r.Version, r.Columns, r.Since = of.Version, of.Columns, of.Since
			return
		}
	}
}

// definitions returns the DB's tables.
func (db *DB) definitions() review.Tables {
	db.mu.Lock()
	defer db.mu.Unlock()
	return maps.Clone(db.tables)
}

func columnsOf(t *row.Table, compared []review.Column) []ReviewColumn {
	columns := make([]ReviewColumn, len(compared))
	for n, c := range compared {
		columns[n] = ReviewColumn{
			Column:   Column(t.Columns[c.Index]),
			Seen:     valueOrNil(c.Seen),
			Proposed: valueOrNil(c.Proposed),
			Current:  valueOrNil(c.Current),
			Writes:   c.Writes,
			Moved:    c.Moved,
			Conflict: c.Conflict,
			Confirm:  c.Confirm,
		}
	}
	return columns
}

// since returns the writes that took a row from the version that its agent saw to the present one,
// newest first.
func (db *DB) since(ctx context.Context, s session.Session, ref row.Ref, r *ReviewRow) (since []Entry, _ error) {
	if r.Version == r.SeenVersion {
		return nil, nil
	}
	// Each write has raised the version, so the difference bounds their number. It is negative if the row is gone.
	limit := min(max(r.Version-r.SeenVersion+1, 0), maxPage)
	h, err := db.historyOf(ctx, s, ref, Page{Limit: int(limit)})
	if err != nil {
		return nil, err
	}
	reached := r.Version
	for _, entry := range h.Entries {
		if entry.VersionAfter == r.SeenVersion { // the agent has seen this write
			break
		}
		since = append(since, entry)
		reached = entry.VersionBefore
		if reached != 0 && reached <= r.SeenVersion {
			return since, nil
		}
	}
	// If the whole history stops short of what the agent saw, writes from outside occ lie between.
	isWholeHistory := h.Next == "" && ref.Table.Audit
	if isWholeHistory && reached != r.SeenVersion {
		seen := Entry{Tenant: s.Scope.Tenant(), Table: r.Table, Key: r.Key, VersionAfter: r.SeenVersion}
		since = append(since, gap(seen, reached))
	}
	return since, nil
}

// reviewOf returns a review without its values, and the index of the row that names it.
func reviewOf(stored *review.Review) (r Review, first int) {
	r = Review{
		ID:          hex.EncodeToString(stored.ID),
		State:       ReviewState(stored.State),
		Tenant:      stored.Owner().Tenant(),
		Held:        stored.Held,
		Rules:       stored.Rules,
		Action:      stored.Action,
		Edits:       editsOf(stored.Edits),
		Table:       stored.TableName,
		Key:         stored.RowKey,
		Op:          Op(stored.Operation),
		SeenVersion: stored.SeenVersion,
		Actor:       Actor{stored.Actor, stored.Model},
		Attempts:    int(stored.Attempts),
		Reason:      stored.Reason,
		Override:    stored.Override,
		Created:     time.UnixMicro(stored.CreatedAt).UTC(),
		Expires:     time.UnixMicro(stored.ExpiresAt).UTC(),
		Reviewer:    stored.Reviewer,
		Note:        stored.Note,
	}
	if stored.ClosedAt != 0 {
		r.Closed = time.UnixMicro(stored.ClosedAt).UTC()
	}
	for n, of := range stored.Rows {
		r.Rows = append(r.Rows, ReviewRow{Table: of.Table, Key: of.Text, Op: Op(of.Op), SeenVersion: of.Version, Proposed: of.Proposed})
		if of.Table == r.Table && of.Text == r.Key {
			first = n
		}
	}
	return r, first
}
