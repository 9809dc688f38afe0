-- name: CreateRefund :execlastid
INSERT INTO example_refunds (tenant_id, ticket_id, cents) VALUES (?, ?, ?);

-- name: CreateNotice :exec
INSERT INTO example_notices (review_id, tenant_id, ticket_id, outcome) VALUES (?, ?, ?, ?);
