-- name: InsertReviewTerm :exec
INSERT INTO occ_review_index (term, state, review_id, expires_at)
VALUES (@term, @state, @review_id, @expires_at);

-- name: ReviewsToIndex :many
SELECT id FROM occ_reviews WHERE indexed_state <> state ORDER BY indexed_state, state, id LIMIT 64;

-- name: MarkReviewsIndexed :exec
UPDATE occ_reviews SET indexed_state = state WHERE id = ANY (string_to_array(sqlc.arg(ids)::text, ',')::bytea[]);

-- name: DeleteReviewTerms :exec
DELETE FROM occ_review_index WHERE review_id = ANY (string_to_array(sqlc.arg(ids)::text, ',')::bytea[]);

-- name: DeleteOldReviewTerms :execrows
DELETE FROM occ_review_index WHERE review_id = ANY (ARRAY(
  SELECT i.review_id FROM occ_review_index i
  WHERE i.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint - sqlc.arg(age)::bigint
    AND NOT EXISTS (SELECT 1 FROM occ_reviews r WHERE r.id = i.review_id)
  ORDER BY i.expires_at
  LIMIT 500
));

-- name: ReviewsWithTermsBetween :many
SELECT review_id FROM occ_review_index WHERE term >= @low AND term < @high LIMIT 256;
