package auditlog

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A Log implements tenancy.Log on a session.
type Log struct{ Session session.Session }

// Latest implements tenancy.Log.
func (l Log) Latest(ctx context.Context, c tenancy.Caller, ref row.Ref, limit int) ([]driver.EntrySummary, error) {
	return Summaries(ctx, l.Session.As(c), ref, Latest, limit)
}

// FirstEntry implements tenancy.Log.
func (l Log) FirstEntry(ctx context.Context, c tenancy.Caller, ref row.Ref, version, floor int64) (int64, error) {
	return FirstEntry(ctx, l.Session.As(c), ref, version, floor)
}

// SameRow implements tenancy.Log.
func (l Log) SameRow(ctx context.Context, c tenancy.Caller, ref row.Ref, from, to, readAt int64) (bool, error) {
	identity, err := IdentityOf(ctx, l.Session.As(c), ref, from, to, readAt)
	return identity == SameRow, err
}

// ForFilter returns what the visibility filter needs of an entry.
func (e *Entry) ForFilter() tenancy.Entry {
	return tenancy.Entry{
		ID: e.ID, Table: e.TableName, Key: e.RowKey, VersionAfter: e.VersionAfter,
		EncodedKey: e.Key, SettingsHash: e.SettingsHash, Inherited: e.Inherited,
	}
}
