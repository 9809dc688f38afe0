// Package auditlog writes and reads the entries of the audit trail.
package auditlog

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"iter"
	"math"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// An Entry is a row of occ_audit, with its table and actor as they were given.
type Entry struct {
	driver.Entry
	Details
	Columns []string
	// Inherited marks one that was written before its reader had a scope.
	Inherited bool
	// storedTable is its table with its scope, as occ_audit has it.
	storedTable string
}

// Details is the stored format of occ_audit.changed_values.
type Details struct {
	Old map[string]json.RawMessage `json:"old,omitempty"`
	New map[string]json.RawMessage `json:"new,omitempty"`
	// Touch marks an update that was a touch of the row as a guard too.
	Touch bool `json:"touch,omitempty"`
	// Author is the actor's ID, where a scope has left no room for it in its column.
	Author string `json:"actor,omitempty"`
	// Action names the action that made the write, and Edits lists what its reviewer changed.
	Action string     `json:"action,omitempty"`
	Edits  []row.Edit `json:"edits,omitempty"`
	// Key finds the row again, under row security and for a revert. Under row security, SettingsHash says who has written it.
	Key          json.RawMessage `json:"key,omitempty"`
	SettingsHash []byte          `json:"audience,omitempty"`
	// Erased marks an entry whose values and reason have been erased.
	Erased bool `json:"erased,omitempty"`
	Undo
	row.Links
}

// CommitID returns the id of the entry's commit, in hex.
func (e *Entry) CommitID() string { return hex.EncodeToString(e.OpID) }

// WithoutValues returns a copy of the entry that lacks what can be large.
func (e *Entry) WithoutValues() Entry {
	light := *e
	light.ChangedValues = ""
	light.Old, light.New, light.Edits, light.Kept = nil, nil, nil, nil
	return light
}

// Latest is the From of a query for the newest entries.
const Latest = math.MaxInt64

// Entries returns a row's entries or, if the query has no table, an actor's, newest first.
// Fewer than the limit are all that there are.
func Entries(ctx context.Context, s session.Session, q driver.EntryQuery) ([]Entry, error) {
	list := driver.Store.RowEntries
	if q.Table == "" {
		list = driver.Store.ActorEntries
	}
	read := func(q driver.EntryQuery, inherited bool) ([]Entry, error) {
		rows, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.Entry, error) { return list(store, ctx, q) })
		entries := make([]Entry, len(rows))
		for i, stored := range rows {
			entries[i] = parse(stored, inherited)
		}
		return entries, err
	}
	ids := func(e Entry) (int64, []byte) { return e.ID, e.OpID }
	return tenancy.EntryList[Entry]{Read: read, IDs: ids}.Merged(s.Caller, q)
}

func parse(stored driver.Entry, inherited bool) Entry {
	e := Entry{Entry: stored, Inherited: inherited, storedTable: stored.TableName}
	// Both are empty text where there is nothing to say.
	_ = json.Unmarshal([]byte(e.Changed), &e.Columns)
	_ = json.Unmarshal([]byte(e.ChangedValues), &e.Details)
	e.TableName = tenancy.Unscoped(e.TableName)
	e.Actor = cmp.Or(e.Author, tenancy.Unscoped(e.Actor))
	return e
}

// Summaries is Entries of a row, without what can be large.
func Summaries(ctx context.Context, s session.Session, ref row.Ref, from int64, limit int) ([]driver.EntrySummary, error) {
	q := driver.EntryQuery{Table: ref.Table.Name, RowKey: ref.Text, From: from, Limit: limit}
	read := func(q driver.EntryQuery, _ bool) ([]driver.EntrySummary, error) {
		return session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.EntrySummary, error) { return store.RowEntrySummaries(ctx, q) })
	}
	ids := func(e driver.EntrySummary) (int64, []byte) { return e.ID, e.OpID }
	return tenancy.EntryList[driver.EntrySummary]{Read: read, IDs: ids, WithNotices: true}.Merged(s.Caller, q)
}

// Backward yields the summaries of all of a row's entries, newest first, up to the first error.
func Backward(ctx context.Context, s session.Session, ref row.Ref) iter.Seq2[driver.EntrySummary, error] {
	const pageSize = 100
	return func(yield func(driver.EntrySummary, error) bool) {
		from := int64(Latest)
		for {
			page, err := Summaries(ctx, s, ref, from, pageSize)
			if err != nil {
				yield(driver.EntrySummary{}, err)
				return
			}
			for _, e := range page {
				if !yield(e, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
			from = page[pageSize-1].ID - 1
		}
	}
}

// Winner returns the entry of the write that made a version of a row, or nil if that is not among the
// row's latest entries. Version 0 is the delete.
func Winner(ctx context.Context, s session.Session, ref row.Ref, version int64) (*Entry, error) {
	id, found, err := findWinner(ctx, s, ref, version)
	if !found {
		return nil, err
	}
	entries, err := Entries(ctx, s, driver.EntryQuery{Table: ref.Table.Name, RowKey: ref.Text, From: id, Limit: 1})
	if len(entries) == 0 || entries[0].ID != id { // it has just been pruned
		return nil, err
	}
	return &entries[0], nil
}

// findWinner returns the id of Winner's entry. That is usually the newest, so it looks there first.
func findWinner(ctx context.Context, s session.Session, ref row.Ref, version int64) (id int64, found bool, _ error) {
	for _, limit := range []int{1, 100} {
		latest, err := Summaries(ctx, s, ref, Latest, limit)
		if len(latest) == 0 {
			return 0, false, err
		}
		at := slices.IndexFunc(latest, func(e driver.EntrySummary) bool { return e.VersionAfter == version })
		if at >= 0 {
			// If the key has been used again since, the entry may be of an earlier row, and another tenant's.
			return latest[at].ID, !slices.ContainsFunc(latest[:at], beginsOrEnds), nil
		}
		newest := latest[0].VersionAfter
		madeByPlainSQL := newest != 0 && newest < version
		if madeByPlainSQL {
			break
		}
	}
	return 0, false, nil
}
