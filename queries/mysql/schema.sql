-- name: OldestFormat :one
SELECT version FROM occ_schema ORDER BY version DESC LIMIT 1;

-- name: AppliedFormat :one
SELECT version FROM occ_migrations ORDER BY version DESC LIMIT 1;

-- name: Now :one
SELECT CAST((UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) AS SIGNED);

-- name: Standby :one
SELECT CAST(0 AS SIGNED) AS standby;
