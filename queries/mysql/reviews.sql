-- name: InsertReview :exec
INSERT INTO occ_reviews (
  id, request, table_name, row_key, operation, seen_version, actor, model,
  attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at
) VALUES (
  ?, ?, ?, ?, ?, ?, ?, ?,
  ?, ?, ?, 'open', '', '',
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))),
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
);

-- name: GetReview :one
SELECT * FROM occ_reviews WHERE id = ?;

-- name: FindReview :one
SELECT id FROM occ_reviews WHERE request = ?;

-- name: ListReviews :many
SELECT * FROM occ_reviews WHERE state = ? AND id < ? ORDER BY id DESC LIMIT 100;

-- name: CloseReview :execrows
UPDATE occ_reviews SET state = ?, reviewer = ?, note = ?, request = id, proposal = ''
WHERE id = ? AND state = 'open';

-- name: ExpiredReviews :many
SELECT id FROM occ_reviews WHERE state = 'open' AND expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)));

-- name: SupersededReviews :many
SELECT r.id FROM occ_reviews r JOIN occ_keys k ON k.idem_key = r.idem_key WHERE r.state = 'open';

-- name: DeleteOldReviews :execrows
DELETE FROM occ_reviews
WHERE state <> 'open' AND expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) - CAST(? AS SIGNED)
LIMIT 500;
