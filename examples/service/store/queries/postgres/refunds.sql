-- name: CreateRefund :one
INSERT INTO example_refunds (tenant_id, ticket_id, cents) VALUES ($1, $2, $3) RETURNING id;

-- name: CreateNotice :exec
INSERT INTO example_notices (review_id, tenant_id, ticket_id, outcome) VALUES ($1, $2, $3, $4);
