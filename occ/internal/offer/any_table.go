package offer

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/occkit/occkit/occ"
	"github.com/occkit/occkit/occ/internal/projection"
)

// An AnyTable is a *[Table] of any row type. An [Action] has one for each of its offers.
type AnyTable interface {
	CheckTenant(ctx context.Context) error

	shown() ShownTable
	tableName() string
	tenantColumnName() string
	database() *occ.DB
	waitLimiter() *WaitLimiter
	nameColumns(err error) error

	isVisibleAny(ctx context.Context, row any) bool
	// These return occ.ErrNotFound for a row of which the caller is to learn nothing.
	showWritten(ctx context.Context, written occ.WrittenRow, isReplay bool) (WrittenRow, error)
	showPreview(ctx context.Context, row occ.PreviewRow) (PreviewRow, error)
}

func (t *Table[Row, Key, DBTX]) tableName() string         { return t.Name }
func (t *Table[Row, Key, DBTX]) tenantColumnName() string  { return t.tenantColumn }
func (t *Table[Row, Key, DBTX]) database() *occ.DB         { return t.source.DB() }
func (t *Table[Row, Key, DBTX]) waitLimiter() *WaitLimiter { return t.Waits }

// A ShownTable is what callers see of a table.
type ShownTable struct {
	Name string
	Read []projection.Field
	Key  []projection.Field // nil unless all of its columns are in Read
}

func (t *Table[Row, Key, DBTX]) shown() ShownTable {
	shown := ShownTable{Name: t.Name, Read: t.View.Read}
	if t.View.ListsKey() {
		shown.Key = t.View.Key
	}
	return shown
}

// isVisibleAny hides a row of another Go type, about which Visible cannot be asked.
func (t *Table[Row, Key, DBTX]) isVisibleAny(ctx context.Context, value any) bool {
	if t.visible == nil {
		return true
	}
	row, ok := value.(Row)
	return ok && t.visible(ctx, row)
}

// A WrittenRow is one row that an action has written.
type WrittenRow struct {
	Table string `json:"table"`
	Op    occ.Op `json:"op"`
	// Key is set for a deleted row, if the offer lists the key's columns.
	Key json.RawMessage `json:"key,omitempty"`
	// ShownRow is any other row, as it is now. Someone may have written it since the action did.
	ShownRow
}

func (t *Table[Row, Key, DBTX]) showWritten(ctx context.Context, written occ.WrittenRow, isReplay bool) (WrittenRow, error) {
	key, ok := t.source.KeyOf(written)
	if !ok { // a replay, after the key's type has changed
		return WrittenRow{}, occ.ErrNotFound
	}
	if written.Op == occ.OpDelete {
		return t.showDeleted(key, isReplay)
	}
	shown, err := t.Get(ctx, key)
	return WrittenRow{Table: t.Name, Op: written.Op, ShownRow: shown}, err
}

// showDeleted cannot ask Visible about the row, which is gone. The caller's own run has found only
// rows that it may see. But a replay may be of an approval, which finds any.
func (t *Table[Row, Key, DBTX]) showDeleted(key Key, isReplay bool) (deleted WrittenRow, err error) {
	if isReplay && t.visible != nil {
		return WrittenRow{}, occ.ErrNotFound
	}
	deleted = WrittenRow{Table: t.Name, Op: occ.OpDelete}
	if t.View.ListsKey() {
		deleted.Key, err = t.View.ShowKey(key)
	}
	return deleted, err
}

// A PreviewRow is one row that an action would write.
type PreviewRow struct {
	Table string `json:"table"`
	Op    occ.Op `json:"op"`
	// Changed names the listed columns that an update would change.
	Changed []string `json:"changed,omitempty"`
	// Old is absent for an insert. New is absent for a delete, and for a row that the action would hide.
	Old json.RawMessage `json:"old,omitempty"`
	New json.RawMessage `json:"new,omitempty"`
}

func (t *Table[Row, Key, DBTX]) showPreview(ctx context.Context, row occ.PreviewRow) (PreviewRow, error) {
	before, err := t.showIfVisible(ctx, row.Old)
	if err != nil {
		return PreviewRow{}, err
	}
	after, err := t.showIfVisible(ctx, row.New)
	if err != nil {
		return PreviewRow{}, err
	}
	// A row that exists is judged as it is now. A new one can only be judged as it would be.
	isHidden := before == nil
	if row.Op == occ.OpInsert {
		isHidden = after == nil
	}
	if isHidden {
		return PreviewRow{}, occ.ErrNotFound
	}

	shown := PreviewRow{Table: t.Name, Op: row.Op, Old: before, New: after}
	if before != nil && after != nil {
		shown.Changed = t.View.ListedAmong(row.Columns)
	}
	return shown, nil
}

// showIfVisible returns the listed columns of a Row, or nil if value is nil or the row is hidden.
func (t *Table[Row, Key, DBTX]) showIfVisible(ctx context.Context, value any) (json.RawMessage, error) {
	row, ok := value.(Row)
	if !ok {
		return nil, nil
	}
	shown, err := t.Show(ctx, &row)
	if errors.Is(err, occ.ErrNotFound) {
		return nil, nil
	}
	return shown.Row, err
}
