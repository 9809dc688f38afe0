-- name: InsertTicket :exec
INSERT INTO occ_turns (queue, place, holder, expires_at)
VALUES (@queue, @place, @holder, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(life)::bigint);

-- name: AnyTicket :one
SELECT place FROM occ_turns WHERE queue = @queue AND expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint LIMIT 1;

-- name: ListTickets :many
SELECT queue, place, holder, (expires_at - (date_part('epoch', statement_timestamp()) * 1e6)::bigint)::bigint AS remaining
FROM occ_turns WHERE queue = ANY (string_to_array(sqlc.arg(queues)::text, ',')::bytea[]) ORDER BY queue, place;

-- name: RenewTickets :execrows
UPDATE occ_turns SET expires_at = (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(life)::bigint
WHERE queue = ANY (string_to_array(sqlc.arg(queues)::text, ',')::bytea[]) AND holder = ANY (string_to_array(sqlc.arg(holders)::text, ',')::bytea[]);

-- name: DeleteTickets :exec
DELETE FROM occ_turns WHERE queue = ANY (string_to_array(sqlc.arg(queues)::text, ',')::bytea[]) AND holder = ANY (string_to_array(sqlc.arg(holders)::text, ',')::bytea[]);

-- name: DeleteExpiredTickets :execrows
DELETE FROM occ_turns WHERE expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint;
