-- name: CreateOrder :one
INSERT INTO example_orders (tenant_id, total_cents) VALUES (?, ?) RETURNING id;

-- name: ListOrders :many
SELECT * FROM example_orders
WHERE tenant_id = sqlc.arg(tenant_id) AND status = sqlc.arg(status) AND id > sqlc.arg(after)
ORDER BY id LIMIT sqlc.arg('limit');
