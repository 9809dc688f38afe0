-- name: OldestFormat :one
SELECT version FROM occ_schema ORDER BY version DESC LIMIT 1;

-- name: AppliedFormat :one
SELECT version FROM occ_migrations
WHERE (SELECT count(DISTINCT relnamespace) FROM pg_catalog.pg_class
  WHERE oid IN ('occ_schema'::regclass, 'occ_migrations'::regclass)) = 1
ORDER BY version DESC LIMIT 1;

-- name: Now :one
SELECT (date_part('epoch', statement_timestamp()) * 1e6)::bigint;

-- name: Standby :one
SELECT (current_setting('synchronous_standby_names') <> '')::int::bigint AS standby;
