package auditlog

import (
	"context"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

const (
	// maxSpanEntries is the most entries that are read to follow a row from one version to another.
	maxSpanEntries = 10_000
	// spareEntries is how many more are read, since the row may have been written again meanwhile.
	spareEntries = 16
)

// A Span is the writes under one key that led from the version From to the version To. It reads
// their entries when it is first asked about them, and keeps those.
type Span struct {
	row.Ref
	From, To int64

	session session.Session
	own     *Window
}

// NewSpan returns a span of the row's versions, whose entries the session has.
func NewSpan(s session.Session, ref row.Ref, from, to int64) *Span {
	return &Span{Ref: ref, From: from, To: to, session: s}
}

// A Window is the latest entries under a span's key, newest first. Some lie outside the span.
type Window struct {
	span    *Span
	entries []driver.EntrySummary
}

// limit returns the number of entries to read.
func (sp *Span) limit() int {
	versions := max(sp.To-sp.From, 0)
	return int(min(versions, maxSpanEntries)) + spareEntries
}

// Entries returns the window of the session's own entries.
func (sp *Span) Entries(ctx context.Context) (Window, error) {
	if sp.own == nil {
		entries, err := Summaries(ctx, sp.session, sp.Ref, Latest, sp.limit())
		if err != nil {
			return Window{}, err
		}
		sp.own = &Window{sp, entries}
	}
	return *sp.own, nil
}

// OthersTouches returns the window in which the touches by other tenants show: see [TouchNotice].
// It is empty if those are among the session's own entries.
func (sp *Span) OthersTouches(ctx context.Context) (Window, error) {
	if !sharedWithOthers(sp.session, sp.Table) {
		return Window{span: sp}, nil
	}
	q := driver.EntryQuery{Table: sp.Table.Name, RowKey: sp.Text, From: Latest, Limit: sp.limit()}
	entries, err := session.Query(ctx, sp.session, driver.Read, func(store driver.Store) ([]driver.EntrySummary, error) {
		return store.RowEntrySummaries(ctx, q)
	})
	return Window{sp, entries}, err
}

// start returns the index of the newest entry from before the span, or -1 if the window has none.
func (w Window) start() int {
	return slices.IndexFunc(w.entries, func(e driver.EntrySummary) bool { return e.VersionAfter <= w.span.From })
}

// ReachesBack reports whether the window has an entry from before its span. Entries are pruned
// oldest first, so none of the span's has been.
func (w Window) ReachesBack() bool { return w.start() >= 0 }

// DeletedAfter reports whether the window has a delete that is later than a time.
func (w Window) DeletedAfter(micros int64) bool {
	return slices.ContainsFunc(w.entries, func(e driver.EntrySummary) bool {
		return e.Operation == string(row.Delete) && e.CreatedAt > micros
	})
}

// Complete reports whether the window reaches back to the start of its span, or of the log.
func (w Window) Complete() bool { return w.ReachesBack() || len(w.entries) < w.span.limit() }

// Within returns the entries of the writes in the span, newest first.
func (w Window) Within() (entries []driver.EntrySummary) {
	for _, e := range w.entries {
		if e.VersionAfter <= w.span.From {
			break
		}
		if e.VersionAfter <= w.span.To {
			entries = append(entries, e)
		}
	}
	return entries
}

// Chain returns the entries that lead through the span, newest first, if they leave no gap.
func (sp *Span) Chain(ctx context.Context) (entries []driver.EntrySummary, unbroken bool, _ error) {
	if sp.To < sp.From || sp.To-sp.From > maxSpanEntries {
		return nil, false, nil
	}
	window, err := sp.Entries(ctx)
	if err != nil {
		return nil, false, err
	}
	entries, unbroken = window.chain()
	return entries, unbroken, nil
}

// chain follows the entries back from the span's last version to its first.
func (w Window) chain() (links []driver.EntrySummary, unbroken bool) {
	version := w.span.To
	for _, e := range w.entries {
		if version == w.span.From || beginsOrEnds(e) {
			break
		}
		writtenSince := links == nil && e.VersionAfter > version
		if writtenSince {
			continue
		}
		if e.VersionAfter != version {
			return nil, false
		}
		links = append(links, e)
		version = e.VersionBefore
	}
	return links, version == w.span.From
}

// widestGap returns the longest run of versions that the span's entries do not account for.
func (w Window) widestGap() (widest int64) {
	version := w.span.To
	for _, e := range w.Within() {
		widest = max(widest, version-e.VersionAfter)
		version = e.VersionBefore
	}
	return max(widest, version-w.span.From)
}

// beginsOrEnds reports whether an entry is that of a row's insert or its delete.
func beginsOrEnds(e driver.EntrySummary) bool {
	return e.Operation == string(row.Insert) || e.Operation == string(row.Delete)
}
