-- name: InsertEntry :exec
INSERT INTO occ_audit (
  op_id, table_name, row_key, operation, version_before, version_after, actor, model,
  reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at
) VALUES (
  @op_id, @table_name, @row_key, @operation, @version_before, @version_after, @actor, @model,
  @reviewer, @overridden, @attempts, @idem_key, @changed, @changed_values, @reason,
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint
);

-- name: RowEntries :many
SELECT * FROM occ_audit
WHERE table_name = @table_name AND row_key = @row_key AND id <= @id
ORDER BY id DESC LIMIT sqlc.arg(n)::bigint;

-- name: RowEntrySummaries :many
SELECT id, op_id, operation, version_before, version_after, changed, created_at FROM occ_audit
WHERE table_name = @table_name AND row_key = @row_key AND id <= @id
ORDER BY id DESC LIMIT sqlc.arg(n)::bigint;

-- name: CurrentRowEntries :many
SELECT id FROM occ_audit
WHERE table_name = @table_name AND row_key = @row_key
ORDER BY id DESC LIMIT 100;

-- name: CurrentTouchAfter :one
SELECT id FROM occ_audit
WHERE table_name = @table_name AND row_key = @row_key AND id > @id AND (operation = 'touch' OR changed_values LIKE '%"touch":true%')
LIMIT 1;

-- name: ActorEntries :many
SELECT * FROM occ_audit
WHERE actor = @actor AND id <= @id
ORDER BY id DESC LIMIT sqlc.arg(n)::bigint;

-- name: DeleteOldEntries :execrows
DELETE FROM occ_audit WHERE (table_name, row_key, id) IN (
  SELECT o.table_name, o.row_key, o.id FROM occ_audit o
  WHERE o.created_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint - sqlc.arg(age)::bigint
  ORDER BY o.created_at
  LIMIT 500
);

-- name: EraseEntries :execrows
DELETE FROM occ_audit WHERE (table_name, row_key, id) IN (
  SELECT o.table_name, o.row_key, o.id FROM occ_audit o
  WHERE o.actor >= @low AND o.actor < @high
  LIMIT 500
);
