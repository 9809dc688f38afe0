package occ

import (
	"context"
	"encoding/hex"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"time"

	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// A Review is a write that waits for a person: it was held for one, or has used up its
// attempts. [DB.Approve] applies it, and [DB.Reject] drops it.
type Review struct {
	// ID is empty if [Config.OnReview] is being told of a conflict with nothing to approve:
	// that of a work with an insert or an [Exec], or one whose proposal could not be stored.
	ID     string
	State  ReviewState
	Tenant string

	// Held reports that a rule or the decision asked for a person. Otherwise the attempts ran out.
	Held bool
	// Rules names the rules that asked. For an open review, [DB.Review] adds any other
	// [RequireApproval] that approval would pass, as the rows are now.
	Rules []string

	// Obstacle, unless it is empty, says why an open review can no longer be approved.
	// [DB.Reviews] does not set it.
	Obstacle ReviewObstacle

	// Table and Key are as in [Entry]. For a work they are those of the first row that it writes.
	Table, Key string
	Op         Op
	Actor      Actor
	Attempts   int
	Reason     string // from [Explain]; erased when the review closes
	Override   bool   // the call used [Override], and so will its approval

	// Closed is zero while the review is open, and where the time is not known.
	Created, Expires, Closed time.Time
	// Reviewer and Note say who closed the review, and why.
	Reviewer, Note string

	// Rows has one row for an update or a delete, and for a work all that it read or wrote.
	// From [DB.Reviews] it has only the one that Table and Key name.
	Rows []ReviewRow

	// The rest is as in [ReviewRow], for the row that Table and Key name.
	SeenVersion, Version int64
	Columns              []ReviewColumn
	Since                []Entry
}

// A ReviewRow is one row of a [Review].
type ReviewRow struct {
	Table, Key string // as in [Entry]
	Op         Op     // OpUpdate, OpDelete, OpTouch or OpRead
	// SeenVersion is the version that the agent decided on, or 0 if there was no row.
	SeenVersion int64
	// Proposed names the columns that the write would change.
	Proposed []string

	// The rest is set only for an open review, and not by [DB.Reviews].

	// Version is the row's version now, or 0 if it is gone. Pass it to Approve.
	Version int64
	// Columns has all but the version.
	Columns []ReviewColumn
	// Since holds the writes after SeenVersion, newest first, up to 100 of them.
	Since []Entry
}

// LogValue keeps the row's key and values out of logs.
func (r Review) LogValue() slog.Value {
	return slog.GroupValue(slog.String("id", r.ID), slog.String("state", string(r.State)),
		slog.String("table", r.Table), slog.String("op", string(r.Op)), slog.String("actor", r.Actor.ID))
}

// A ReviewColumn is one column of a [ReviewRow]. Its values have the Go type of the
// row's field. They are nil where there is none: Proposed for a delete, Current if the
// row is gone, and Seen for a column that is newer than the review.
type ReviewColumn struct {
	Column
	Seen, Proposed, Current any
	// Writes reports whether approval would write the column. A delete writes every one.
	Writes bool
	// Moved reports whether Current differs from Seen.
	Moved bool
	// Conflict reports whether that change bears on the proposal. Either Confirm is set, or the
	// change is part of the reason for [Review.Obstacle].
	Conflict bool
	// Confirm is not empty if approval would overwrite or delete another writer's change or, in a
	// work, disregard it. [Approval.Overwrite] must then hold it. Outside a work it is the
	// column's name. It is empty in a review that has an obstacle.
	Confirm string
}

// A ReviewObstacle is a reason why a review can only be rejected. Its proposal holds values that the
// agent worked out from rows which have moved on, and no confirmation would make them right.
type ReviewObstacle string

// The obstacles to an approval.
const (
	// ObstacleRowReplaced means that a row has been deleted or created, or that another may have
	// taken its key.
	ObstacleRowReplaced ReviewObstacle = "row_replaced"
	// ObstacleRowsChanged means that the review is of several rows, and something that it depends
	// on has changed.
	ObstacleRowsChanged ReviewObstacle = "rows_changed"
	// ObstacleNumberChanged means that the proposal writes a number or deletes its row, and a
	// number that it depends on has changed.
	ObstacleNumberChanged ReviewObstacle = "number_changed"
	// ObstacleGuardTouched means that the proposal writes a number or deletes its row, and the row
	// has been touched as a guard, or the audit trail cannot rule that out.
	ObstacleGuardTouched ReviewObstacle = "guard_touched"
)

// A ReviewState says whether a review is open, or how it ended. Closing a review
// erases its values.
type ReviewState string

// The states of a review.
const (
	ReviewOpen     ReviewState = "open"
	ReviewApproved ReviewState = "approved"
	ReviewRejected ReviewState = "rejected"
	ReviewExpired  ReviewState = "expired"
	// ReviewSentBack means that a person has asked for the request to be decided again.
	ReviewSentBack ReviewState = "sent_back"
	// ReviewSuperseded means that the request was sent again with its key, and committed.
	ReviewSuperseded ReviewState = "superseded"
)

// Review returns one review. The values of an open one need its tables to be defined
// on this DB, with columns that still fit. If they do not, the error comes with the
// rest of the review, which can still be rejected.
func (db *DB) Review(ctx context.Context, id string) (Review, error) {
	ctx, s, stored, err := db.findReview(ctx, id)
	if err != nil {
		return Review{}, err
	}
	r, first := reviewOf(stored)
	if r.State != ReviewOpen {
		return r, nil
	}
	p, err := stored.Load(ctx, s, db.definitions())
	if errors.Is(err, ErrReviewClosed) { // just now
		if _, _, closed, _ := db.findReview(ctx, id); closed != nil && closed.State != review.Open {
			r, _ = reviewOf(closed)
			return r, nil
		}
	}
	if err != nil {
		return r, err
	}

	r.Obstacle, r.Rules = ReviewObstacle(p.Obstacle), p.Gates()
	for n := 0; n < len(p.Items) && err == nil; n++ {
		it, shown := &p.Items[n], &r.Rows[n]
		shown.Version, shown.Columns = it.Table.Version(it.Current), columnsOf(it)
		if shown.Version != shown.SeenVersion {
			shown.Since, err = db.since(ctx, s, it.Ref, shown)
		}
	}
	r.Version, r.Columns, r.Since = r.Rows[first].Version, r.Rows[first].Columns, r.Rows[first].Since
	return r, err
}

// definitions returns the DB's tables.
func (db *DB) definitions() review.Tables {
	db.mu.Lock()
	defer db.mu.Unlock()
	return maps.Clone(db.tables)
}

func columnsOf(it *review.Item) []ReviewColumn {
	side := func(v reflect.Value) any {
		if !v.IsValid() {
			return nil
		}
		return v.Interface()
	}
	columns := make([]ReviewColumn, len(it.Columns))
	for n, c := range it.Columns {
		columns[n] = ReviewColumn{
			Column: Column(it.Table.Columns[c.Index]),
			Seen:   side(c.Seen), Proposed: side(c.Proposed), Current: side(c.Current),
			Writes: c.Writes, Moved: c.Moved, Conflict: c.Conflict, Confirm: c.Confirm,
		}
	}
	return columns
}

// since returns the writes to a row after the version that was seen.
func (db *DB) since(ctx context.Context, s session.Session, ref row.Ref, r *ReviewRow) (since []Entry, _ error) {
	h, err := db.historyOf(ctx, s, ref, Page{Limit: int(min(max(r.Version-r.SeenVersion+1, 0), maxPage))})
	for _, entry := range h.Entries {
		if entry.VersionAfter == r.SeenVersion {
			break
		}
		since = append(since, entry)
		if entry.VersionBefore != 0 && entry.VersionBefore <= r.SeenVersion {
			return since, err
		}
	}
	// The history does not reach back to what the agent saw.
	to := r.Version
	if n := len(since); n > 0 {
		to = since[n-1].VersionBefore
	}
	if to != r.SeenVersion && h.Next == "" && ref.Table.Audit {
		since = append(since, gap(Entry{Tenant: s.Scope.Tenant(), Table: r.Table, Key: r.Key, VersionAfter: r.SeenVersion}, to))
	}
	return since, err
}

// reviewOf returns a review without its values, and the index of the row that names it.
func reviewOf(stored *review.Review) (r Review, first int) {
	r = Review{
		ID: hex.EncodeToString(stored.ID), State: ReviewState(stored.State), Tenant: stored.Owner().Tenant(),
		Held: stored.Held, Rules: stored.Rules, Table: stored.TableName, Key: stored.RowKey, Op: Op(stored.Operation),
		Actor: Actor{stored.Actor, stored.Model}, Attempts: int(stored.Attempts), Reason: stored.Reason, Override: stored.Override,
		SeenVersion: stored.SeenVersion, Reviewer: stored.Reviewer, Note: stored.Note,
		Created: time.UnixMicro(stored.CreatedAt).UTC(), Expires: time.UnixMicro(stored.ExpiresAt).UTC(),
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
