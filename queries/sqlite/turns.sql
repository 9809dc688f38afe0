-- name: InsertTicket :exec
INSERT INTO occ_turns (queue, place, holder, expires_at)
VALUES (?, ?, ?, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER));

-- name: AnyTicket :one
SELECT place FROM occ_turns WHERE queue = ? AND expires_at >= CAST(unixepoch('subsec') * 1e6 AS INTEGER) LIMIT 1;

-- name: ListTickets :many
SELECT queue, place, holder, CAST(expires_at - CAST(unixepoch('subsec') * 1e6 AS INTEGER) AS INTEGER) AS remaining
FROM occ_turns WHERE queue IN (sqlc.slice(queues)) ORDER BY queue, place;

-- name: RenewTickets :execrows
UPDATE occ_turns SET expires_at = CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
WHERE queue IN (sqlc.slice(queues)) AND holder IN (sqlc.slice(holders));

-- name: DeleteTickets :exec
DELETE FROM occ_turns WHERE queue IN (sqlc.slice(queues)) AND holder IN (sqlc.slice(holders));

-- name: DeleteExpiredTickets :execrows
DELETE FROM occ_turns WHERE expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER);
