package catalog

import (
	"context"

	"github.com/occkit/occkit/occ/driver"
)

// The queries for the foreign keys that refer to a table. Each has a row for each column of a key, in order:
// an id for the key, the referring table's schema and name, whether a delete cascades, the column, and
// the parent's column.
const (
	// A partition has a copy of each of its parent's keys.
	postgresReferrers = `
SELECT k.oid::text, nspname::text, relname::text, (confdeltype NOT IN ('a', 'r'))::int::text, child.attname::text, parent.attname::text
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace,
  unnest(conkey, confkey) WITH ORDINALITY u (child_number, parent_number, place), pg_attribute child, pg_attribute parent
WHERE contype = 'f' AND confrelid = ` + postgresTable + ` AND conparentid = 0
  AND child.attrelid = conrelid AND child.attnum = child_number AND parent.attrelid = confrelid AND parent.attnum = parent_number
ORDER BY k.oid, place`

	// Privileges may hide a key's rule, which then counts as cascading.
	mysqlReferrers = `
SELECT CONCAT(k.table_schema, '.', k.table_name, '.', k.constraint_name) AS id, k.table_schema, k.table_name,
  NOT EXISTS (
    SELECT 1 FROM information_schema.referential_constraints r
    WHERE r.constraint_schema = k.constraint_schema AND r.table_name = k.table_name AND r.constraint_name = k.constraint_name
      AND r.delete_rule IN ('RESTRICT', 'NO ACTION')),
  k.column_name, k.referenced_column_name
FROM information_schema.key_column_usage k
WHERE k.referenced_table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND k.referenced_table_name = ?
ORDER BY id, k.ordinal_position`

	// A key that names no columns of its parent refers to the primary key.
	sqliteReferrers = `
SELECT t.name || '.' || k.id, t.schema, t.name, k.on_delete NOT IN ('RESTRICT', 'NO ACTION'), k."from",
  coalesce(k."to", (SELECT name FROM pragma_table_info(?2, t.schema) WHERE pk = k.seq + 1))
FROM pragma_table_list t, pragma_foreign_key_list(t.name, t.schema) k
WHERE t.schema = ` + sqliteSchema + ` AND t.type = 'table' AND k."table" = ?2 COLLATE NOCASE
ORDER BY t.name, k.id, k.seq`
)

// Referrers returns the foreign keys that refer to a table.
func (e Engine) Referrers(ctx context.Context, query Query, schema, name string) (keys []driver.ForeignKey, _ error) {
	rows, err := query(ctx, e.referrers, schema, name)
	for i, row := range rows {
		startsKey := i == 0 || row[0] != rows[i-1][0]
		if startsKey {
			keys = append(keys, driver.ForeignKey{Schema: row[1], Table: row[2], Cascades: isTrue(row[3])})
		}
		key := &keys[len(keys)-1]
		key.Columns = append(key.Columns, row[4])
		key.ParentColumns = append(key.ParentColumns, row[5])
	}
	return keys, err
}
