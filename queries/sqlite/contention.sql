-- name: PutReport :exec
INSERT INTO occ_contention (kind, name, report, expires_at)
VALUES (?, ?, ?, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER))
ON CONFLICT (kind, name) DO UPDATE SET report = excluded.report, expires_at = excluded.expires_at;

-- name: ListReports :many
SELECT report FROM occ_contention
WHERE kind = ? AND name > ? AND name < ?
  AND expires_at >= CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
ORDER BY name LIMIT 256;

-- name: DeleteExpiredReports :execrows
DELETE FROM occ_contention WHERE (kind, name) IN (
  SELECT o.kind, o.name FROM occ_contention o
  WHERE o.expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER)
  LIMIT 500
);

-- name: EraseReports :execrows
DELETE FROM occ_contention WHERE (kind, name) IN (
  SELECT o.kind, o.name FROM occ_contention o
  WHERE o.kind = ? AND o.name >= ? AND o.name < ?
  LIMIT 500
);
