package auditlog

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/apijson"
	"github.com/occkit/occkit/occ/internal/dbformat"
	"github.com/occkit/occkit/occ/internal/row"
	"github.com/occkit/occkit/occ/internal/session"
	"github.com/occkit/occkit/occ/internal/tenancy"
)

// Record returns the entry of a change. Stored is the row as the commit leaves it, if it does.
func Record(s session.Session, author *row.Author, ch *row.Change, stored reflect.Value, undo Undo) driver.Entry {
	t := ch.Table
	scope := s.Owning(t, cmp.Or(stored, ch.Seen)).Scope
	columns := changedColumns(ch, stored)
	e := driver.Entry{
		TableName:     scope.Text(t.Name),
		RowKey:        ch.Text,
		Operation:     string(operationOf(ch, columns)),
		VersionBefore: t.Version(ch.Seen),
		VersionAfter:  t.Version(stored),
		Actor:         scope.Text(author.Actor),
		Model:         author.Model,
		Reviewer:      author.Reviewer,
		Overridden:    author.Override,
		Attempts:      int64(author.Attempts),
		Reason:        dbformat.CleanText(author.Reason),
	}
	switch {
	case ch.Evicts:
		e.Changed = evictionColumns
	case len(columns) > 0:
		e.Changed = marshal(t.Names(columns))
	}

	details := Details{
		Old:    audited(ch, columns, ch.Seen),
		New:    audited(ch, columns, stored),
		Touch:  ch.GuardsOthers && e.Operation == string(row.Update),
		Action: author.Action,
		Edits:  author.Edits,
		Undo:   undo,
		Links:  author.Links,
	}
	actorWasShortened := tenancy.Unscoped(e.Actor) != author.Actor
	if actorWasShortened {
		details.Author = author.Actor
	}
	revertNeedsKey := undo.Commit != nil && !t.HasIntegerKey()
	if t.Catalog.HasRowSecurity || revertNeedsKey {
		details.Key, _ = ch.EncodeKey() // without it, the entry is only hidden from more callers, or not reverted
	}
	if t.Catalog.HasRowSecurity {
		details.SettingsHash = s.SettingsHash()
	}
	if !reflect.ValueOf(details).IsZero() {
		e.ChangedValues = marshal(details)
	}
	return e
}

// changedColumns returns the columns that an entry names: those that the decision changed, and those
// that a trigger did, where that matters. It matters for a column whose values are audited, and for every
// column of a table with ignored ones, where other decisions rely on the list to pass over this write.
func changedColumns(ch *row.Change, stored reflect.Value) []int {
	t := ch.Table
	if len(t.Ignore) == 0 && len(t.AuditValues) == 0 {
		return ch.Columns
	}
	columns := slices.Clone(ch.Columns)
	for _, column := range t.Diff(ch.Seen, stored) {
		if len(t.Ignore) > 0 || slices.Contains(t.AuditValues, column) {
			columns = append(columns, column)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// operationOf returns the operation that an entry names. An update of ignored columns that also touches
// its row as a guard is logged as a touch, since other decisions would pass over it as an update.
func operationOf(ch *row.Change, columns []int) row.Op {
	if ch.Op == row.Update && ch.Touches && ch.Table.Ignores(columns...) {
		return row.Touch
	}
	return ch.Op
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
