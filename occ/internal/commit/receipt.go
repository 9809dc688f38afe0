package commit

import (
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/occkit/occkit/occ/internal/row"
)

// A Receipt is what a commit stores with the caller's idempotency key, so that a replay can say what
// the first send has done. It is a stored format.
type Receipt struct {
	// Rows lists the rows that a unit of work has written.
	Rows []WrittenRow `json:"rows,omitempty"`
	// Reviewer and Edits are set if a reviewer has edited the input of an action.
	Reviewer string     `json:"reviewer,omitempty"`
	Edits    []row.Edit `json:"edits,omitempty"`
}

// A WrittenRow is one row of a Receipt.
type WrittenRow struct {
	Table string `json:"table"`
	Text  string `json:"text"`
	// Key is the encoded key, unless Text gives that back.
	Key     json.RawMessage `json:"key,omitempty"`
	Op      row.Op          `json:"op"`
	Version int64           `json:"version"`
}

// SplitRowKey takes apart the column row_key of a key that an update or a delete has stored. Alias is
// as in Key. Either part may be empty.
func SplitRowKey(rowKey []byte) (alias, receipt []byte) {
	end := min(len(rowKey), sha256.Size)
	return rowKey[:end], rowKey[end:]
}

// WithoutEdits returns the column row_key of any key without a reviewer's edits, and reports whether it had some.
func WithoutEdits(rowKey []byte) (_ []byte, hadEdits bool) {
	var alias []byte
	text := rowKey
	if !json.Valid(text) { // so it is not a work's
		alias, text = SplitRowKey(rowKey)
	}
	var receipt Receipt
	if json.Unmarshal(text, &receipt) != nil || len(receipt.Edits) == 0 {
		return rowKey, false
	}
	receipt.Edits = nil
	text, _ = json.Marshal(receipt) // it has just been unmarshalled
	return slices.Concat(alias, text), true
}

// rowKey returns what the caller's key stores in its column row_key:
//
//	an insert               the encoded key of its row
//	a unit of work          a receipt
//	an update or a delete   its alias, if it has one, and then a receipt, if a reviewer has edited it
func (x *transaction) rowKey() ([]byte, error) {
	var receipt Receipt
	if len(x.Author.Edits) > 0 {
		receipt.Reviewer, receipt.Edits = x.Author.Reviewer, x.Author.Edits
	}
	switch {
	case x.IsWork:
		receipt.Rows = x.rowsForReceipt()
		return json.Marshal(receipt)
	case x.results[0].Op == row.Insert:
		return x.results[0].EncodeKey()
	case receipt.Edits == nil:
		return x.Key.Alias, nil
	}
	alias := x.Key.Alias
	if alias == nil {
		alias = x.Key.Fingerprint
	}
	text, err := json.Marshal(receipt)
	return slices.Concat(alias, text), err
}

func (x *transaction) rowsForReceipt() (rows []WrittenRow) {
	for n := range x.Changes {
		r := &x.results[n]
		if !r.Writes() {
			continue
		}
		written := WrittenRow{Table: r.Table.Name, Text: r.Text, Op: r.Op, Version: r.Version()}
		if !r.Table.HasIntegerKey() {
			written.Key, _ = r.EncodeKey() // without it, a replay tries the text
		}
		rows = append(rows, written)
	}
	return rows
}
