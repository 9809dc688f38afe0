package occ

import (
	"encoding/json"
	"time"

	"github.com/occkit/occkit/occ/internal/auditlog"
	"github.com/occkit/occkit/occ/internal/session"
)

// An Entry is one write in the audit trail. An entry of [OpOutside] has only a
// row and its versions.
type Entry struct {
	Tenant string `json:"tenant,omitempty"`
	Table  string `json:"table"`
	// Key is the row's key as text: integers in decimal, bytes in hex, and the parts
	// of a composite key joined by commas. Text that is empty, or that has a quote, a
	// backslash, a control character or in a composite key a comma, is quoted as in Go.
	Key string `json:"key"`
	Op  Op     `json:"op"`
	// VersionBefore and VersionAfter are the row's versions. They are 0 where there was no row.
	VersionBefore int64 `json:"version_before"`
	VersionAfter  int64 `json:"version_after"`

	// Commit identifies the commit, and is the same in all of its entries. Reverts is the Commit that this one
	// has undone, if it is from [DB.Revert].
	Commit  string `json:"commit,omitempty"`
	Reverts string `json:"reverts,omitempty"`

	Time     time.Time `json:"time,omitzero"` // by the database's clock
	Actor    Actor     `json:"actor,omitzero"`
	Reviewer string    `json:"reviewer,omitempty"` // who approved it, if it went to review
	Override bool      `json:"override,omitempty"` // whether it used [Override]
	Attempts int       `json:"attempts,omitempty"`
	Reason   string    `json:"reason,omitempty"` // from [Explain] or [Override]

	// Action names the [Action] that made the write, and Edits lists what Reviewer changed in its input.
	Action string `json:"action,omitempty"`
	Edits  []Edit `json:"edits,omitempty"`

	IdempotencyKey string `json:"idempotency_key,omitempty"`

	// Columns names what an update changed.
	Columns []string `json:"columns,omitempty"`
	// Old and New hold the values, as plain JSON, of those columns in
	// [TableConfig.AuditValues] that the write inserted, changed or deleted.
	Old map[string]json.RawMessage `json:"old,omitempty"`
	New map[string]json.RawMessage `json:"new,omitempty"`
	// Erased reports that its values and its reason have been erased.
	Erased bool `json:"erased,omitempty"`
}

func entryOf(s session.Session, e auditlog.Entry) Entry {
	entry := Entry{
		Table:          e.TableName,
		Key:            e.RowKey,
		Op:             Op(e.Operation),
		VersionBefore:  e.VersionBefore,
		VersionAfter:   e.VersionAfter,
		Commit:         e.CommitID(),
		Reverts:        e.Reverts,
		Time:           time.UnixMicro(e.CreatedAt).UTC(),
		Actor:          Actor{e.Actor, e.Model},
		Reviewer:       e.Reviewer,
		Override:       e.Overridden,
		Attempts:       int(e.Attempts),
		Reason:         e.Reason,
		Action:         e.Action,
		Edits:          editsOf(e.Edits),
		IdempotencyKey: string(e.IdemKey),
		Columns:        e.Columns,
		Old:            e.Old,
		New:            e.New,
		Erased:         e.Erased,
	}
	if !e.Inherited {
		entry.Tenant = s.Scope.Tenant()
	}
	return entry
}

// gap stands for the writes that took a row from an entry to a version.
func gap(from Entry, to int64) Entry {
	return Entry{Tenant: from.Tenant, Table: from.Table, Key: from.Key, Op: OpOutside, VersionBefore: from.VersionAfter, VersionAfter: to}
}
