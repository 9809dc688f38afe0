-- name: InsertKey :exec
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (?, ?, ?, ?, ?, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED));

-- name: GetKey :one
SELECT * FROM occ_keys WHERE idem_key = ?;

-- name: GetKeys :many
SELECT * FROM occ_keys WHERE idem_key IN (sqlc.slice(idem_keys));

-- name: DeleteKey :exec
DELETE FROM occ_keys WHERE idem_key = ? AND fingerprint = ?;

-- name: DeleteExpiredKeys :execrows
DELETE FROM occ_keys
WHERE expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
LIMIT 500;

-- name: EraseKeys :execrows
DELETE FROM occ_keys
WHERE idem_key >= ? AND idem_key < ?
LIMIT 500;
