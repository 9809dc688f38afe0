-- name: PutReport :exec
INSERT INTO occ_contention (kind, name, report, expires_at)
VALUES (@kind, @name, @report, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint)
ON CONFLICT (kind, name) DO UPDATE SET report = excluded.report, expires_at = excluded.expires_at;

-- name: ListReports :many
SELECT report FROM occ_contention
WHERE kind = @kind AND name > @low AND name < @high
  AND expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(remaining)::bigint
ORDER BY name LIMIT 256;

-- name: DeleteExpiredReports :execrows
DELETE FROM occ_contention WHERE (kind, name) IN (
  SELECT o.kind, o.name FROM occ_contention o
  WHERE o.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
  LIMIT 500
  FOR UPDATE SKIP LOCKED -- or it would delete one that is being replaced
);

-- name: EraseReports :execrows
DELETE FROM occ_contention WHERE (kind, name) IN (
  SELECT o.kind, o.name FROM occ_contention o
  WHERE o.kind = @kind AND o.name >= @low AND o.name < @high
  LIMIT 500
);
