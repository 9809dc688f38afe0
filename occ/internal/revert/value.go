package revert

import (
	"reflect"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/jsondoc"
	"github.com/occkit/occkit/occ/internal/row"
)

// A value is a kept column, decoded for its table as that is defined today.
type value struct {
	*auditlog.KeptColumn
	column int
	// old and written are its Go values before and after the write.
	old, written reflect.Value
	// exact is the exact old value. It is not set for a column that is Derived, nor after an insert.
	exact any
}

// decode returns the values that an entry has kept. It reports false if there are none, or if a column has
// since been dropped, renamed or given another type.
func decode(t *row.Table, e *auditlog.Entry) (_ []value, ok bool) {
	if e.Kept == nil {
		return nil, false
	}
	values := make([]value, len(e.Kept.Columns))
	for n := range e.Kept.Columns {
		if values[n], ok = decodeColumn(t, &e.Kept.Columns[n]); !ok {
			return nil, false
		}
	}
	return values, true
}

func decodeColumn(t *row.Table, kept *auditlog.KeptColumn) (_ value, ok bool) {
	i, err := t.Index(kept.Name)
	if err != nil {
		return value{}, false
	}
	if kept.Type != "" && kept.Type != t.KeptType(i) {
		return value{}, false
	}
	old, errOld := govalue.Decode(kept.Old, t.Spec.Types[i])
	written, errNew := govalue.Decode(kept.New, t.Spec.Types[i])
	if errOld != nil || errNew != nil {
		return value{}, false
	}
	v := value{KeptColumn: kept, column: i, old: old, written: written}
	if kept.Exact != nil {
		exact, err := govalue.Decode(kept.Exact.Value, reflect.TypeFor[any]())
		v.exact = exact.Interface()
		return v, err == nil
	}
	v.exact, ok = t.Plain(old, i)
	return v, ok || kept.Derived || kept.Old == nil
}

// oldDocument returns the text that the write has replaced, or nil for NULL. It reports false for a value
// that is no text, as SQLite allows.
func (v *value) oldDocument() (_ []byte, isText bool) {
	switch exact := v.exact.(type) {
	case nil:
		return nil, true
	case string:
		return []byte(exact), true
	case []byte:
		return exact, true
	}
	return nil, false
}

// writtenDocument returns the text that the write has stored, as far as that is known.
func (v *value) writtenDocument() []byte {
	if v.Document != nil {
		return v.Document
	}
	text, _, _ := jsondoc.Text(v.written) // without it, the document counts as changed
	return text
}

// changedMembers returns where the write has changed its column: see jsondoc.Changes.
func (v *value) changedMembers(t *row.Table) []string {
	old, isText := v.oldDocument()
	if !t.Columns[v.column].JSON || v.Derived || !isText {
		return wholeColumn
	}
	members := jsondoc.Changes(old, v.writtenDocument())
	if len(members) == 0 { // it has only spelled the document another way
		return wholeColumn
	}
	return members
}

var wholeColumn = []string{""}

// withDocument returns the value with another document to restore.
func (v value) withDocument(text []byte) value {
	if _, isBlob := v.exact.([]byte); isBlob {
		v.exact = text
	} else {
		v.exact = string(text)
	}
	// Only a plan's rules look at the Go value. Those of a commit see what is stored.
	goType := v.old.Type()
	if govalue.IsText(goType) {
		v.old = govalue.Addressable(reflect.ValueOf(text).Convert(goType))
	} else if decoded, err := govalue.FromJSON(text, goType); err == nil {
		v.old = decoded
	}
	return v
}

// wholeRow returns the row that a delete has kept, at the version that it had.
func wholeRow(t *row.Table, e *auditlog.Entry, values []value) reflect.Value {
	deleted := reflect.New(t.RowType).Elem()
	for _, v := range values {
		deleted.Field(v.column).Set(v.old)
	}
	return t.WithVersion(deleted, e.VersionBefore)
}

// hasEveryColumn reports whether the values of an insert or a delete lack only the version. Otherwise a column
// has been added since, or was not known to the process that wrote.
func hasEveryColumn(t *row.Table, values []value) bool { return len(values) == len(t.Columns)-1 }

// isWholeRow reports whether the values of an insert or a delete are all that the database stores of a row.
func isWholeRow(t *row.Table, values []value) bool {
	return hasEveryColumn(t, values) && !t.HasUnknownColumns
}
