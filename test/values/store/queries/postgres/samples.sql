-- name: CreateSample :exec
INSERT INTO samples (id) VALUES ($1);
