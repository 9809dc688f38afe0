-- name: InsertKey :exec
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (@idem_key, @fingerprint, @op_id, @row_key, @version, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint);

-- name: GetKey :one
SELECT * FROM occ_keys WHERE idem_key = @idem_key;

-- name: GetKeys :many
SELECT * FROM occ_keys WHERE idem_key = ANY ((SELECT string_to_array(sqlc.arg(idem_keys)::text, ','))::bytea[]);

-- name: DeleteKey :exec
DELETE FROM occ_keys WHERE idem_key = @idem_key AND fingerprint = @fingerprint;

-- name: DeleteExpiredKeys :execrows
DELETE FROM occ_keys WHERE idem_key = ANY (ARRAY(
  SELECT o.idem_key FROM occ_keys o
  WHERE o.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
  ORDER BY o.expires_at
  LIMIT 500
));

-- name: EraseKeys :execrows
DELETE FROM occ_keys WHERE idem_key IN (
  SELECT o.idem_key FROM occ_keys o
  WHERE o.idem_key >= @low AND o.idem_key < @high
  LIMIT 500
);
