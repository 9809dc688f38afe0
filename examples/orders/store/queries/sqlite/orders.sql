-- name: CreateOrder :exec
INSERT INTO example_orders (id, status, total_cents) VALUES (?, ?, ?);

-- name: SetStatus :exec
UPDATE example_orders SET status = ?, updated_by = ? WHERE id = ?;

-- name: PlaceOrder :one
INSERT INTO example_orders (status, total_cents) VALUES ('pending', ?) RETURNING id;
