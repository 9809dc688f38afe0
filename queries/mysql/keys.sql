-- name: InsertKey :exec
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (?, ?, ?, ?, ?, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED));

-- name: GetKey :one
SELECT * FROM occ_keys WHERE idem_key = ?;

-- name: GetKeyToReplay :one
SELECT idem_key, fingerprint, op_id, row_key, version, expires_at, CAST(0 AS SIGNED) AS standby
FROM occ_keys WHERE idem_key = ?;

-- name: GetKeys :many
SELECT * FROM occ_keys WHERE idem_key IN (sqlc.slice(idem_keys));

-- name: ExtendKeys :exec
UPDATE occ_keys SET expires_at = GREATEST(expires_at, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED))
WHERE idem_key IN (sqlc.slice(idem_keys));

-- name: DeleteKey :exec
DELETE FROM occ_keys WHERE idem_key = ? AND fingerprint = ?;

-- name: DeleteExpiredKeys :execrows
-- The key of an Acquire starts its row_key with the name of its lease, and stays while that is held.
DELETE FROM occ_keys
WHERE occ_keys.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
  AND (SELECT count(*) FROM occ_leases l WHERE l.name = SUBSTR(occ_keys.row_key, 1, 32) AND l.holder <> '') = 0
LIMIT 500;

-- name: EraseKeys :execrows
DELETE FROM occ_keys
WHERE idem_key >= ? AND idem_key < ?
LIMIT 500;
