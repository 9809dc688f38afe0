-- name: InsertReviewTerm :exec
INSERT INTO occ_review_index (term, state, review_id, expires_at)
VALUES (?, ?, ?, ?);

-- name: ReviewsToIndex :many
SELECT id FROM occ_reviews FORCE INDEX (occ_reviews_unindexed)
WHERE indexed_state = '' OR (indexed_state = 'open' AND state <> 'open')
LIMIT 64;

-- name: MarkReviewsIndexed :exec
UPDATE occ_reviews FORCE INDEX (PRIMARY) SET indexed_state = state WHERE id IN (sqlc.slice(ids));

-- name: DeleteReviewTerms :exec
DELETE FROM occ_review_index WHERE review_id IN (sqlc.slice(ids));

-- name: DeleteOldReviewTerms :execrows
DELETE FROM occ_review_index
WHERE occ_review_index.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) - CAST(? AS SIGNED)
  AND NOT EXISTS (SELECT 1 FROM occ_reviews r WHERE r.id = occ_review_index.review_id)
LIMIT 500;

-- name: ReviewsWithTermsBetween :many
SELECT review_id FROM occ_review_index WHERE term >= ? AND term < ? LIMIT 256;
