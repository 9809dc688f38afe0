-- name: InsertReview :exec
INSERT INTO occ_reviews (
  id, request, tenant, table_name, row_key, operation, seen_version, actor, model,
  attempts, idem_key, heading, proposal, state, indexed_state, reviewer, note, created_at, expires_at
) VALUES (
  ?, ?, ?, ?, ?, ?, ?, ?, ?,
  ?, ?, ?, ?, 'open', 'open', '', '',
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))),
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
);

-- name: FindReview :one
SELECT id FROM occ_reviews WHERE request = ?;

-- name: GetProposal :one
SELECT proposal FROM occ_reviews WHERE id = ?;

-- name: GetReviews :many
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.id IN (sqlc.slice(ids));

-- name: CloseReview :execrows
UPDATE occ_reviews SET state = ?, reviewer = ?, note = ?, heading = ?, request = id, proposal = '',
  closed_at = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
WHERE id = ? AND state = 'open';

-- name: CloseReviews :exec
UPDATE occ_reviews SET state = ?, request = id, proposal = '',
  heading = CAST(JSON_REMOVE(CONVERT(heading USING utf8mb4), '$.reason', '$.settings') AS CHAR CHARACTER SET utf8mb4),
  closed_at = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
WHERE id IN (sqlc.slice(ids)) AND state = 'open';

-- name: DeleteOldReviews :execrows
DELETE FROM occ_reviews
WHERE state <> 'open' AND expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) - CAST(? AS SIGNED)
LIMIT 500;

-- name: EraseReviews :execrows
DELETE FROM occ_reviews
WHERE (tenant = ? OR tenant = 'm') AND (tenant <> 'm' OR LOCATE(sqlc.arg(mark), heading) > 0)
LIMIT 500;
