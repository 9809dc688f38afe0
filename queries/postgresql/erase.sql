-- name: RedactEntry :exec
UPDATE occ_audit SET changed_values = @changed_values, reason = ''
WHERE table_name = @table_name AND row_key = @row_key AND id = @id;

-- name: RedactUnchangedEntry :exec
UPDATE occ_audit SET changed_values = @changed_values, reason = ''
WHERE table_name = @table_name AND row_key = @row_key AND id = @id AND changed_values = @former_values;

-- name: RedactReview :exec
UPDATE occ_reviews SET heading = @heading, note = '' WHERE id = @id AND state <> 'open';

-- name: RedactKey :exec
UPDATE occ_keys SET row_key = @row_key WHERE idem_key = @idem_key AND fingerprint = @fingerprint;

-- name: AnyAnswer :one
SELECT request FROM occ_requests WHERE request > @low AND request < @high AND answered LIMIT 1;

-- name: ReleaseLapsedRequests :exec
UPDATE occ_requests SET holder = '', held_until = 0
WHERE request = ANY (string_to_array(sqlc.arg(requests)::text, ',')::bytea[])
  AND NOT answered AND held_until < (date_part('epoch', statement_timestamp()) * 1e6)::bigint;

-- name: RunningRequests :many
SELECT request FROM occ_requests
WHERE request = ANY (string_to_array(sqlc.arg(requests)::text, ',')::bytea[])
  AND NOT answered AND held_until >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint;

-- name: RedactAnswers :execrows
UPDATE occ_requests SET answer = @answer
WHERE answered AND answer <> @unless AND request = ANY (string_to_array(sqlc.arg(requests)::text, ',')::bytea[]);
