-- name: RedactEntry :exec
UPDATE occ_audit SET changed_values = @changed_values, reason = ''
WHERE table_name = @table_name AND row_key = @row_key AND id = @id;

-- name: RedactReview :exec
UPDATE occ_reviews SET heading = @heading, note = '' WHERE id = @id AND state <> 'open';

-- name: RedactKey :exec
UPDATE occ_keys SET row_key = @row_key WHERE idem_key = @idem_key AND fingerprint = @fingerprint;

-- name: KeysBetween :many
SELECT idem_key FROM occ_keys WHERE idem_key > @low AND idem_key < @high ORDER BY idem_key LIMIT 256;

-- name: RunningRequests :many
SELECT request FROM occ_requests
WHERE request = ANY (string_to_array(sqlc.arg(requests)::text, ',')::bytea[])
  AND NOT answered AND held_until >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint;

-- name: RedactAnswers :execrows
UPDATE occ_requests SET answer = @answer
WHERE answered AND answer <> @unless AND request = ANY (string_to_array(sqlc.arg(requests)::text, ',')::bytea[]);
