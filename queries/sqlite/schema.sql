-- name: OldestFormat :one
SELECT version FROM occ_schema ORDER BY version DESC LIMIT 1;

-- name: AppliedFormat :one
SELECT version FROM occ_migrations ORDER BY version DESC LIMIT 1;

-- name: Now :one
SELECT CAST(unixepoch('subsec') * 1e6 AS INTEGER);

-- name: Standby :one
SELECT CAST(0 AS INTEGER) AS standby;
