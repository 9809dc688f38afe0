-- name: Post :exec
INSERT INTO outbox (message) VALUES ($1);
