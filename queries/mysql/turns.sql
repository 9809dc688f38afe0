-- name: InsertTicket :exec
INSERT INTO occ_turns (queue, place, holder, expires_at)
VALUES (?, ?, ?, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED));

-- name: ListTickets :many
SELECT place, holder, CAST(expires_at - (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) AS SIGNED) AS remaining
FROM occ_turns WHERE queue = ? ORDER BY place;

-- name: RenewTickets :exec
UPDATE occ_turns SET expires_at = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
WHERE queue = ? AND holder = ?;

-- name: DeleteTickets :exec
DELETE FROM occ_turns WHERE queue = ? AND holder = ?;

-- name: DeleteExpiredTickets :execrows
DELETE FROM occ_turns WHERE expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)));
