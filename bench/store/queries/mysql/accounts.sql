-- name: GetAccount :one
SELECT * FROM accounts WHERE id = ?;

-- name: LockAccount :one
SELECT * FROM accounts WHERE id = ? FOR UPDATE;

-- name: SetBalance :execrows
UPDATE accounts SET balance = ?, version = version + 1 WHERE id = ? AND version = ?;

-- name: EmptyAccounts :many
SELECT id FROM accounts WHERE balance = 0 ORDER BY id LIMIT ?;

-- name: LockEmptyAccount :one
SELECT * FROM accounts WHERE balance = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED;
