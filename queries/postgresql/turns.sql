-- name: InsertTicket :exec
INSERT INTO occ_turns (queue, place, holder, expires_at)
VALUES (@queue, @place, @holder, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(lease)::bigint);

-- name: ListTickets :many
SELECT place, holder, (expires_at - (date_part('epoch', statement_timestamp()) * 1e6)::bigint)::bigint AS remaining
FROM occ_turns WHERE queue = @queue ORDER BY place;

-- name: RenewTickets :exec
UPDATE occ_turns SET expires_at = (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(lease)::bigint
WHERE queue = @queue AND holder = @holder;

-- name: DeleteTickets :exec
DELETE FROM occ_turns WHERE queue = @queue AND holder = @holder;

-- name: DeleteExpiredTickets :execrows
DELETE FROM occ_turns WHERE expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint;
