package tenancy

import (
	"context"
	"errors"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/failure"
	"github.com/occkit/occkit/occ/internal/row"
)

// This file puts each kind of record to the filter's rule. They differ in how they show which of the
// rows that have had a key they are about.

// An Entry is what the filter needs of an audit entry.
type Entry struct {
	ID           int64
	Table, Key   string
	VersionAfter int64
	// EncodedKey and SettingsHash are stored only under row security.
	EncodedKey, SettingsHash []byte
	Inherited                bool
}

// ShowsEntry reports whether the caller may see an entry of its scopes. Floor is the id of the oldest
// entry that it is about to ask for.
func (f *Filter) ShowsEntry(ctx context.Context, e Entry, floor int64) (bool, error) {
	return f.shows(ctx, record{
		rowName:      rowName{e.Table, e.Key},
		encodedKey:   e.EncodedKey,
		settingsHash: e.SettingsHash,
		inherited:    e.Inherited,
		owner:        f.caller,
		isOf:         func(found *cachedRow) (bool, error) { return f.entryIsOf(ctx, e, found, floor) },
	})
}

func (f *Filter) entryIsOf(ctx context.Context, e Entry, found *cachedRow, floor int64) (_ bool, err error) {
	// By the time of a write after the read, the row may have been somebody else's.
	if found.readEarly && e.VersionAfter > found.version() {
		if err := f.read(ctx, found); err != nil {
			return false, err
		}
	}
	if !found.current.IsValid() || e.VersionAfter > found.version() {
		return false, nil
	}
	if found.firstEntry == 0 || floor < found.floor {
		found.floor = floor
		found.firstEntry, err = f.sources.Log.FirstEntry(ctx, f.caller, found.Ref, found.version(), floor)
	}
	return err == nil && e.ID >= found.firstEntry, err
}

// A Review is what the filter needs of a review. Times are the database's, in microseconds.
type Review struct {
	Owner        Scope
	FirstFormat  bool
	SettingsHash []byte
	StoredAt     int64
	Rows         []ReviewRow
}

// A ReviewRow is one row of a Review, as its author read it. A row that was absent has version 0.
type ReviewRow struct {
	Table, Key      string
	EncodedKey      []byte
	Version, ReadAt int64
	OnlyRead        bool
	// IsNew marks a row that an action would insert. It has only a Table.
	IsNew bool
}

// HasReview reports whether a review is in the caller's scopes. It must still pass ShowsReview.
func (c Caller) HasReview(owner Scope, firstFormat bool) bool {
	if c.Operator || owner == c.Scope {
		return true
	}
	return slices.Contains(c.Inherited, owner) && c.inherits(owner, firstFormat)
}

// ShowsReview reports whether the caller may see a review, and so approve or reject it. It must be
// allowed to see the records of each of its rows.
func (f *Filter) ShowsReview(ctx context.Context, r Review) (bool, error) {
	if !f.caller.HasReview(r.Owner, r.FirstFormat) {
		return false, nil
	}
	hasSecuredRow := slices.ContainsFunc(r.Rows, func(of ReviewRow) bool { return f.isDefinedSecured(of.Table) })
	if !f.caller.Operator || !hasSecuredRow {
		return f.showsRowsOf(ctx, r)
	}
	inSchema, err := f.inSchemaOf(ctx, r.Owner)
	if err != nil {
		return false, err
	}
	shown, err := inSchema.showsRowsOf(ctx, r)
	if inSchema != f && errors.Is(err, failure.ErrInvalid) { // the schema has gone, which must not fail a list of all
		return false, nil
	}
	return shown, err
}

// isDefinedSecured reports whether a table had row security where it was defined.
func (f *Filter) isDefinedSecured(table string) bool {
	t := f.sources.Table(table)
	return t != nil && t.Catalog.HasRowSecurity
}

func (f *Filter) showsRowsOf(ctx context.Context, r Review) (bool, error) {
	owner := f.caller
	if f.caller.Operator {
		owner = owner.inheriting(r.Owner)
	}
	for _, of := range r.Rows {
		wasAbsent := of.Version == 0 && of.OnlyRead
		if wasAbsent || of.IsNew {
			continue
		}
		shown, err := f.shows(ctx, record{
			rowName:      rowName{of.Table, of.Key},
			encodedKey:   of.EncodedKey,
			settingsHash: r.SettingsHash,
			inherited:    r.Owner != f.caller.Scope,
			owner:        owner,
			isOf: func(found *cachedRow) (bool, error) {
				return f.reviewIsOf(ctx, owner.Owning(found.Table, found.current), of, r.StoredAt, found)
			},
		})
		if !shown {
			return false, err
		}
	}
	return f.showsNewRowsOf(ctx, r)
}

// showsNewRowsOf reports whether the caller may see the input from which an action would make rows.
// Row security cannot be asked about a row that does not exist. So where it applies, the caller must be
// the review's author, or have been let through to one of its other rows that is under row security.
func (f *Filter) showsNewRowsOf(ctx context.Context, r Review) (bool, error) {
	passedRowSecurity := slices.ContainsFunc(r.Rows, func(of ReviewRow) bool {
		return of.Version != 0 && f.isDefinedSecured(of.Table)
	})
	for _, of := range r.Rows {
		if !of.IsNew {
			continue
		}
		if !f.scopeVouchesFor(f.sources.Table(of.Table), r.Owner != f.caller.Scope) {
			return false, nil
		}
		location, err := f.locationOf(ctx, of.Table)
		if err != nil {
			return false, err
		}
		mayBeHidden := location.RowSecurityApplies || location.TableMissing && f.isDefinedSecured(of.Table)
		if mayBeHidden && !passedRowSecurity && !f.isOwn(r.SettingsHash) {
			return false, nil
		}
	}
	return true, nil
}

func (f *Filter) reviewIsOf(ctx context.Context, owner Caller, of ReviewRow, storedAt int64, found *cachedRow) (bool, error) {
	if found.version() != of.Version {
		return f.sources.Log.SameRow(ctx, owner, found.Ref, of.Version, found.version(), of.ReadAt)
	}
	if found.Table.Catalog.Versioning.StartsAtClock { // so no other row gets that version
		return true, nil
	}
	last, err := f.sources.Log.Latest(ctx, owner, found.Ref, 1)
	reachedAgain := len(last) == 1 && last[0].VersionAfter == of.Version && last[0].CreatedAt > storedAt
	return err == nil && !reachedAgain, err
}

// IsAuthorOf reports whether a review was stored under the caller's own scope and settings. Whatever
// has become of its rows, its author may learn that the request is still held.
func (f *Filter) IsAuthorOf(r Review) bool {
	inOwnScope := f.caller.Operator || r.Owner == f.caller.Scope
	return inOwnScope && f.isOwn(r.SettingsHash)
}

// recentEntries is how many entries are searched for a sign that a row has been made again.
const recentEntries = 100

// ShowsLease reports whether the caller may see a lease from among its LeaseNames, which was taken
// at a time.
func (f *Filter) ShowsLease(ctx context.Context, l driver.Lease, takenAt int64) (bool, error) {
	return f.showsSince(ctx, rowName{l.TableName, l.RowKey}, f.caller.Scope.Has(l.Name), takenAt)
}

// ShowsContention reports whether the caller may see that a row of an owner has been busy since a time.
func (f *Filter) ShowsContention(ctx context.Context, owner Scope, table, key string, since int64) (bool, error) {
	return f.showsSince(ctx, rowName{table, key}, owner == f.caller.Scope, since)
}

// showsSince is for a record that has no version, and is about whichever row had its key at a time.
func (f *Filter) showsSince(ctx context.Context, name rowName, inOwnScope bool, since int64) (bool, error) {
	// Another scope's row may be in another schema, where the caller cannot ask row security.
	inUnknownSchema := !inOwnScope && f.isDefinedSecured(name.table) && f.sources.Table(name.table).Catalog.NameInOtherSchemas
	if inUnknownSchema {
		return false, nil
	}
	return f.shows(ctx, record{
		rowName: name,
		owner:   f.caller,
		isOf:    func(found *cachedRow) (bool, error) { return f.isOlder(ctx, found, since) },
	})
}

// isOlder reports whether a row was there at a time.
func (f *Filter) isOlder(ctx context.Context, found *cachedRow, than int64) (bool, error) {
	if found.Table.Catalog.Versioning.StartsAtClock { // its versions began at the time of its insert, and fall behind the clock
		return found.version() <= than, nil
	}
	entries, err := f.sources.Log.Latest(ctx, f.caller.Owning(found.Table, found.current), found.Ref, recentEntries)
	madeSince := slices.ContainsFunc(entries, func(e driver.EntrySummary) bool {
		return e.CreatedAt > than && (e.Operation == string(row.Insert) || e.Operation == string(row.Delete))
	})
	return err == nil && !madeSince, err
}
