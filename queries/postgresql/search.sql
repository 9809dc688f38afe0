-- Each search has one index to use. `+ 0` and `|| ''` keep the planner from choosing another.
-- Parameters are numbered, since sqlc would put a named OFFSET ahead of its LIMIT.

-- name: SearchEntriesByRow :many
SELECT * FROM occ_audit
WHERE table_name = $1 AND row_key = $2 AND id >= $3 AND id <= $4
  AND actor || '' >= $5::text AND actor || '' <= $6::text
  AND created_at + 0 >= $7::bigint AND created_at + 0 <= $8::bigint
  AND operation >= $9 AND operation <= $10
  AND op_id >= $11 AND op_id <= $12
ORDER BY id DESC LIMIT $13::bigint OFFSET $14::bigint;

-- name: SearchEntriesByActor :many
SELECT * FROM occ_audit
WHERE actor = $1 AND id >= $2 AND id <= $3
  AND table_name || '' >= $4::text AND table_name || '' <= $5::text
  AND created_at + 0 >= $6::bigint AND created_at + 0 <= $7::bigint
  AND operation >= $8 AND operation <= $9
  AND op_id >= $10 AND op_id <= $11
ORDER BY id DESC LIMIT $12::bigint OFFSET $13::bigint;

-- name: SearchEntriesByTable :many
SELECT * FROM occ_audit
WHERE table_name >= $1 AND table_name <= $2
  AND created_at + 0 >= $3::bigint AND created_at + 0 <= $4::bigint
  AND (created_at < $5 OR id <= $6)
  AND operation >= $7 AND operation <= $8
  AND op_id >= $9 AND op_id <= $10
ORDER BY created_at + 0 DESC, id DESC LIMIT $11::bigint OFFSET $12::bigint;

-- name: SearchEntriesByTime :many
SELECT * FROM occ_audit
WHERE table_name || '' >= $1::text AND table_name || '' <= $2::text
  AND created_at >= $3 AND created_at <= $4
  AND (created_at < $5 OR id <= $6)
  AND operation >= $7 AND operation <= $8
  AND op_id >= $9 AND op_id <= $10
ORDER BY created_at DESC, id DESC LIMIT $11::bigint OFFSET $12::bigint;

-- name: EntryOfTablesAt :many
SELECT id FROM occ_audit
WHERE table_name >= $1 AND table_name <= $2
ORDER BY table_name, row_key, id LIMIT 1 OFFSET $3::bigint;

-- name: EntriesJustBefore :many
SELECT id FROM occ_audit
WHERE created_at < $1
ORDER BY created_at DESC LIMIT 100;

-- name: EntriesJustAfter :many
SELECT id FROM occ_audit
WHERE created_at > $1
ORDER BY created_at LIMIT 100;
