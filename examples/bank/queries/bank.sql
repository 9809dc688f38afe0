-- name: CreateAccount :one
INSERT INTO accounts (owner) VALUES ($1) RETURNING *;

-- name: GetAccount :one
SELECT * FROM accounts WHERE id = $1 AND deleted_at IS NULL;

-- name: Deposit :one
-- occ:direct the database does the arithmetic, so no decision can be stale
UPDATE accounts SET balance = balance + @cents WHERE id = @id AND deleted_at IS NULL RETURNING *;

-- name: CreateTransfer :one
INSERT INTO transfers (from_id, to_id, cents) VALUES ($1, $2, $3) RETURNING *;
