-- name: PutReport :exec
INSERT INTO occ_contention (kind, name, report, expires_at)
VALUES (?, ?, ?, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED))
ON DUPLICATE KEY UPDATE report = VALUES(report), expires_at = VALUES(expires_at);

-- name: ListReports :many
SELECT report FROM occ_contention FORCE INDEX (PRIMARY)
WHERE kind = ? AND name > ? AND name < ?
  AND expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
ORDER BY name LIMIT 256;

-- name: DeleteExpiredReports :execrows
DELETE FROM occ_contention
WHERE expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
LIMIT 500;

-- name: EraseReports :execrows
DELETE FROM occ_contention
WHERE kind = ? AND name >= ? AND name < ?
LIMIT 500;
