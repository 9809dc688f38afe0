package auditlog

import (
	"reflect"
	"slices"

	"github.com/occkit/occkit/occ/internal/govalue"
	"github.com/occkit/occkit/occ/internal/row"
)

// This file has what an entry keeps so that its write can be undone. All of it is a stored format. It is
// part of the entry's details, and so is pruned and erased with them.

// An Undo is what a revert needs of an entry. It is zero unless the commit wrote a revertible table.
type Undo struct {
	// Commit describes the commit as a whole.
	Commit *Commit `json:"commit,omitempty"`
	// Kept is nil if the table is not revertible, or the values have been erased.
	Kept *Kept `json:"kept,omitempty"`
	// AskedToTouch marks a write that its decision meant as a touch, which its revert must then be too.
	AskedToTouch bool `json:"asked_to_touch,omitempty"`
	// Reverts is the id, in hex, of the commit that this one has undone.
	Reverts string `json:"reverts,omitempty"`
}

// A Commit says what else a commit has done.
type Commit struct {
	// Entries counts its entries.
	Entries int `json:"entries"`
	// InCallersTx says that the commit is the service's own. The other fields then describe only one of its
	// calls: see [CallMarker].
	InCallersTx bool `json:"in_callers_tx,omitempty"`
	// Exec says that it ran statements of the user's, and Unlogged that it changed a row with no entry.
	Exec     bool `json:"exec,omitempty"`
	Unlogged bool `json:"unlogged,omitempty"`
	// AcrossTenants says that its entries are those of several tenants.
	AcrossTenants bool `json:"across_tenants,omitempty"`
}

// Kept has the columns that a write has changed. For an insert or a delete those are all but the version.
type Kept struct {
	Columns []KeptColumn `json:"columns,omitempty"`
	// Partial marks a delete whose row cannot be made again from Columns.
	Partial bool `json:"partial,omitempty"`
}

// A KeptColumn is a column before and after a write.
type KeptColumn struct {
	Name string `json:"name"`
	// Type is its type in the database, if it has an old value: see [row.Table.KeptType].
	Type string `json:"type,omitempty"`
	// Old and New are its Go values.
	Old *govalue.Encoded `json:"old,omitempty"`
	New *govalue.Encoded `json:"new,omitempty"`
	// Exact is the exact old value, unless Old is that: see driver.Exact.
	Exact *ExactValue `json:"exact,omitempty"`
	// Document is the text that was stored, if New may know only a part of it.
	Document []byte `json:"document,omitempty"`
	// Derived marks a change that the database has made by itself, as by a trigger. A revert leaves that to it again.
	Derived bool `json:"derived,omitempty"`
}

// An ExactValue holds a value of any of the types that an exact value can have.
type ExactValue struct {
	Value *govalue.Encoded `json:"value,omitempty"`
}

// Replaced is what a commit has found out about a write, beyond its Go values.
type Replaced struct {
	// Columns lists those that the write itself has assigned or deleted.
	Columns []int
	// Exact has the exact old values that had to be read, and Documents the new text of documents, by column.
	Exact     map[int]any
	Documents map[int][]byte
}

// Keep returns what is to be kept of a change that has left its row as stored. It is nil if a value cannot
// be encoded.
func Keep(ch *row.Change, stored reflect.Value, replaced Replaced) *Kept {
	t := ch.Table
	kept := &Kept{Partial: ch.Op == row.Delete && t.HasUnknownColumns}
	hasBothSides := ch.Seen.IsValid() && stored.IsValid()
	for i := range t.Columns {
		isOwn := slices.Contains(replaced.Columns, i)
		staysTheSame := hasBothSides && !isOwn && govalue.Same(ch.Seen.Field(i), stored.Field(i))
		if i == t.Spec.Version || staysTheSame {
			continue
		}
		column := KeptColumn{Name: t.Columns[i].Name, Document: replaced.Documents[i], Derived: !isOwn && ch.Op != row.Insert}
		if ch.Seen.IsValid() {
			column.Type = t.KeptType(i)
		}
		if !column.setValues(ch.Seen, stored, i) {
			return nil
		}
		if isOwn && !column.setExact(t, ch.Seen, i, replaced.Exact) {
			kept.Partial = true
		}
		kept.Columns = append(kept.Columns, column)
	}
	return kept
}

// setValues keeps a column of two rows, either of which may be absent.
func (c *KeptColumn) setValues(before, after reflect.Value, i int) (ok bool) {
	var errOld, errNew error
	if before.IsValid() {
		c.Old, errOld = govalue.Encode(before.Field(i))
	}
	if after.IsValid() {
		c.New, errNew = govalue.Encode(after.Field(i))
	}
	return errOld == nil && errNew == nil
}

// setExact keeps the exact value that a column had, and reports whether that is known.
func (c *KeptColumn) setExact(t *row.Table, before reflect.Value, i int, read map[int]any) (known bool) {
	exact, wasRead := read[i]
	if !wasRead {
		_, known = t.Exact(before, i)
		return known
	}
	if plain, isPlain := t.Plain(before.Field(i), i); isPlain && reflect.DeepEqual(plain, exact) {
		return true
	}
	encoded, err := govalue.Encode(reflect.ValueOf(&exact).Elem())
	c.Exact = &ExactValue{encoded}
	return err == nil
}
