package model

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
)

// The tables. They have the same columns.
const (
	Accounts = "accounts"
	Items    = "items"
)

// A Ref says where a row is. Its Schema is a tenant's name under [Schemas], and otherwise empty.
type Ref struct {
	Schema, Table string
	ID            int64
}

// String names the row.
func (r Ref) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s/%d", r.Schema, r.Table, r.ID))
}

// A Row is an account or an item. It has the fields of sqlc's models, and converts to them.
type Row struct {
	ID int64
	// Name starts with "#" and never changes. No two rows have the same one, even if one took
	// over the other's key. So a name in some text shows which row that text came from.
	Name   string
	Tenant string
	Owner  string
	Parent int64 // an item's account
	Amount int64
	Total  int64 // the sum of an account's items, when it was last worked out
	Beat   int64
	Note   string
	Doc    Document
	// Version is the database's business. In this package it is always zero.
	Version int64
}

// A Document is the Go type of the JSON column. The stored text has one more member.
type Document struct {
	Summary string `json:"summary"`
	Notes   string `json:"notes"`
}

// Scan reads the column.
func (d *Document) Scan(src any) error {
	*d = Document{}
	return json.Unmarshal(fmt.Appendf(nil, "%s", src), d)
}

// Value writes the column.
func (d Document) Value() (driver.Value, error) {
	text, err := json.Marshal(d)
	return string(text), err
}

// A field is a column that decisions change, or a member of the document.
type field int

const (
	amount field = iota
	total
	beat
	note
	summary
	notes
	fieldCount
)

// fieldNames spells the fields as DependsOn takes them.
var fieldNames = [fieldCount]string{"amount", "total", "beat", "note", "doc/summary", "doc/notes"}

func (f field) isNumber() bool {
	return f == amount || f == total || f == beat
}

func (r Row) get(f field) any {
	return [fieldCount]any{r.Amount, r.Total, r.Beat, r.Note, r.Doc.Summary, r.Doc.Notes}[f]
}

// copyField sets one field to what another row has there.
func (r *Row) copyField(f field, from Row) {
	switch f {
	case amount:
		r.Amount = from.Amount
	case total:
		r.Total = from.Total
	case beat:
		r.Beat = from.Beat
	case note:
		r.Note = from.Note
	case summary:
		r.Doc.Summary = from.Doc.Summary
	case notes:
		r.Doc.Notes = from.Doc.Notes
	}
}

// differences returns the fields in which two rows differ.
func differences(a, b Row) []field {
	var fields []field
	for f := range fieldCount {
		if a.get(f) != b.get(f) {
			fields = append(fields, f)
		}
	}
	return fields
}
