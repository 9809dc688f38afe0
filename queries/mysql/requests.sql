-- name: InsertRequest :exec
INSERT INTO occ_requests (request, fingerprint, holder, answered, answer, held_until, expires_at)
VALUES (
  ?, ?, ?, FALSE, '',
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED),
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
);

-- name: GetRequest :one
SELECT * FROM occ_requests WHERE request = ?;

-- name: TakeRequest :execrows
UPDATE occ_requests SET holder = ?, held_until = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
WHERE request = ? AND NOT answered AND held_until < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)));

-- name: RenewRequests :execrows
UPDATE occ_requests SET held_until = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
WHERE request IN (sqlc.slice(requests)) AND holder IN (sqlc.slice(holders)) AND NOT answered;

-- name: HoldRequest :one
SELECT answered FROM occ_requests WHERE request = ? AND holder = ? LOCK IN SHARE MODE;

-- name: ReleaseRequest :exec
UPDATE occ_requests SET holder = '', held_until = 0 WHERE request = ? AND holder = ?;

-- name: AnswerRequest :execrows
UPDATE occ_requests SET answered = TRUE, answer = ?,
  expires_at = GREATEST(expires_at, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED))
WHERE request = ? AND holder = ?;

-- name: ExtendRequest :exec
UPDATE occ_requests SET expires_at = GREATEST(expires_at, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED))
WHERE request = ?;

-- name: DeleteExpiredRequests :execrows
DELETE FROM occ_requests
WHERE expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
  AND (answered OR held_until < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))))
LIMIT 500;

-- name: EraseRequests :execrows
DELETE FROM occ_requests
WHERE request >= ? AND request < ?
LIMIT 500;
