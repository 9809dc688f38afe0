-- name: InsertReviewTerm :exec
INSERT INTO occ_review_index (term, state, review_id, expires_at)
VALUES (?, ?, ?, ?);

-- name: ReviewsToIndex :many
SELECT id FROM occ_reviews WHERE indexed_state <> state ORDER BY indexed_state, state, id LIMIT 64;

-- name: MarkReviewsIndexed :exec
UPDATE occ_reviews SET indexed_state = state WHERE id IN (sqlc.slice(ids));

-- name: DeleteReviewTerms :exec
DELETE FROM occ_review_index WHERE review_id IN (sqlc.slice(ids));

-- name: DeleteOldReviewTerms :execrows
DELETE FROM occ_review_index WHERE review_id IN (
  SELECT i.review_id FROM occ_review_index i
  WHERE i.expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER) - CAST(? AS INTEGER)
    AND NOT EXISTS (SELECT 1 FROM occ_reviews r WHERE r.id = i.review_id)
  ORDER BY i.expires_at
  LIMIT 500
);

-- name: ReviewsWithTermsBetween :many
SELECT review_id FROM occ_review_index WHERE term >= ? AND term < ? LIMIT 256;
