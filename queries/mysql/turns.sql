-- name: InsertTicket :exec
INSERT INTO occ_turns (queue, place, holder, expires_at)
VALUES (?, ?, ?, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED));

-- name: AnyTicket :one
SELECT place FROM occ_turns WHERE queue = ? AND expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) LIMIT 1;

-- name: ListTickets :many
SELECT queue, place, holder, CAST(expires_at - (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) AS SIGNED) AS remaining
FROM occ_turns WHERE queue IN (sqlc.slice(queues)) ORDER BY queue, place;

-- name: RenewTickets :execrows
UPDATE occ_turns SET expires_at = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
WHERE queue IN (sqlc.slice(queues)) AND holder IN (sqlc.slice(holders));

-- name: DeleteTickets :exec
DELETE FROM occ_turns WHERE queue IN (sqlc.slice(queues)) AND holder IN (sqlc.slice(holders));

-- name: DeleteExpiredTickets :execrows
DELETE FROM occ_turns
WHERE expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
LIMIT 500;
