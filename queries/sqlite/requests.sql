-- name: InsertRequest :exec
INSERT INTO occ_requests (request, fingerprint, holder, answered, answer, held_until, expires_at)
VALUES (
  ?, ?, ?, FALSE, x'',
  CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER),
  CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
);

-- name: GetRequest :one
SELECT * FROM occ_requests WHERE request = ?;

-- name: TakeRequest :execrows
UPDATE occ_requests SET holder = ?, held_until = CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
WHERE request = ? AND NOT answered AND held_until < CAST(unixepoch('subsec') * 1e6 AS INTEGER);

-- name: RenewRequests :execrows
UPDATE occ_requests SET held_until = CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
WHERE request IN (sqlc.slice(requests)) AND holder IN (sqlc.slice(holders)) AND NOT answered;

-- name: HoldRequest :one
SELECT answered FROM occ_requests WHERE request = ? AND holder = ?;

-- name: ReleaseRequest :exec
UPDATE occ_requests SET holder = x'', held_until = 0 WHERE request = ? AND holder = ?;

-- name: AnswerRequest :execrows
UPDATE occ_requests SET answered = TRUE, answer = ?,
  expires_at = max(expires_at, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER))
WHERE request = ? AND holder = ?;

-- name: ExtendRequest :exec
UPDATE occ_requests SET expires_at = max(expires_at, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER))
WHERE request = ?;

-- name: DeleteExpiredRequests :execrows
DELETE FROM occ_requests WHERE request IN (
  SELECT o.request FROM occ_requests o
  WHERE o.expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER)
    AND (o.answered OR o.held_until < CAST(unixepoch('subsec') * 1e6 AS INTEGER))
  LIMIT 500
);

-- name: EraseRequests :execrows
DELETE FROM occ_requests WHERE request IN (
  SELECT o.request FROM occ_requests o
  WHERE o.request >= ? AND o.request < ?
  LIMIT 500
);
