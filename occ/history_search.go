package occ

import (
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/paging"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// isOfOneRow reports whether the query asks for all of a row's history.
func (q HistoryQuery) isOfOneRow() bool {
	return q.Key != "" && q == HistoryQuery{Table: q.Table, Key: q.Key, Review: q.Review, Page: q.Page}
}

// isOfOneActor reports whether the query asks for all of an actor's writes.
func (q HistoryQuery) isOfOneActor() bool { return q == HistoryQuery{Actor: q.Actor, Page: q.Page} }

// matchesNothing reports whether one of the query's names cannot be stored. One that is spelled like a
// scoped name would find another tenant's entries.
func (q HistoryQuery) matchesNothing() bool {
	looksScoped := tenancy.Unscoped(q.Table) != q.Table || tenancy.Unscoped(q.Actor) != q.Actor
	return looksScoped || !isName(q.Actor) || !isName(q.Table)
}

// parse checks the query, and returns its conditions.
func (q HistoryQuery) parse() (auditlog.Query, error) {
	commit, notHex := hex.DecodeString(q.Commit)
	isCommit := notHex == nil && dbformat.IsOpID(commit)
	var problem string
	switch {
	case q == HistoryQuery{Page: q.Page}:
		problem = "needs at least one condition, such as an Actor, a Table or Since"
	case q.Key != "" && q.Table == "":
		problem = "needs the Table of its Key"
	case q.Review != "" && !q.isOfOneRow():
		problem = "with a Review needs a Table and a Key, and no other condition"
	case !slices.Contains([]Op{"", OpInsert, OpUpdate, OpDelete, OpTouch}, q.Op):
		problem = "takes only OpInsert, OpUpdate, OpDelete or OpTouch as its Op"
	case q.Commit != "" && !isCommit:
		problem = "takes the Commit of an Entry as its Commit"
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		problem = "has an Until that is before its Since"
	}
	if problem != "" {
		return auditlog.Query{}, failure.Invalid("a HistoryQuery %s", problem)
	}
	query := auditlog.Query{
		Table:  q.Table,
		RowKey: dbformat.Shorten(q.Key),
		Actor:  q.Actor,
		Op:     row.Op(q.Op),
		Since:  microsOf(q.Since),
		Until:  microsOf(q.Until),
	}
	if q.Commit != "" {
		query.Commit = commit
	}
	return query, nil
}

// microsOf returns a time as the audit log has it. Only the zero time is 0.
func microsOf(t time.Time) int64 {
	const lastYear = 9999
	switch {
	case t.IsZero():
		return 0
	case t.Year() > lastYear:
		return math.MaxInt64 / 2
	case t.Unix() < 1:
		return 1
	}
	return t.UnixMicro()
}

// searchHistory returns a page of the entries that a query selects, and that the caller may see.
func (db *DB) searchHistory(ctx context.Context, s session.Session, q auditlog.Query, page Page) (History, error) {
	const cursorFormat = "%d-%d"
	limit, err := page.limit()
	if err != nil {
		return History{}, err
	}
	search := auditlog.NewSearch(s, q)
	if page.Cursor != "" {
		var at auditlog.Position
		if _, err := fmt.Sscanf(page.Cursor, cursorFormat, &at.Time, &at.ID); err != nil {
			return History{}, errCursor
		}
		if err := search.StartAt(ctx, at); err != nil {
			return History{}, err
		}
	}

	filter := db.visibility(s)
	var oldestRead int64
	read := func(size int) ([]auditlog.Entry, bool, error) {
		entries, err := search.Next(ctx, size)
		oldestRead = auditlog.LowestID(entries)
		return entries, !search.Done(), err
	}
	keep := func(e *auditlog.Entry) (bool, error) { return filter.ShowsEntry(ctx, e.ForFilter(), oldestRead) }
	entries, next, err := paging.Fill(limit, read, keep)
	if err != nil {
		return History{}, err
	}
	h := historyPage(s, entries, nil, false)
	if next != nil {
		h.Next = fmt.Sprintf(cursorFormat, next.CreatedAt, next.ID)
	}
	return h, nil
}
