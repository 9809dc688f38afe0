package auditlog

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/dbformat"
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
// A touch is looked for by a table that ignores columns, by a transaction that reads a snapshot,
// and by the approval of a review. An eviction is looked for by every merge.
func TouchNotice(s session.Session, ch *row.Change, stored reflect.Value) (_ driver.Entry, needed bool) {
	t := ch.Table
	mattersToReviews := ch.GuardsOthers && s.Scope.Tenant() != ""
	lookedFor := len(t.Ignore) > 0 || s.Traits.LocksPastSnapshot || mattersToReviews || ch.Evicts
	if !ch.Touches || !lookedFor || !sharedWithOthers(s, t) {
		return driver.Entry{}, false
	}
	notice := driver.Entry{
		OpID:          []byte(dbformat.CopyOpID),
		TableName:     t.Name,
		RowKey:        ch.Text,
		Operation:     string(row.Touch),
		VersionBefore: t.Version(ch.Seen),
		VersionAfter:  t.Version(stored),
	}
	if ch.Evicts {
		notice.Changed = evictionColumns
	}
	return notice, true
}

// TouchScopes returns the scopes whose entries, between them, show every touch of a table's rows.
func TouchScopes(s session.Session, t *row.Table) []tenancy.Scope {
	scopes := s.Scopes()
	if sharedWithOthers(s, t) && !slices.Contains(scopes, "") {
		scopes = append(scopes, "")
	}
	return scopes
}

// HasUpdateThatTouched reports whether an update in the span was a touch as well. Only an entry's
// details tell, and they may be large, so this is for a span that is known to have an update.
func (sp *Span) HasUpdateThatTouched(ctx context.Context) (bool, error) {
	for _, scope := range TouchScopes(sp.session, sp.Table) {
		touched, err := sp.hasUpdateThatTouchedIn(ctx, scope)
		if touched || err != nil {
			return touched, err
		}
	}
	return false, nil
}

func (sp *Span) hasUpdateThatTouchedIn(ctx context.Context, scope tenancy.Scope) (bool, error) {
	const maxPage = 100
	q := driver.EntryQuery{Table: scope.Text(sp.Table.Name), RowKey: sp.Text, From: Latest, Limit: int(min(sp.To-sp.From+1, maxPage))}
	for {
		entries, err := session.Query(ctx, sp.session, driver.Read, func(store driver.Store) ([]driver.Entry, error) {
			return store.RowEntries(ctx, q)
		})
		if err != nil {
			return false, err
		}
		for _, e := range entries {
			if e.VersionAfter <= sp.From {
				return false, nil
			}
			var details Details
			_ = json.Unmarshal([]byte(e.ChangedValues), &details) // it is empty text where there are none
			if details.Touch && e.VersionAfter <= sp.To {
				return true, nil
			}
			q.From = e.ID - 1
		}
		if len(entries) < q.Limit {
			return false, nil
		}
	}
}
