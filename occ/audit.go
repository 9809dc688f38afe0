package occ

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/occkit/occkit/occ/driver"
	"github.com/occkit/occkit/occ/internal/plain"
)

// An Entry is one write in the audit trail. An entry of [OpOutside] has only a
// row and its versions.
type Entry struct {
	Table string `json:"table"`
	// Key is the row's key as text: integers in decimal, bytes in hex, and the parts
	// of a composite key joined by commas. Text that is empty, or that has a quote, a
	// backslash, a control character or in a composite key a comma, is quoted as in Go.
	Key string `json:"key"`
	Op  Op     `json:"op"`
	// VersionBefore and VersionAfter are the row's versions. They are 0 where there was no row.
	VersionBefore int64 `json:"version_before"`
	VersionAfter  int64 `json:"version_after"`

	Time     time.Time `json:"time,omitzero"` // by the database's clock
	Actor    Actor     `json:"actor,omitzero"`
	Reviewer string    `json:"reviewer,omitempty"` // who approved it, if it went to review
	Override bool      `json:"override,omitempty"` // whether it used [Override]
	Attempts int       `json:"attempts,omitempty"`
	Reason   string    `json:"reason,omitempty"` // from [Explain] or [Override]

	IdempotencyKey string `json:"idempotency_key,omitempty"`

	// Columns names what an update changed.
	Columns []string `json:"columns,omitempty"`
	// Old and New hold the values, as plain JSON, of those columns in
	// [TableConfig.AuditValues] that the write inserted, changed or deleted.
	Old map[string]json.RawMessage `json:"old,omitempty"`
	New map[string]json.RawMessage `json:"new,omitempty"`
}

// auditedValues is the stored form of Entry.Old and Entry.New.
type auditedValues struct {
	Old map[string]json.RawMessage `json:"old,omitempty"`
	New map[string]json.RawMessage `json:"new,omitempty"`
}

// entry returns the audit row of a change.
func (s *send) entry(ch *change) *driver.Entry {
	t := ch.table
	e := &driver.Entry{
		OpID: s.id, TableName: t.name, RowKey: ch.text, Operation: string(ch.op),
		VersionBefore: t.versionOf(ch.seen), VersionAfter: ch.versionAfter(),
		Actor: s.actor.ID, Model: s.actor.Model, Overridden: s.override,
		Attempts: int64(s.attempts), IdemKey: []byte{}, Reason: s.decision.why(),
	}
	if s.key != nil {
		e.IdemKey = append(e.IdemKey, s.key.given...)
	}
	if s.approves != nil {
		e.Reviewer = s.approves.reviewer
	}
	if len(ch.columns) > 0 {
		e.Changed = marshal(t.names(ch.columns))
	}
	if values := (auditedValues{ch.audited(ch.seen), ch.audited(ch.stored)}); values.Old != nil || values.New != nil {
		e.ChangedValues = marshal(values)
	}
	return e
}

// audited returns the values to record from one side of a change.
func (ch *change) audited(row reflect.Value) (values map[string]json.RawMessage) {
	for _, i := range ch.table.auditValues {
		if !row.IsValid() || ch.op != OpInsert && ch.op != OpDelete && !slices.Contains(ch.columns, i) {
			continue
		}
		column := ch.table.columns[i]
		data, err := plain.Marshal(row.Field(i).Interface(), column.JSON)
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

// marshal is for values whose types cannot fail to marshal.
func marshal(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func entryOf(row driver.Entry) Entry {
	e := Entry{
		Table: row.TableName, Key: row.RowKey, Op: Op(row.Operation), VersionBefore: row.VersionBefore, VersionAfter: row.VersionAfter,
		Time: time.UnixMicro(row.CreatedAt).UTC(), Actor: Actor{row.Actor, row.Model}, Reviewer: row.Reviewer,
		Override: row.Overridden, Attempts: int(row.Attempts), Reason: row.Reason, IdempotencyKey: string(row.IdemKey),
	}
	// Both are empty text where there is nothing to say.
	var values auditedValues
	_ = json.Unmarshal([]byte(row.Changed), &e.Columns)
	_ = json.Unmarshal([]byte(row.ChangedValues), &values)
	e.Old, e.New = values.Old, values.New
	return e
}
