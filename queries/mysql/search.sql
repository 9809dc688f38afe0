-- name: SearchEntriesByRow :many
SELECT * FROM occ_audit FORCE INDEX (occ_audit_row)
WHERE table_name = ? AND row_key = ? AND id >= ? AND id <= ?
  AND actor >= ? AND actor <= ?
  AND created_at >= ? AND created_at <= ?
  AND operation >= ? AND operation <= ?
  AND op_id >= ? AND op_id <= ?
ORDER BY id DESC LIMIT ? OFFSET ?;

-- name: SearchEntriesByActor :many
SELECT * FROM occ_audit FORCE INDEX (occ_audit_actor)
WHERE actor = ? AND id >= ? AND id <= ?
  AND table_name >= ? AND table_name <= ?
  AND created_at >= ? AND created_at <= ?
  AND operation >= ? AND operation <= ?
  AND op_id >= ? AND op_id <= ?
ORDER BY id DESC LIMIT ? OFFSET ?;

-- name: SearchEntriesByTable :many
SELECT * FROM occ_audit FORCE INDEX (occ_audit_row)
WHERE table_name >= ? AND table_name <= ?
  AND created_at >= ? AND created_at <= ?
  AND (created_at < ? OR id <= ?)
  AND operation >= ? AND operation <= ?
  AND op_id >= ? AND op_id <= ?
ORDER BY created_at DESC, id DESC LIMIT ? OFFSET ?;

-- name: SearchEntriesByTime :many
SELECT * FROM occ_audit FORCE INDEX (occ_audit_age)
WHERE table_name >= ? AND table_name <= ?
  AND created_at >= ? AND created_at <= ?
  AND (created_at < ? OR id <= ?)
  AND operation >= ? AND operation <= ?
  AND op_id >= ? AND op_id <= ?
ORDER BY created_at DESC, id DESC LIMIT ? OFFSET ?;

-- name: EntryOfTablesAt :many
SELECT id FROM occ_audit FORCE INDEX (occ_audit_row)
WHERE table_name >= ? AND table_name <= ?
ORDER BY table_name, row_key, id LIMIT 1 OFFSET ?;

-- name: EntriesJustBefore :many
SELECT id FROM occ_audit FORCE INDEX (occ_audit_age)
WHERE created_at < ?
ORDER BY created_at DESC LIMIT 100;

-- name: EntriesJustAfter :many
SELECT id FROM occ_audit FORCE INDEX (occ_audit_age)
WHERE created_at > ?
ORDER BY created_at LIMIT 100;
