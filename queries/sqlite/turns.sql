-- name: InsertTicket :exec
INSERT INTO occ_turns (queue, place, holder, expires_at)
VALUES (?, ?, ?, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER));

-- name: ListTickets :many
SELECT place, holder, CAST(expires_at - CAST(unixepoch('subsec') * 1e6 AS INTEGER) AS INTEGER) AS remaining
FROM occ_turns WHERE queue = ? ORDER BY place;

-- name: RenewTickets :exec
UPDATE occ_turns SET expires_at = CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
WHERE queue = ? AND holder = ?;

-- name: DeleteTickets :exec
DELETE FROM occ_turns WHERE queue = ? AND holder = ?;

-- name: DeleteExpiredTickets :execrows
DELETE FROM occ_turns WHERE expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER);
