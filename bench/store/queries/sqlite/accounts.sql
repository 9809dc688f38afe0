-- name: GetAccount :one
SELECT * FROM accounts WHERE id = ?;

-- SQLite has no FOR UPDATE. The DSN makes each transaction BEGIN IMMEDIATE.
-- name: LockAccount :one
SELECT * FROM accounts WHERE id = ?;

-- name: SetBalance :execrows
UPDATE accounts SET balance = ?, version = version + 1 WHERE id = ? AND version = ?;
