-- name: CreateRefund :one
INSERT INTO example_refunds (tenant_id, ticket_id, cents) VALUES (?, ?, ?) RETURNING id;

-- name: CreateNotice :exec
INSERT INTO example_notices (review_id, tenant_id, ticket_id, outcome) VALUES (?, ?, ?, ?);
