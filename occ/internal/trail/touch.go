package trail

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/ident"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// A row of a table with no tenant column can be every tenant's guard, but each tenant's entries
// are apart from the others'. So a tenant's touch of such a row leaves a second entry, a notice,
// under no tenant. It has the two versions and nothing else, and no history shows it.

// sharedWithOthers reports whether callers whose entries the session cannot read may write a table's rows.
func sharedWithOthers(s session.Session, t *row.Table) bool { return t.Tenant < 0 && s.Scope != "" }

// TouchNotice returns the notice of a change that has left its row as stored, if it needs one.
// Only a table that ignores columns, and a transaction that reads a snapshot, ever look for a touch.
func TouchNotice(s session.Session, ch *row.Change, stored reflect.Value) (_ driver.Entry, needed bool) {
	t := ch.Table
	lookedFor := len(t.Ignore) > 0 || s.Traits.Snapshots
	if !ch.Touches || !lookedFor || !sharedWithOthers(s, t) {
		return driver.Entry{}, false
	}
	return driver.Entry{
		OpID:          []byte(ident.Copy),
		TableName:     t.Name,
		RowKey:        ch.Text,
		Operation:     string(row.Touch),
		VersionBefore: t.Version(ch.Seen),
		VersionAfter:  t.Version(stored),
	}, true
}

// TouchScopes returns the scopes whose entries, between them, show every touch of a table's rows.
func TouchScopes(s session.Session, t *row.Table) []tenancy.Scope {
	scopes := s.Scopes()
	if sharedWithOthers(s, t) && !slices.Contains(scopes, "") {
		scopes = append(scopes, "")
	}
	return scopes
}
