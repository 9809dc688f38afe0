-- name: InsertReview :exec
INSERT INTO occ_reviews (
  id, request, table_name, row_key, operation, seen_version, actor, model,
  attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at
) VALUES (
  ?, ?, ?, ?, ?, ?, ?, ?,
  ?, ?, ?, 'open', '', '',
  CAST(unixepoch('subsec') * 1e6 AS INTEGER),
  CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
);

-- name: GetReview :one
SELECT * FROM occ_reviews WHERE id = ?;

-- name: FindReview :one
SELECT id FROM occ_reviews WHERE request = ?;

-- name: ListReviews :many
SELECT * FROM occ_reviews WHERE state = ? AND id < ? ORDER BY id DESC LIMIT 100;

-- name: CloseReview :execrows
UPDATE occ_reviews SET state = ?, reviewer = ?, note = ?, request = id, proposal = x''
WHERE id = ? AND state = 'open';

-- name: ExpiredReviews :many
SELECT id FROM occ_reviews WHERE state = 'open' AND expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER);

-- name: SupersededReviews :many
SELECT r.id FROM occ_reviews r JOIN occ_keys k ON k.idem_key = r.idem_key WHERE r.state = 'open';

-- name: DeleteOldReviews :execrows
DELETE FROM occ_reviews WHERE id IN (
  SELECT o.id FROM occ_reviews o
  WHERE o.state <> 'open' AND o.expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER) - CAST(? AS INTEGER)
  LIMIT 500
);
