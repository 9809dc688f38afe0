-- name: CreateOrder :exec
INSERT INTO example_orders (id, status, total_cents) VALUES (?, ?, ?);

-- name: SetStatus :exec
UPDATE example_orders SET status = ?, updated_by = ? WHERE id = ?;
