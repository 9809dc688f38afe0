-- name: InsertKey :exec
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (?, ?, ?, ?, ?, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER));

-- name: GetKey :one
SELECT * FROM occ_keys WHERE idem_key = ?;

-- name: GetKeys :many
SELECT * FROM occ_keys WHERE idem_key IN (sqlc.slice(idem_keys));

-- name: DeleteKey :exec
DELETE FROM occ_keys WHERE idem_key = ? AND fingerprint = ?;

-- name: DeleteExpiredKeys :execrows
DELETE FROM occ_keys WHERE idem_key IN (
  SELECT o.idem_key FROM occ_keys o
  WHERE o.expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER)
  LIMIT 500
);

-- name: EraseKeys :execrows
DELETE FROM occ_keys WHERE idem_key IN (
  SELECT o.idem_key FROM occ_keys o
  WHERE o.idem_key >= ? AND o.idem_key < ?
  LIMIT 500
);
