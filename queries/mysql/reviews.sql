-- name: InsertReview :exec
INSERT INTO occ_reviews (
  id, request, tenant, table_name, row_key, operation, seen_version, actor, model,
  attempts, idem_key, heading, proposal, state, reviewer, note, created_at, expires_at
) VALUES (
  ?, ?, ?, ?, ?, ?, ?, ?, ?,
  ?, ?, ?, ?, 'open', '', '',
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))),
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
);

-- name: FindReview :one
SELECT id FROM occ_reviews WHERE request = ?;

-- name: GetProposal :one
SELECT proposal FROM occ_reviews WHERE id = ?;

-- name: TenantReviews :many
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r FORCE INDEX (occ_reviews_tenant) LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.tenant = ? AND r.state = ? AND r.id < ?
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN k.op_id <> r.id
    ELSE TRUE
  END
ORDER BY r.id DESC LIMIT ?;

-- name: AllReviews :many
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r FORCE INDEX (occ_reviews_state) LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.state = ? AND r.id < ?
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN k.op_id <> r.id
    ELSE TRUE
  END
ORDER BY r.id DESC LIMIT ?;

-- name: GetReviews :many
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.id IN (sqlc.slice(ids));

-- name: ReviewsPastExpiry :many
SELECT id FROM occ_reviews FORCE INDEX (occ_reviews_expiry)
WHERE expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
ORDER BY expires_at DESC LIMIT 256;

-- name: CloseReview :execrows
UPDATE occ_reviews SET state = ?, reviewer = ?, note = ?, heading = ?, request = id, proposal = '',
  closed_at = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
WHERE id = ? AND state = 'open';

-- name: CloseReviews :exec
UPDATE occ_reviews SET state = ?, request = id, proposal = '',
  heading = CAST(JSON_REMOVE(CONVERT(heading USING utf8mb4), '$.reason') AS CHAR CHARACTER SET utf8mb4),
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
