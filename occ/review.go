package occ

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"log/slog"
	"time"

	"github.com/occkit/occkit/occ/driver"
)

// A Review is a write that used up its attempts, and now waits for a person.
// [DB.Approve] applies it, and [DB.Reject] drops it.
type Review struct {
	// ID is empty if [Config.OnReview] is being told of a conflict with nothing to
	// approve: that of a [DB.Work], or one whose proposal could not be stored.
	ID    string
	State ReviewState

	Table, Key string // as in [Entry]
	Op         Op
	Actor      Actor
	Attempts   int
	Reason     string // from [Explain]; erased when the review closes
	Override   bool   // the call used [Override], and so will its approval

	// SeenVersion is the version that the agent decided on.
	SeenVersion      int64
	Created, Expires time.Time

	// Reviewer and Note say who closed the review, and why.
	Reviewer, Note string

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

// A ReviewColumn is one column of a [Review]. Its values have the Go type of the
// row's field. They are nil where there is none: Proposed for a delete, Current if the
// row is gone, and Seen for a column that is newer than the review.
type ReviewColumn struct {
	Column
	Seen, Proposed, Current any
	// Writes reports whether approval would write the column. For a delete, that is all.
	Writes bool
	// Moved reports whether Current differs from Seen. If the column Writes too, the
	// proposal rests on a stale value, and [Approval.Overwrite] must name it.
	Moved bool
}

// A ReviewState says whether a review is open, or how it ended. Closing a review
// erases its values.
type ReviewState string

// The states of a review.
const (
	ReviewOpen     ReviewState = "open"
	ReviewApproved ReviewState = "approved"
	ReviewRejected ReviewState = "rejected"
	ReviewExpired  ReviewState = "expired"
	// ReviewSuperseded means that the request was sent again with its key, and committed.
	ReviewSuperseded ReviewState = "superseded"
)

// A ReviewQuery selects reviews. An empty Table or Actor matches all.
type ReviewQuery struct {
	State ReviewState // the default is ReviewOpen
	Table string
	Actor string // an [Actor.ID]
	Page
}

// A ReviewList is one page of reviews, newest first.
type ReviewList struct {
	Reviews []Review
	// Next is the cursor of the next page. It is empty on the last.
	Next string
}

// Reviews lists reviews, without their values.
func (db *DB) Reviews(ctx context.Context, q ReviewQuery) (list ReviewList, err error) {
	limit, err := q.limit()
	if err != nil {
		return list, err
	}
	before := bytes.Repeat([]byte{0xff}, 16)
	if q.Cursor != "" {
		if before, err = hex.DecodeString(q.Cursor); err != nil {
			return list, errCursor
		}
	}
	if err := db.closeStaleReviews(ctx); err != nil {
		return list, err
	}
	for {
		rows, err := query(ctx, db, driver.Read, func(s driver.Store) ([]driver.Review, error) {
			return s.ListReviews(ctx, string(cmp.Or(q.State, ReviewOpen)), before)
		})
		for _, row := range rows {
			if before = row.ID; cmp.Or(q.Table, row.TableName) != row.TableName || cmp.Or(q.Actor, row.Actor) != row.Actor {
				continue
			}
			if len(list.Reviews) == limit {
				list.Next = list.Reviews[limit-1].ID
				return list, nil
			}
			list.Reviews = append(list.Reviews, reviewOf(row))
		}
		if len(rows) < maxPage {
			return list, err
		}
	}
}

// Review returns one review. The values of an open one need its table to be defined
// on this DB, with columns that still fit. If they do not, the error comes with the
// rest of the review, which can still be rejected.
func (db *DB) Review(ctx context.Context, id string) (Review, error) {
	row, err := db.findReview(ctx, id)
	if err != nil {
		return Review{}, err
	}
	r := reviewOf(row)
	if r.State != ReviewOpen {
		return r, nil
	}
	p, err := db.loadProposal(ctx, row)
	if err != nil {
		return r, err
	}
	r.Version, r.Columns = p.table.versionOf(p.current), p.compare()
	h, err := db.historyOf(ctx, p.Ref, Page{})
	for _, entry := range h.Entries {
		if entry.VersionAfter == r.SeenVersion {
			break
		}
		r.Since = append(r.Since, entry)
		if entry.VersionBefore != 0 && entry.VersionBefore <= r.SeenVersion {
			return r, err
		}
	}
	// The history does not reach back to what the agent saw.
	to := r.Version
	if n := len(r.Since); n > 0 {
		to = r.Since[n-1].VersionBefore
	}
	if to != r.SeenVersion && h.Next == "" && p.table.audit {
		r.Since = append(r.Since, gap(Entry{Table: r.Table, Key: r.Key, VersionAfter: r.SeenVersion}, to))
	}
	return r, err
}

func reviewOf(row driver.Review) Review {
	stored, _ := parseProposal(row.Proposal) // a closed review has none
	return Review{
		ID: hex.EncodeToString(row.ID), State: ReviewState(row.State),
		Table: row.TableName, Key: row.RowKey, Op: Op(row.Operation),
		Actor: Actor{row.Actor, row.Model}, Attempts: int(row.Attempts), Reason: stored.Reason, Override: stored.Override,
		SeenVersion: row.SeenVersion, Reviewer: row.Reviewer, Note: row.Note,
		Created: time.UnixMicro(row.CreatedAt).UTC(), Expires: time.UnixMicro(row.ExpiresAt).UTC(),
	}
}

func (db *DB) findReview(ctx context.Context, id string) (driver.Review, error) {
	missing := failure(ErrNotFound, "there is no review with this id")
	raw, err := hex.DecodeString(id)
	if err != nil || len(raw) != 16 {
		return driver.Review{}, missing
	}
	if err := db.closeStaleReviews(ctx); err != nil {
		return driver.Review{}, err
	}
	row, err := query(ctx, db, driver.Read, func(s driver.Store) (driver.Review, error) { return s.GetReview(ctx, raw) })
	if errors.Is(err, sql.ErrNoRows) {
		err = missing
	}
	return row, err
}

// closeStaleReviews closes the reviews that have expired, or whose key has committed.
func (db *DB) closeStaleReviews(ctx context.Context) error {
	if err := db.checkSchema(ctx); err != nil {
		return err
	}
	for state, find := range map[ReviewState]func(driver.Store, context.Context) ([][]byte, error){
		ReviewSuperseded: driver.Store.SupersededReviews,
		ReviewExpired:    driver.Store.ExpiredReviews,
	} {
		ids, err := query(ctx, db, driver.Read, func(s driver.Store) ([][]byte, error) { return find(s, ctx) })
		for _, id := range ids {
			if err == nil {
				_, err = query(ctx, db, driver.Write, func(s driver.Store) (int64, error) {
					return s.CloseReview(ctx, string(state), "", "", id)
				})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
