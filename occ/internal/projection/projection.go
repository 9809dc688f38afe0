// Package projection limits a remote caller to the columns that the service has listed.
//
// A row holds more than a caller may know, and a caller's JSON cannot be trusted to fit a
// column. HTTP and MCP both pass every row and every input through this package, so neither
// can show or accept more than the other.
//
// A [View] turns a row into JSON, and applies a caller's [Patch] to a row. With id and status
// listed, and only status writable:
//
//	Order{ID: 7, Status: "new", Margin: 12}  is shown as  {"id":7,"status":"new"}
//	{"status":"paid"}                        sets Status
//	{"margin":0}                             is refused, as if there were no such column
//
// [Params] does the same for the struct that a query or an action takes. Whatever is wrong with
// a caller's input is reported as an [InputError], whose text is safe to send back.
package projection

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
)

// A View is the listed columns of a table.
type View[Row, Key any] struct {
	// Key has the key's columns in the key's order. They need not be in Read.
	Key []Field
	// Read has the columns that callers see, and Write those of them that they may set.
	Read, Write []Field

	all []Field // every column, at the index of its field in Row
}

// New returns the view that the lists read and write give of a table's columns.
func New[Row, Key any](columns []occ.Column, read, write []string) (*View[Row, Key], error) {
	v := &View[Row, Key]{}
	for i, column := range columns {
		field := newField(column, reflect.TypeFor[Row]().Field(i).Type, i)
		v.all = append(v.all, field)
		if column.Key > 0 {
			v.Key = append(v.Key, field)
		}
		if slices.Contains(read, column.Name) {
			v.Read = append(v.Read, field)
		}
		if slices.Contains(write, column.Name) {
			v.Write = append(v.Write, field)
		}
	}
	slices.SortFunc(v.Key, func(a, b Field) int { return a.Key - b.Key })

	if err := v.checkLists(read, write); err != nil {
		return nil, err
	}
	return v, nil
}

func (v *View[Row, Key]) checkLists(read, write []string) error {
	if len(read) == 0 {
		return errors.New("list in Read the columns that callers may see")
	}
	for _, name := range slices.Concat(read, write) {
		if !hasField(v.all, name) {
			return fmt.Errorf("there is no column %q among %q", name, Names(v.all))
		}
	}
	for _, field := range v.Write {
		if !field.Writable {
			return fmt.Errorf("the table's update does not write %q: take it out of Write", field.Name)
		}
		if !v.Lists(field.Name) {
			return fmt.Errorf("column %q is in Write, so list it in Read too", field.Name)
		}
	}
	return nil
}

// Lists reports whether callers see a column.
func (v *View[Row, Key]) Lists(column string) bool { return hasField(v.Read, column) }

func findField(fields []Field, name string) (Field, bool) {
	for _, field := range fields {
		if field.Name == name {
			return field, true
		}
	}
	return Field{}, false
}

func hasField(fields []Field, name string) bool {
	_, found := findField(fields, name)
	return found
}

// Names returns the fields' names.
func Names(fields []Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// Version returns the version of a row of a table with these columns.
func Version[Row any](columns []occ.Column, row *Row) int64 {
	index := slices.IndexFunc(columns, func(c occ.Column) bool { return c.Version })
	version := reflect.ValueOf(row).Elem().Field(index)
	if version.CanUint() {
		return int64(version.Uint()) //nolint:gosec // versions stay below 2^53
	}
	return version.Int()
}

// Show returns a row's listed columns as a JSON object, in the table's order.
func (v *View[Row, Key]) Show(row *Row) (json.RawMessage, error) {
	return encodeObject(v.Read, reflect.ValueOf(row).Elem())
}

// encodeObject returns some fields of a row as a JSON object, in the order given.
func encodeObject(fields []Field, row reflect.Value) (json.RawMessage, error) {
	object := []byte{'{'}
	for i, field := range fields {
		value, err := field.show(row)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			object = append(object, ',')
		}
		name, _ := apijson.Encode(field.Name) // a string always encodes
		object = append(object, name...)
		object = append(object, ':')
		object = append(object, value...)
	}
	return append(object, '}'), nil
}

// Masked returns a copy of a row in which the unlisted columns are zero.
func (v *View[Row, Key]) Masked(row *Row) Row {
	var masked Row
	from := reflect.ValueOf(row).Elem()
	to := reflect.ValueOf(&masked).Elem()
	for _, field := range v.Read {
		to.Field(field.index).Set(from.Field(field.index))
	}
	return masked
}

// An Entry is the part of an [occ.Entry] that a caller sees.
type Entry struct {
	Op       occ.Op                     `json:"op"`
	Before   apijson.Int64              `json:"version_before"`
	After    apijson.Int64              `json:"version_after"`
	Time     time.Time                  `json:"time,omitzero"`
	Actor    occ.Actor                  `json:"actor,omitzero"`
	Reviewer string                     `json:"reviewer,omitempty"`
	Columns  []string                   `json:"columns,omitempty"`
	Old      map[string]json.RawMessage `json:"old,omitempty"`
	New      map[string]json.RawMessage `json:"new,omitempty"`
}

// Entry returns what a caller may see of an audit entry. The reason and the idempotency key
// are left out, because they are free text and may quote any column. Fields are copied one
// by one, so that a field which is added to occ.Entry is not shown by accident.
func (v *View[Row, Key]) Entry(e occ.Entry) Entry {
	return Entry{
		Op:       e.Op,
		Before:   apijson.Int64(e.VersionBefore),
		After:    apijson.Int64(e.VersionAfter),
		Time:     e.Time,
		Actor:    e.Actor,
		Reviewer: e.Reviewer,
		Columns:  v.ListedAmong(e.Columns),
		Old:      v.listedValues(e.Old),
		New:      v.listedValues(e.New),
	}
}

// ListedAmong returns those of some columns that callers see.
func (v *View[Row, Key]) ListedAmong(columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return !v.Lists(name) })
}

func (v *View[Row, Key]) listedValues(values map[string]json.RawMessage) map[string]json.RawMessage {
	listed := map[string]json.RawMessage{}
	for _, field := range v.Read {
		if value, isRecorded := values[field.Name]; isRecorded {
			listed[field.Name] = apijson.ToCaller(value, field.place)
		}
	}
	return listed
}
