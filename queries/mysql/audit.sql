-- name: InsertEntry :exec
INSERT INTO occ_audit (
  op_id, table_name, row_key, operation, version_before, version_after, actor, model,
  reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at
) VALUES (
  ?, ?, ?, ?, ?, ?, ?, ?,
  ?, ?, ?, ?, ?, ?, ?,
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
);

-- name: RowEntries :many
SELECT * FROM occ_audit FORCE INDEX (occ_audit_row)
WHERE table_name = ? AND row_key = ? AND id <= ?
ORDER BY id DESC LIMIT ?;

-- name: RowEntrySummaries :many
SELECT id, op_id, operation, version_before, version_after, changed, created_at FROM occ_audit FORCE INDEX (occ_audit_row)
WHERE table_name = ? AND row_key = ? AND id <= ?
ORDER BY id DESC LIMIT ?;

-- name: CurrentRowEntries :many
SELECT id FROM occ_audit FORCE INDEX (occ_audit_row)
WHERE table_name = ? AND row_key = ?
ORDER BY id DESC LIMIT 100 LOCK IN SHARE MODE;

-- name: CurrentTouchAfter :one
SELECT id FROM occ_audit FORCE INDEX (occ_audit_row)
WHERE table_name = ? AND row_key = ? AND id > ? AND (operation = 'touch' OR changed_values LIKE '%"touch":true%')
LIMIT 1 LOCK IN SHARE MODE;

-- name: ActorEntries :many
SELECT * FROM occ_audit FORCE INDEX (occ_audit_actor)
WHERE actor = ? AND id <= ?
ORDER BY id DESC LIMIT ?;

-- name: DeleteOldEntries :execrows
DELETE FROM occ_audit
WHERE created_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) - CAST(? AS SIGNED)
LIMIT 500;

-- name: EraseEntries :execrows
DELETE FROM occ_audit
WHERE actor >= ? AND actor < ?
LIMIT 500;
