// Package projection shows a table to a remote caller through the columns that the service
// has listed. It is what HTTP and MCP share, so that neither can show more.
package projection

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/apijson"
)

// A View is the listed columns of a table.
type View[Row, Key any] struct {
	// Key has the key's columns in its order. They need not be in Read.
	Key         []Field
	Read, Write []Field

	all []Field
}

// New checks the lists against a table's columns.
func New[Row, Key any](columns []occ.Column, read, write []string) (*View[Row, Key], error) {
	if len(read) == 0 {
		return nil, errors.New("list in Read the columns that callers may see")
	}
	v := &View[Row, Key]{}
	for i, c := range columns {
		f := newField(c, reflect.TypeFor[Row]().Field(i).Type, i)
		v.all = append(v.all, f)
		if c.Key > 0 {
			v.Key = append(v.Key, f)
		}
		if slices.Contains(read, c.Name) {
			v.Read = append(v.Read, f)
		}
		if slices.Contains(write, c.Name) {
			v.Write = append(v.Write, f)
		}
	}
	slices.SortFunc(v.Key, func(a, b Field) int { return a.Key - b.Key })

	for _, name := range slices.Concat(read, write) {
		if _, ok := find(v.all, name); !ok {
			return nil, fmt.Errorf("there is no column %q among %q", name, Names(v.all))
		}
	}
	for _, f := range v.Write {
		if !f.Writable {
			return nil, fmt.Errorf("the table's update does not write %q: take it out of Write", f.Name)
		}
		if !slices.Contains(read, f.Name) {
			return nil, fmt.Errorf("column %q is in Write, so list it in Read too", f.Name)
		}
	}
	return v, nil
}

func find(fields []Field, name string) (Field, bool) {
	for _, f := range fields {
		if f.Name == name {
			return f, true
		}
	}
	return Field{}, false
}

// Names returns the fields' names.
func Names(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// Version returns the version of a row of a table with these columns.
func Version[Row any](columns []occ.Column, row *Row) int64 {
	v := reflect.ValueOf(row).Elem().Field(slices.IndexFunc(columns, func(c occ.Column) bool { return c.Version }))
	if v.CanUint() {
		return int64(v.Uint()) //nolint:gosec // versions stay below 2^53
	}
	return v.Int()
}

// Gone reports whether a result is the replay of a write whose row has since been deleted.
func Gone[Row any](res occ.Result[Row]) bool {
	return res.Replayed && reflect.ValueOf(res.Row).IsZero()
}

// Show returns a row's listed columns as a JSON object, in the table's order.
func (v *View[Row, Key]) Show(row *Row) (json.RawMessage, error) {
	object := []byte{'{'}
	for _, f := range v.Read {
		value, err := f.marshal(reflect.ValueOf(row).Elem())
		if err != nil {
			return nil, err
		}
		name, _ := apijson.Encode(f.Name) // a string always encodes
		object = fmt.Appendf(object, "%s:%s,", name, value)
	}
	object[len(object)-1] = '}'
	return object, nil
}

// Masked returns a row with its unlisted columns zeroed.
func (v *View[Row, Key]) Masked(row *Row) (masked Row) {
	for _, f := range v.Read {
		reflect.ValueOf(&masked).Elem().Field(f.index).Set(reflect.ValueOf(row).Elem().Field(f.index))
	}
	return masked
}

// Entry returns what a caller may see of an entry. A reason and an idempotency key
// are free text, which may quote any column, so they stay behind. So does any field
// that occ.Entry gains.
func (v *View[Row, Key]) Entry(e occ.Entry) Entry {
	hidden := func(name string) bool {
		_, ok := find(v.Read, name)
		return !ok
	}
	listed := func(values map[string]json.RawMessage) map[string]json.RawMessage {
		values = maps.Clone(values)
		maps.DeleteFunc(values, func(name string, _ json.RawMessage) bool { return hidden(name) })
		return values
	}
	return Entry{
		Op: e.Op, Before: e.VersionBefore, After: e.VersionAfter, Time: e.Time, Actor: e.Actor, Reviewer: e.Reviewer,
		Columns: slices.DeleteFunc(slices.Clone(e.Columns), hidden), Old: listed(e.Old), New: listed(e.New),
	}
}

// An Entry is the part of an [occ.Entry] that a caller sees.
type Entry struct {
	Op       occ.Op                     `json:"op"`
	Before   int64                      `json:"version_before"`
	After    int64                      `json:"version_after"`
	Time     time.Time                  `json:"time,omitzero"`
	Actor    occ.Actor                  `json:"actor,omitzero"`
	Reviewer string                     `json:"reviewer,omitempty"`
	Columns  []string                   `json:"columns,omitempty"`
	Old      map[string]json.RawMessage `json:"old,omitempty"`
	New      map[string]json.RawMessage `json:"new,omitempty"`
}
