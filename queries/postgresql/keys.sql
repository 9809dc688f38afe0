-- name: InsertKey :exec
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (@idem_key, @fingerprint, @op_id, @row_key, @version, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint);

-- name: GetKey :one
SELECT * FROM occ_keys WHERE idem_key = @idem_key;

-- name: GetKeyToReplay :one
SELECT idem_key, fingerprint, op_id, row_key, version, expires_at, (current_setting('synchronous_standby_names') <> '')::int::bigint AS standby
FROM occ_keys WHERE idem_key = @idem_key;

-- name: GetKeys :many
SELECT * FROM occ_keys WHERE idem_key = ANY ((SELECT string_to_array(sqlc.arg(idem_keys)::text, ','))::bytea[]);

-- name: ExtendKeys :exec
UPDATE occ_keys SET expires_at = GREATEST(expires_at, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint)
WHERE idem_key = ANY (string_to_array(sqlc.arg(idem_keys)::text, ',')::bytea[]);

-- name: DeleteKey :exec
DELETE FROM occ_keys WHERE idem_key = @idem_key AND fingerprint = @fingerprint;

-- name: DeleteExpiredKeys :execrows
-- The key of an Acquire starts its row_key with the name of its lease, and stays while that is held.
DELETE FROM occ_keys WHERE idem_key = ANY (ARRAY(
  SELECT o.idem_key FROM occ_keys o
  WHERE o.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    AND NOT EXISTS (SELECT 1 FROM occ_leases l WHERE l.name = substr(o.row_key, 1, 32) AND l.holder <> '')
  ORDER BY o.expires_at
  LIMIT 500
  FOR UPDATE OF o SKIP LOCKED -- or it would delete one that is being extended
));

-- name: EraseKeys :execrows
DELETE FROM occ_keys WHERE idem_key IN (
  SELECT o.idem_key FROM occ_keys o
  WHERE o.idem_key >= @low AND o.idem_key < @high
  LIMIT 500
);
