-- name: GetAccount :one
SELECT * FROM accounts WHERE id = $1;

-- name: LockAccount :one
SELECT * FROM accounts WHERE id = $1 FOR UPDATE;

-- name: SetBalance :execrows
UPDATE accounts SET balance = $1, version = version + 1 WHERE id = $2 AND version = $3;

-- name: EmptyAccounts :many
SELECT id FROM accounts WHERE balance = 0 ORDER BY id LIMIT $1;

-- name: LockEmptyAccount :one
SELECT * FROM accounts WHERE balance = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED;
