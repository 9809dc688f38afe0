-- name: OpenTickets :many
SELECT id FROM tickets WHERE status = 'open' ORDER BY id LIMIT ?;

-- name: CreateRefund :one
INSERT INTO refunds (tenant_id, customer_id, ticket_id, cents) VALUES (?, ?, ?, ?) RETURNING id;

-- name: CreateMessage :exec
INSERT INTO messages (customer_id, body) VALUES (?, ?);

-- name: DueMessages :many
SELECT m.id FROM messages m
WHERE m.status = 'pending' AND m.not_before <= unixepoch()
  AND NOT EXISTS (
    SELECT 1 FROM messages earlier
    WHERE earlier.customer_id = m.customer_id AND earlier.status = 'pending' AND earlier.id < m.id
  )
ORDER BY m.id LIMIT ?;
