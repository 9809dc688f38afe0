-- name: SchemaVersion :one
SELECT version FROM occ_schema ORDER BY version DESC LIMIT 1;
