package postgres

import (
	"strconv"
	"strings"

	"github.com/occkit/occkit/occ/driver"
)

const now = "(date_part('epoch', statement_timestamp()) * 1e6)::bigint"

// record makes one statement of an update, InsertKey and InsertEntry. Both
// inserts select from the update's result, so they happen only if it does. The
// key's insert is a plain one: were it to skip a duplicate, the update would stand.
func record(update string, args []any, r *driver.Record) (string, []any) {
	var b strings.Builder
	b.Grow(len(update) + 800)
	args = append(make([]any, 0, len(args)+18), args...)
	// add writes text, with a parameter for the next value in place of each ?.
	add := func(text string, values ...any) {
		for _, v := range values {
			before, after, _ := strings.Cut(text, "?")
			args, text = append(args, v), after
			b.WriteString(before)
			b.WriteByte('$')
			b.WriteString(strconv.Itoa(len(args)))
		}
		b.WriteString(text)
	}
	version := `"` + strings.ReplaceAll(r.VersionColumn, `"`, `""`) + `"`

	add("WITH occ_row AS (\n")
	add(update)
	if k := r.Key; k != nil {
		add(`), occ_key AS (
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, expires_at, version)
SELECT ?::bytea, ?::bytea, ?::bytea, ?::bytea, `+now+` + ?::bigint, `,
			k.IdemKey, k.Fingerprint, k.OpID, k.RowKey, r.KeyTTL)
		add(version)
		add(" FROM occ_row\n")
	}
	if e := r.Entry; e != nil {
		add(`), occ_entry AS (
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, actor, model, reviewer,
  overridden, attempts, idem_key, changed, changed_values, reason, created_at, version_after)
SELECT ?::bytea, ?::text, ?::text, ?::text, ?::bigint, ?::text, ?::text, ?::text,
  ?::boolean, ?::bigint, ?::bytea, ?::text, ?::text, ?::text, `+now+`, `,
			e.OpID, e.TableName, e.RowKey, e.Operation, e.VersionBefore, e.Actor, e.Model, e.Reviewer,
			e.Overridden, e.Attempts, e.IdemKey, e.Changed, e.ChangedValues, e.Reason)
		add(version)
		add(" FROM occ_row\n")
	}
	add(")\nSELECT * FROM occ_row")
	return b.String(), args
}
