-- name: RedactEntry :exec
UPDATE occ_audit SET changed_values = ?, reason = ''
WHERE table_name = ? AND row_key = ? AND id = ?;

-- name: RedactUnchangedEntry :exec
UPDATE occ_audit SET changed_values = ?, reason = ''
WHERE table_name = ? AND row_key = ? AND id = ? AND changed_values = ?;

-- name: RedactReview :exec
UPDATE occ_reviews SET heading = ?, note = '' WHERE id = ? AND state <> 'open';

-- name: RedactKey :exec
UPDATE occ_keys SET row_key = ? WHERE idem_key = ? AND fingerprint = ?;

-- name: AnyAnswer :one
SELECT request FROM occ_requests WHERE request > ? AND request < ? AND answered LIMIT 1;

-- name: ReleaseLapsedRequests :exec
UPDATE occ_requests SET holder = '', held_until = 0
WHERE request IN (sqlc.slice(requests))
  AND NOT answered AND held_until < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)));

-- name: RunningRequests :many
SELECT request FROM occ_requests
WHERE request IN (sqlc.slice(requests))
  AND NOT answered AND held_until >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)));

-- name: RedactAnswers :execrows
UPDATE occ_requests SET answer = ?
WHERE answered AND answer <> ? AND request IN (sqlc.slice(requests));
