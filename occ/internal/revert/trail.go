package revert

import (
	"context"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
)

// firstPage is how many entries of a row are read at first. Most rows have no more since the write to undo.
const firstPage = 8

// A rowState is a row as it is now or, in a plan, as the reverts so far would leave it.
type rowState struct {
	// current is not valid if there is no such row.
	current reflect.Value
	// documents has the text of those of its documents that have been needed, by column.
	documents map[int][]byte
}

// A trail follows one row's entries backwards, from the newest to the oldest that is to be undone.
// Operations are taken newest first, so it never has to turn round.
type trail struct {
	ref    row.Ref
	undone *undoneCommits
	// lowest is the id of that oldest entry, and remaining counts the writes that are still to be assessed.
	lowest    int64
	remaining int

	// All that follows is zero until the trail is loaded.
	rowState
	later *laterWrites
	// highest is the highest version that the key is known to have had.
	highest int64
	// loggedAtLoad is how many of the run's reverts were in the log when the trail was loaded.
	loggedAtLoad int

	search *auditlog.Search
	// newest is the newest entry that has been read, and unread has those that have not been added to later.
	newest *auditlog.Entry
	unread []auditlog.Entry
	// versionAfter is the version that the first of unread should have left, unless it is the newest.
	versionAfter *int64
}

func (tr *trail) isLoaded() bool { return tr.later != nil }

// unload forgets all that has been read.
func (tr *trail) unload() {
	*tr = trail{ref: tr.ref, undone: tr.undone, lowest: tr.lowest, remaining: tr.remaining}
}

// isUndoneSinceLoad reports whether the run has reverted a commit since the trail was loaded. For an earlier revert
// the trail goes by its entries, which also say whether somebody has taken that back.
func (tr *trail) isUndoneSinceLoad(commit string) bool {
	return tr.undone.order[commit] > tr.loggedAtLoad
}

func (tr *trail) version() int64 { return tr.ref.Table.Version(tr.current) }

// setRow takes note of the row's new state.
func (tr *trail) setRow(state rowState) {
	tr.rowState = state
	tr.highest = max(tr.highest, tr.version())
}

// load reads the rows of some trails, and then their newest entries. In that order, every write
// through occ that the row shows is among the entries.
func load(ctx context.Context, s session.Session, trails []*trail) error {
	if len(trails) == 0 {
		return nil
	}
	err := s.Do(ctx, driver.Read, func(t *session.Txn) error {
		for _, tr := range trails {
			t.Read(tr.ref, driver.Statement{}, &tr.current)
		}
		for _, tr := range trails {
			tr.search = auditlog.RowSearch(s, tr.ref, tr.lowest)
			tr.search.Queue(ctx, t, firstPage, &tr.unread)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, tr := range trails {
		tr.later = newLaterWrites(tr.ref.Table)
		tr.highest = tr.version()
		tr.loggedAtLoad = tr.undone.logged
		if err := tr.fill(ctx, s); err != nil {
			return err
		}
		if len(tr.unread) > 0 {
			tr.newest = new(tr.unread[0].WithoutValues())
		}
	}
	return noteLatestGaps(ctx, s, trails)
}

// noteLatestGaps notes the plain SQL that has written rows since their newest entries. A row also differs
// from its newest entry if it was written between the two reads. Then it has moved on by now, and no change
// that rests on the first read can commit.
func noteLatestGaps(ctx context.Context, s session.Session, trails []*trail) error {
	var (
		differing []*trail
		refs      []row.Ref
	)
	for _, tr := range trails {
		if tr.newest != nil && tr.newest.VersionAfter != tr.version() {
			differing = append(differing, tr)
			refs = append(refs, tr.ref)
		}
	}
	if len(refs) == 0 {
		return nil
	}
	again, err := s.GetAll(ctx, refs)
	if err != nil {
		return err
	}
	for i, tr := range differing {
		if tr.ref.Table.SameVersion(tr.current, again[i]) {
			tr.later.addGap(tr.newest, tr.version())
		}
	}
	return nil
}

// fill reads on, if there is no unread entry and the row has more.
func (tr *trail) fill(ctx context.Context, s session.Session) error {
	for len(tr.unread) == 0 && !tr.search.Done() {
		if err := tr.readMore(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (tr *trail) readMore(ctx context.Context, s session.Session) error {
	var page []auditlog.Entry
	err := s.Do(ctx, driver.Read, func(t *session.Txn) error {
		tr.search.Queue(ctx, t, entriesPerQuery, &page)
		return nil
	})
	tr.unread = append(tr.unread, page...)
	return err
}

// seek goes back to one of an operation's writes, and returns its entry, or nil if that has been pruned.
func (tr *trail) seek(ctx context.Context, s session.Session, commit string, id int64) (*auditlog.Entry, error) {
	for {
		if err := tr.fill(ctx, s); err != nil || len(tr.unread) == 0 {
			return nil, err
		}
		e := &tr.unread[0]
		if tr.versionAfter != nil {
			tr.later.addGap(e, *tr.versionAfter)
		}
		tr.highest = max(tr.highest, e.VersionBefore, e.VersionAfter)
		if e.ID <= id || e.CommitID() == commit {
			return tr.find(ctx, s, id)
		}
		tr.later.add(e, tr.isUndoneSinceLoad(e.CommitID()))
		tr.versionAfter = new(e.VersionBefore)
		tr.unread[0] = auditlog.Entry{} // so that its values can be freed
		tr.unread = tr.unread[1:]
	}
}

// find returns the unread entry with an id, or nil. It is the first, unless its commit wrote the key twice.
func (tr *trail) find(ctx context.Context, s session.Session, id int64) (*auditlog.Entry, error) {
	for tr.unread[len(tr.unread)-1].ID > id && !tr.search.Done() {
		if err := tr.readMore(ctx, s); err != nil {
			return nil, err
		}
	}
	at := slices.IndexFunc(tr.unread, func(e auditlog.Entry) bool { return e.ID == id })
	if at < 0 {
		return nil, nil
	}
	return &tr.unread[at], nil
}

// catchUp reads the row again, and the entries that have been added since the trail was loaded. If one of
// those is somebody else's revert, writes that seemed to stand may not, and the trail starts again.
func (tr *trail) catchUp(ctx context.Context, s session.Session) error {
	if !tr.isLoaded() || tr.newest == nil {
		return tr.reload(ctx, s)
	}
	current, err := s.Get(ctx, tr.ref, driver.Statement{})
	if err != nil {
		return err
	}
	tr.setRow(rowState{current: current})

	known := tr.newest
	var newer *auditlog.Entry
	search := auditlog.RowSearch(s, tr.ref, known.ID+1)
	for !search.Done() {
		page, err := search.Next(ctx, entriesPerQuery)
		if err != nil {
			return err
		}
		for i := range page {
			e := &page[i]
			isOwnRevert := tr.isUndoneSinceLoad(e.Reverts)
			if e.Reverts != "" && !isOwnRevert {
				return tr.reload(ctx, s)
			}
			if newer == nil {
				tr.newest = new(e.WithoutValues())
			} else {
				tr.later.addGap(e, newer.VersionBefore)
			}
			tr.later.add(e, isOwnRevert)
			newer = e
		}
	}
	if newer != nil {
		tr.later.addGap(known, newer.VersionBefore)
	}
	return noteLatestGaps(ctx, s, []*trail{tr})
}

func (tr *trail) reload(ctx context.Context, s session.Session) error {
	tr.unload()
	return load(ctx, s, []*trail{tr})
}
