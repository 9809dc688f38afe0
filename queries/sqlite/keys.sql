-- name: InsertKey :exec
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (?, ?, ?, ?, ?, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER));

-- name: GetKey :one
SELECT * FROM occ_keys WHERE idem_key = ?;

-- name: GetKeyToReplay :one
SELECT idem_key, fingerprint, op_id, row_key, version, expires_at, CAST(0 AS INTEGER) AS standby
FROM occ_keys WHERE idem_key = ?;

-- name: GetKeys :many
SELECT * FROM occ_keys WHERE idem_key IN (sqlc.slice(idem_keys));

-- name: ExtendKeys :exec
UPDATE occ_keys SET expires_at = max(expires_at, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER))
WHERE idem_key IN (sqlc.slice(idem_keys));

-- name: DeleteKey :exec
DELETE FROM occ_keys WHERE idem_key = ? AND fingerprint = ?;

-- name: DeleteExpiredKeys :execrows
-- The key of an Acquire starts its row_key with the name of its lease, and stays while that is held.
DELETE FROM occ_keys WHERE idem_key IN (
  SELECT o.idem_key FROM occ_keys o
  WHERE o.expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER)
    AND NOT EXISTS (SELECT 1 FROM occ_leases l WHERE l.name = substr(o.row_key, 1, 32) AND l.holder <> x'')
  LIMIT 500
);

-- name: EraseKeys :execrows
DELETE FROM occ_keys WHERE idem_key IN (
  SELECT o.idem_key FROM occ_keys o
  WHERE o.idem_key >= ? AND o.idem_key < ?
  LIMIT 500
);
