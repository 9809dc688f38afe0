// Package auditlog writes and reads the entries of the audit trail.
package auditlog

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"math"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/dbformat"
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
	// Under row security, Key finds the row again, and SettingsHash says who has written it.
	Key          json.RawMessage `json:"key,omitempty"`
	SettingsHash []byte          `json:"audience,omitempty"`
}

// Record returns the entry of a change that has left its row as stored.
func Record(s session.Session, a *row.Author, ch *row.Change, stored reflect.Value) driver.Entry {
	t, scope := ch.Table, s.Owning(ch.Table, cmp.Or(stored, ch.Seen)).Scope
	e := driver.Entry{
		TableName: scope.Text(t.Name), RowKey: ch.Text, Operation: string(ch.Op),
		VersionBefore: t.Version(ch.Seen), VersionAfter: t.Version(stored),
		Actor: scope.Text(a.Actor), Model: a.Model, Reviewer: a.Reviewer, Overridden: a.Override,
		Attempts: int64(a.Attempts), Reason: dbformat.CleanText(a.Reason),
	}
	// What triggers did is listed where it is audited, or where a version may be passed over.
	columns := ch.Columns
	if len(t.Ignore)+len(t.AuditValues) > 0 {
		columns = slices.DeleteFunc(t.Diff(ch.Seen, stored), func(i int) bool { return len(t.Ignore) == 0 && !slices.Contains(t.AuditValues, i) })
		columns = slices.Compact(slices.Sorted(slices.Values(append(columns, ch.Columns...))))
	}
	if len(columns) > 0 {
		e.Changed = marshal(t.Names(columns))
	}
	if ch.Touches && ch.Op == row.Update && t.Ignores(columns...) { // or it would pass for a heartbeat
		e.Operation = string(row.Touch)
	}
	d := Details{Old: audited(ch, columns, ch.Seen), New: audited(ch, columns, stored), Action: a.Action, Edits: a.Edits}
	if tenancy.Unscoped(e.Actor) != a.Actor {
		d.Author = a.Actor
	}
	if t.Catalog.HasRowSecurity {
		d.Key, _ = ch.EncodeKey() // without it, the entry is only hidden from more callers
		d.SettingsHash = s.SettingsHash()
	}
	d.Touch = ch.GuardsOthers && e.Operation == string(row.Update)
	if !reflect.ValueOf(d).IsZero() {
		e.ChangedValues = marshal(d)
	}
	return e
}

// audited returns the values to record from one side of a change.
func audited(ch *row.Change, columns []int, side reflect.Value) (values map[string]json.RawMessage) {
	if !side.IsValid() {
		return nil
	}
	ofWholeRow := ch.Op == row.Insert || ch.Op == row.Delete
	for _, i := range ch.Table.AuditValues {
		if !ofWholeRow && !slices.Contains(columns, i) {
			continue
		}
		column := ch.Table.Columns[i]
		data, err := apijson.Marshal(side.Field(i).Interface(), column.JSON)
		if err != nil {
			data = []byte(marshal(err.Error()))
		}
		if values == nil {
			values = map[string]json.RawMessage{}
		}
		values[column.Name] = data
	}
	return values
}

// marshal is for values whose types cannot fail to marshal. It leaves <, > and & as they are:
// their escapes would make an entry of HTML up to six times as large.
func marshal(v any) string {
	data, _ := apijson.Encode(v)
	return string(data)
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
	e := Entry{Entry: stored, Inherited: inherited}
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
		return session.Query(ctx, s, driver.Read, func(store driver.Store) ([]driver.EntrySummary, error) { return store.RowStubs(ctx, q) })
	}
	ids := func(e driver.EntrySummary) (int64, []byte) { return e.ID, e.OpID }
	return tenancy.EntryList[driver.EntrySummary]{Read: read, IDs: ids, WithNotices: true}.Merged(s.Caller, q)
}

// Backward yields the stubs of all of a row's entries, newest first, up to the first error.
func Backward(ctx context.Context, s session.Session, ref row.Ref) iter.Seq2[driver.EntrySummary, error] {
	const page = 100
	return func(yield func(driver.EntrySummary, error) bool) {
		for from := int64(Latest); ; {
			stubs, err := Summaries(ctx, s, ref, from, page)
			if err != nil {
				yield(driver.EntrySummary{}, err)
				return
			}
			for _, e := range stubs {
				if !yield(e, nil) {
					return
				}
			}
			if len(stubs) < page {
				return
			}
			from = stubs[page-1].ID - 1
		}
	}
}

// Winner returns the entry that made a version of a row, if that is one of the latest.
func Winner(ctx context.Context, s session.Session, ref row.Ref, version int64) (*Entry, error) {
	for _, limit := range []int{1, 100} {
		stubs, err := Summaries(ctx, s, ref, Latest, limit)
		if at := slices.IndexFunc(stubs, func(e driver.EntrySummary) bool { return e.VersionAfter == version }); at >= 0 {
			if slices.ContainsFunc(stubs[:at], beginsOrEnds) { // it may be of an earlier row, and somebody else's
				return nil, nil
			}
			entries, err := Entries(ctx, s, driver.EntryQuery{Table: ref.Table.Name, RowKey: ref.Text, From: stubs[at].ID, Limit: 1})
			if len(entries) == 0 || entries[0].ID != stubs[at].ID {
				return nil, err
			}
			return &entries[0], nil
		}
		if len(stubs) == 0 || stubs[0].VersionAfter != 0 && stubs[0].VersionAfter < version {
			return nil, err
		}
	}
	return nil, nil
}
