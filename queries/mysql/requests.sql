-- name: InsertRequest :exec
INSERT INTO occ_requests (request, fingerprint, holder, renewals, answered, answer, held_until, expires_at)
VALUES (
  ?, ?, ?, 0, FALSE, '',
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED),
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
);

-- name: GetRequest :one
SELECT * FROM occ_requests WHERE request = ?;

-- name: TakeRequest :execrows
UPDATE occ_requests SET holder = ?, held_until = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
WHERE request = ? AND NOT answered AND held_until < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)));

-- name: RenewRequest :execrows
UPDATE occ_requests SET renewals = renewals + 1, held_until = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
WHERE request = ? AND holder = ? AND NOT answered;

-- name: ReleaseRequest :exec
UPDATE occ_requests SET holder = '', held_until = 0 WHERE request = ? AND holder = ?;

-- name: AnswerRequest :execrows
UPDATE occ_requests SET renewals = renewals + 1, answered = TRUE, answer = ?
WHERE request = ? AND holder = ?;

-- name: DeleteExpiredRequests :execrows
DELETE FROM occ_requests
WHERE expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
LIMIT 500;
