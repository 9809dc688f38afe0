package occ

import "github.com/occkit/occkit/occ/internal/commit"

// A WorkResult is a committed [DB.Work] or [Action].
type WorkResult struct {
	Attempts int  // as in [Result]
	Replayed bool // as in [Result]
	// Rows lists the rows that the decision wrote, in the order of writing. A replay has those of the
	// first run or, for an action that waited for a person, of its approval.
	Rows []WrittenRow
	// Edited is set on the replay of an action whose input a reviewer has edited.
	Edited *Edited
}

// A WrittenRow is one row of a [WorkResult]. [Table.KeyOf] gives its key in the table's own type.
type WrittenRow struct {
	Table, Key string // as in [Entry]
	Op         Op     // OpInsert, OpUpdate, OpDelete or OpTouch
	// Version is the version that was committed, or 0 for a delete.
	Version int64

	// key is the key itself, unless Key gives that back. A replay has only encodedKey.
	key        any
	encodedKey []byte
}

// KeyOf returns the key of a row that a work or an action has written. It reports false for a row
// of another table.
func (t *Table[Row, Key, DBTX]) KeyOf(r WrittenRow) (key Key, ok bool) {
	if r.Table != t.def.Name {
		return key, false
	}
	if r.key != nil {
		key, ok = r.key.(Key)
		return key, ok
	}
	ref, ok := t.def.RefOfRecord(r.encodedKey, r.Key)
	if !ok {
		return key, false
	}
	key, ok = ref.Key.(Key)
	return key, ok
}

func (c *call) workResult(err error) (WorkResult, error) {
	if err != nil {
		return WorkResult{Attempts: c.attempts}, err
	}
	return WorkResult{Attempts: c.attempts, Replayed: c.result.replayed, Rows: c.result.rows, Edited: c.result.edited}, nil
}

func writtenRows(results []commit.Result) (rows []WrittenRow) {
	for i := range results {
		r := &results[i]
		if !r.Writes() {
			continue
		}
		written := WrittenRow{Table: r.Table.Name, Key: r.Text, Op: Op(r.Op), Version: r.Version()}
		if !r.Table.HasIntegerKey() {
			written.key = r.Key
		}
		rows = append(rows, written)
	}
	return rows
}

func replayedRows(receipt commit.Receipt) (rows []WrittenRow) {
	for _, r := range receipt.Rows {
		rows = append(rows, WrittenRow{Table: r.Table, Key: r.Text, Op: Op(r.Op), Version: r.Version, encodedKey: r.Key})
	}
	return rows
}
