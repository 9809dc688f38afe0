-- name: CreateOrder :exec
INSERT INTO example_orders (id, status, total_cents) VALUES ($1, $2, $3);

-- name: SetStatus :exec
UPDATE example_orders SET status = $1, updated_by = $2 WHERE id = $3;
