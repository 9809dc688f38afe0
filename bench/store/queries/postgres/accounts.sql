-- name: GetAccount :one
SELECT * FROM accounts WHERE id = $1;

-- name: LockAccount :one
SELECT * FROM accounts WHERE id = $1 FOR UPDATE;

-- name: SetBalance :execrows
UPDATE accounts SET balance = $1, version = version + 1 WHERE id = $2 AND version = $3;
