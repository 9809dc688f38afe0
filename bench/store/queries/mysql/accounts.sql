-- name: GetAccount :one
SELECT * FROM accounts WHERE id = ?;

-- name: LockAccount :one
SELECT * FROM accounts WHERE id = ? FOR UPDATE;

-- name: SetBalance :execrows
UPDATE accounts SET balance = ?, version = version + 1 WHERE id = ? AND version = ?;
