-- name: InsertRequest :exec
INSERT INTO occ_requests (request, fingerprint, holder, answered, answer, held_until, expires_at)
VALUES (
  @request, @fingerprint, @holder, FALSE, '',
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(life)::bigint,
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint
);

-- name: GetRequest :one
SELECT * FROM occ_requests WHERE request = @request;

-- name: TakeRequest :execrows
UPDATE occ_requests SET holder = @holder, held_until = (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(life)::bigint
WHERE request = @request AND NOT answered AND held_until < (date_part('epoch', statement_timestamp()) * 1e6)::bigint;

-- name: RenewRequests :execrows
UPDATE occ_requests SET held_until = (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(life)::bigint
WHERE request = ANY (string_to_array(sqlc.arg(requests)::text, ',')::bytea[]) AND holder = ANY (string_to_array(sqlc.arg(holders)::text, ',')::bytea[]) AND NOT answered;

-- name: HoldRequest :one
SELECT answered FROM occ_requests WHERE request = @request AND holder = @holder FOR KEY SHARE;

-- name: ReleaseRequest :exec
UPDATE occ_requests SET holder = '', held_until = 0 WHERE request = @request AND holder = @holder;

-- name: AnswerRequest :execrows
UPDATE occ_requests SET answered = TRUE, answer = @answer,
  expires_at = GREATEST(expires_at, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint)
WHERE request = @request AND holder = @holder;

-- name: ExtendRequest :exec
UPDATE occ_requests SET expires_at = GREATEST(expires_at, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint)
WHERE request = @request;

-- name: DeleteExpiredRequests :execrows
DELETE FROM occ_requests WHERE request = ANY (ARRAY(
  SELECT o.request FROM occ_requests o
  WHERE o.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    AND (o.answered OR o.held_until < (date_part('epoch', statement_timestamp()) * 1e6)::bigint)
  ORDER BY o.expires_at
  LIMIT 500
  FOR UPDATE SKIP LOCKED -- or it would delete one that is being taken
));

-- name: EraseRequests :execrows
DELETE FROM occ_requests WHERE request IN (
  SELECT o.request FROM occ_requests o
  WHERE o.request >= @low AND o.request < @high
  LIMIT 500
);
