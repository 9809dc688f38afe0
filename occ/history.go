package occ

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/paging"
	"github.com/occkit/occkit/occ/internal/review"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// maxPage is the most items on a page.
const maxPage = 100

// A Page asks for part of a list. Its zero value is the first 100 items.
type Page struct {
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is at most 100.
	Limit int
}

func (p Page) limit() (int, error) {
	if p.Limit < 0 || p.Limit > maxPage {
		return 0, failure.Invalid("a page holds 1 to %d items: follow Next for more", maxPage)
	}
	return cmp.Or(p.Limit, maxPage), nil
}

var errCursor = failure.Invalid("a page's Cursor must be the Next of the page before")

// A HistoryQuery selects the writes that meet all of its conditions. It needs at least one.
type HistoryQuery struct {
	Table, Key string // as in [Entry]; a Key needs its Table
	Actor      string // an [Actor.ID]
	Op         Op     // [OpInsert], [OpUpdate], [OpDelete] or [OpTouch]
	Commit     string // as in [Entry]
	// Since and Until bound the time, by the database's clock. Until itself is left out.
	Since, Until time.Time
	// Review, if it is set, is the ID of a review that has the row, open or closed. The history
	// is then its tenant's, and has the outside writes since its agent saw the row too.
	Review string
	Page
}

// A History is one page of the audit trail, newest first. In the whole history of a row,
// each gap in the versions is an entry of [OpOutside], which does not count towards the limit.
type History struct {
	Entries []Entry `json:"entries"`
	// Next is the cursor of the next page. It is empty on the last.
	Next string `json:"next,omitempty"`
}

// History returns the writes to a row, which may have been deleted. Unlike
// [DB.History] it reads the row too, and so shows outside writes since the last entry.
func (t *Table[Row, Key, DBTX]) History(ctx context.Context, key Key, page Page) (History, error) {
	s, err := t.db.querySession(ctx)
	if err != nil {
		return History{}, err
	}
	defer s.CloseSavepoint(ctx)
	return t.db.historyOf(ctx, s, t.def.Ref(key), page)
}

// historyOf returns a page of a row's history. The first page begins with any outside writes since the
// newest entry.
func (db *DB) historyOf(ctx context.Context, s session.Session, ref row.Ref, page Page) (History, error) {
	t := ref.Table
	if err := s.RequireTenant(t); err != nil {
		return History{}, err
	}
	current, err := s.Get(ctx, ref, driver.Statement{})
	if err != nil {
		return History{}, err
	}
	ref = ref.WithStoredKey(current)
	owner := s.Owning(t, current)
	filter := db.visibility(owner)
	filter.Remember(ref, current)
	h, err := listEntries(ctx, owner, filter, driver.EntryQuery{Table: t.Name, RowKey: ref.Text}, page)
	if err != nil {
		return h, err
	}
	hasNewest := page.Cursor == "" && len(h.Entries) > 0
	if !hasNewest || h.Entries[0].VersionAfter == t.Version(current) {
		return h, nil
	}
	// If the row has stood still around the read of its history, the gap is real.
	again, err := s.Get(ctx, ref, driver.Statement{})
	if err == nil && t.SameVersion(current, again) {
		h.Entries = slices.Insert(h.Entries, 0, gap(h.Entries[0], t.Version(current)))
	}
	return h, err
}

// History returns a page of the audit trail, of the tenant on ctx. It needs no definition
// of the table, unless row security applies to that. A table that does not exist, and has left
// no entry that matches, is [ErrInvalid].
func (db *DB) History(ctx context.Context, q HistoryQuery) (History, error) {
	search, err := q.parse()
	if err != nil {
		return History{}, err
	}
	if q.Review != "" {
		return db.reviewHistory(ctx, q, search)
	}
	return db.recordedHistory(ctx, q, search)
}

// recordedHistory is History from the audit trail alone, with no look at a row.
func (db *DB) recordedHistory(ctx context.Context, q HistoryQuery, search auditlog.Query) (History, error) {
	empty := History{Entries: []Entry{}}
	s, err := db.querySession(ctx)
	if err != nil {
		return empty, err
	}
	defer s.CloseSavepoint(ctx)
	if err := db.requireTenantFor(s, q); err != nil || q.matchesNothing() {
		return empty, err
	}

	var h History
	if q.isOfOneRow() || q.isOfOneActor() {
		query := driver.EntryQuery{Table: q.Table, RowKey: search.RowKey, Actor: q.Actor}
		h, err = listEntries(ctx, s, db.visibility(s), query, q.Page)
	} else {
		h, err = db.searchHistory(ctx, s, search, q.Page)
	}
	if err == nil && len(h.Entries) == 0 && q.Review == "" { // a review may be of a table that has been dropped
		err = db.checkTableName(ctx, s, q.Table)
	}
	return h, err
}

// reviewHistory is History for a row of a review, which knows the row's key as more than text.
func (db *DB) reviewHistory(ctx context.Context, q HistoryQuery, search auditlog.Query) (History, error) {
	ctx, s, r, err := db.findReview(ctx, q.Review)
	if err != nil {
		return History{}, err
	}
	n := slices.IndexFunc(r.Rows, func(of review.Row) bool { return of.Table == q.Table && of.Text == q.Key })
	if n < 0 && r.Action != "" { // whose preview may have come to other rows than its first run
		return db.recordedHistory(ctx, q, search)
	}
	if n < 0 {
		return History{}, failure.Invalid("review %s has no such row of %s", q.Review, q.Table)
	}
	var (
		ref   row.Ref
		known bool
	)
	t := db.table(q.Table)
	if t != nil {
		ref, known = t.RefOfRecord(r.Rows[n].Key, q.Key)
	}
	if !known { // so the row cannot be read, and only its entries can be listed
		return db.recordedHistory(ctx, q, search)
	}
	// The row is read first, so that a write through occ meanwhile is in the history.
	current, err := s.Get(ctx, ref, driver.Statement{})
	if err != nil {
		return History{}, err
	}
	h, err := db.historyOf(ctx, s, ref, q.Page)
	isLastPage := h.Next == ""
	if err != nil || !isLastPage || !t.Audit {
		return h, err
	}

	// If the entries do not reach back to the version that the agent saw, outside writes lie between.
	seen := r.Rows[n].Version
	oldest := t.Version(current)
	stopsShort := oldest != seen
	if len(h.Entries) > 0 {
		oldest = h.Entries[len(h.Entries)-1].VersionBefore
		stopsShort = oldest > seen
	}
	if stopsShort {
		asSeen := Entry{Tenant: s.Scope.Tenant(), Table: q.Table, Key: q.Key, VersionAfter: seen}
		h.Entries = append(h.Entries, gap(asSeen, oldest))
	}
	return h, nil
}

// listEntries returns a page of the entries that a filter lets through.
func listEntries(ctx context.Context, s session.Session, filter *tenancy.Filter, q driver.EntryQuery, page Page) (History, error) {
	limit, err := page.limit()
	if err != nil {
		return History{}, err
	}
	q.From = auditlog.Latest
	if page.Cursor != "" {
		q.From, err = strconv.ParseInt(page.Cursor, 10, 64)
		if err != nil {
			return History{}, errCursor
		}
	}
	ofOneRow := q.Table != ""
	read := func(size int) ([]auditlog.Entry, bool, error) {
		q.Limit = size
		entries, err := auditlog.Entries(ctx, s, q)
		if len(entries) > 0 {
			q.From = entries[len(entries)-1].ID - 1
		}
		return entries, len(entries) == size, err
	}
	var newer *auditlog.Entry
	keep := func(e *auditlog.Entry) (bool, error) {
		oldestRead := q.From + 1
		shown, err := filter.ShowsEntry(ctx, e.ForFilter(), oldestRead)
		if err != nil {
			return false, err
		}
		// A hidden entry within the row's own life leaves a gap. Any other is of a row that was not
		// the caller's, like all that lies before it.
		if ofOneRow && !shown && !leadsTo(e, newer) {
			return false, paging.ErrEnd
		}
		newer = e
		return shown, nil
	}
	entries, next, err := paging.Fill(limit, read, keep)
	if err != nil {
		return History{}, err
	}
	return historyPage(s, entries, next, ofOneRow), nil
}

// historyPage returns some entries as a page. Next is the first entry of the next page, or nil.
func historyPage(s session.Session, entries []auditlog.Entry, next *auditlog.Entry, ofOneRow bool) History {
	h := History{Entries: []Entry{}}
	for _, e := range entries {
		entry := entryOf(s, e)
		if ofOneRow {
			h.addGapTo(entry)
		}
		h.Entries = append(h.Entries, entry)
	}
	if next != nil {
		h.Next = strconv.FormatInt(next.ID, 10)
		if ofOneRow {
			h.addGapTo(entryOf(s, *next))
		}
	}
	return h
}

// leadsTo reports whether an entry left the very row that a newer one, which may be nil, has written.
func leadsTo(e, newer *auditlog.Entry) bool {
	return newer != nil && newer.VersionBefore != 0 && e.VersionAfter == newer.VersionBefore
}

// addGapTo adds the outside writes, if there are any, between a row's history and an older entry.
func (h *History) addGapTo(older Entry) {
	if len(h.Entries) == 0 {
		return
	}
	if version := h.Entries[len(h.Entries)-1].VersionBefore; version != older.VersionAfter {
		h.Entries = append(h.Entries, gap(older, version))
	}
}

// PruneHistory deletes the audit entries that are older than age, in small batches,
// and counts them. It is for the whole DB, so it refuses a tenant. The age must be at least
// a minute, since a call whose reply was lost looks for its entry.
func (db *DB) PruneHistory(ctx context.Context, age time.Duration) (int64, error) {
	switch {
	case age < time.Minute:
		return 0, failure.Invalid("PruneHistory keeps at least the last minute, which calls in flight rely on")
	case TenantFrom(ctx) != "":
		return 0, failure.Invalid("PruneHistory deletes the entries of every tenant: call it with none, or use EraseTenant")
	}
	s, err := db.writer(ctx)
	if err != nil {
		return 0, err
	}
	if err := auditlog.MarkPruned(ctx, s, age); err != nil {
		return 0, err
	}
	return deleteAll(ctx, s, func(store driver.Store) (int64, error) { return store.DeleteOldEntries(ctx, age.Microseconds()) })
}
