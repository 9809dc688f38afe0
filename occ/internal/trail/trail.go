// Package trail writes and reads the entries of the audit trail.
package trail

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/plain"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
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
	// Under row security, Key finds the row again, and Audience is a hash of the settings
	// under which it was written.
	Key      json.RawMessage `json:"key,omitempty"`
	Audience []byte          `json:"audience,omitempty"`
}

// Audience returns what Details holds of a session.
func Audience(s session.Session) []byte { return ident.Digest(fmt.Sprintf("%q", s.Settings))[:16] }

// Record returns the entry of a change that has left its row as stored.
func Record(s session.Session, a *row.Author, ch *row.Change, stored reflect.Value) driver.Entry {
	t, scope := ch.Table, s.Owning(ch.Table, cmp.Or(stored, ch.Seen)).Scope
	e := driver.Entry{
		TableName: scope.Text(t.Name), RowKey: ch.Text, Operation: string(ch.Op),
		VersionBefore: t.Version(ch.Seen), VersionAfter: t.Version(stored),
		Actor: scope.Text(a.Actor), Model: a.Model, Reviewer: a.Reviewer, Overridden: a.Override,
		Attempts: int64(a.Attempts), Reason: ident.Prose(a.Reason),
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
	d := Details{Old: audited(ch, columns, ch.Seen), New: audited(ch, columns, stored)}
	if ident.Plain(e.Actor) != a.Actor {
		d.Author = a.Actor
	}
	if t.Catalog.Secured {
		d.Key, _ = ch.Encode() // without it, the entry is only hidden from more callers
		d.Audience = Audience(s)
	}
	d.Touch = ch.GuardsOthers && e.Operation == string(row.Update)
	if !reflect.ValueOf(d).IsZero() {
		e.ChangedValues = marshal(d)
	}
	return e
}

// audited returns the values to record from one side of a change.
func audited(ch *row.Change, columns []int, side reflect.Value) (values map[string]json.RawMessage) {
	for _, i := range ch.Table.AuditValues {
		if !side.IsValid() || ch.Op != row.Insert && ch.Op != row.Delete && !slices.Contains(columns, i) {
			continue
		}
		column := ch.Table.Columns[i]
		data, err := plain.Marshal(side.Field(i).Interface(), column.JSON)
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
	data, _ := plain.Encode(v)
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
	return merge(ctx, s, q, func(store driver.Store, q driver.EntryQuery, inherited bool) (entries []Entry, _ error) {
		rows, err := list(store, ctx, q)
		for _, stored := range rows {
			e := Entry{Entry: stored, Inherited: inherited}
			// Both are empty text where there is nothing to say.
			_ = json.Unmarshal([]byte(e.Changed), &e.Columns)
			_ = json.Unmarshal([]byte(e.ChangedValues), &e.Details)
			e.TableName, e.Actor = ident.Plain(e.TableName), cmp.Or(e.Author, ident.Plain(e.Actor))
			entries = append(entries, e)
		}
		return entries, err
	}, func(e Entry) (int64, []byte) { return e.ID, e.OpID }, false)
}

// Stubs is Entries of a row, without what can be large.
func Stubs(ctx context.Context, s session.Session, ref row.Ref, from int64, limit int) ([]driver.Stub, error) {
	q := driver.EntryQuery{Table: ref.Table.Name, RowKey: ref.Text, From: from, Limit: limit}
	return merge(ctx, s, q, func(store driver.Store, q driver.EntryQuery, _ bool) ([]driver.Stub, error) {
		return store.RowStubs(ctx, q)
	}, func(e driver.Stub) (int64, []byte) { return e.ID, e.OpID }, true)
}

// Backward yields the stubs of all of a row's entries, newest first, up to the first error.
func Backward(ctx context.Context, s session.Session, ref row.Ref) iter.Seq2[driver.Stub, error] {
	const page = 100
	return func(yield func(driver.Stub, error) bool) {
		for from := int64(Latest); ; {
			stubs, err := Stubs(ctx, s, ref, from, page)
			if err != nil {
				yield(driver.Stub{}, err)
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

// merge lists the session's own entries and those that it inherits as one.
func merge[E any](
	ctx context.Context, s session.Session, q driver.EntryQuery,
	list func(store driver.Store, q driver.EntryQuery, inherited bool) ([]E, error), ids func(E) (int64, []byte), withNotices bool,
) (all []E, _ error) {
	for n, scope := range s.Scopes() {
		scoped := driver.EntryQuery{Table: scope.Text(q.Table), RowKey: q.RowKey, Actor: scope.Text(q.Actor), From: q.From, Limit: q.Limit}
		for found, more := 0, true; more && found < q.Limit; {
			entries, err := session.Query(ctx, s, driver.Read, func(store driver.Store) ([]E, error) { return list(store, scoped, n > 0) })
			if err != nil {
				return nil, err
			}
			more = len(entries) == q.Limit
			for _, e := range entries {
				id, op := ids(e)
				scoped.From = id - 1
				if s.Heir(scope, op) && (withNotices || string(op) != ident.Twin) {
					all, found = append(all, e), found+1
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b E) int {
		x, _ := ids(a)
		y, _ := ids(b)
		return cmp.Compare(y, x)
	})
	return all[:min(len(all), q.Limit)], nil
}

// Winner returns the entry that made a version of a row, if that is one of the latest.
func Winner(ctx context.Context, s session.Session, ref row.Ref, version int64) (*Entry, error) {
	for _, limit := range []int{1, 100} {
		stubs, err := Stubs(ctx, s, ref, Latest, limit)
		if at := slices.IndexFunc(stubs, func(e driver.Stub) bool { return e.VersionAfter == version }); at >= 0 {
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
