-- occ_schema holds the oldest format whose releases can use these tables, and
-- stays at 1. occ_migrations holds what has been applied.
CREATE TABLE IF NOT EXISTS occ_migrations (
  version bigint NOT NULL PRIMARY KEY
);

CREATE TABLE IF NOT EXISTS occ_leases (
  name bytea NOT NULL PRIMARY KEY,
  holder bytea NOT NULL,
  table_name text NOT NULL,
  row_key text NOT NULL,
  actor text NOT NULL,
  lapsed text NOT NULL,
  claims bigint NOT NULL,
  life bigint NOT NULL,
  held_until bigint NOT NULL,
  expires_at bigint NOT NULL,
  -- As part of a key, the holder is what FOR KEY SHARE locks. The lease is not.
  UNIQUE (name, holder)
);
CREATE INDEX IF NOT EXISTS occ_leases_expiry ON occ_leases (expires_at);

-- Schemas that share these tables now have records of their own. Each that is
-- older is marked: with 1 if no audited table has a namesake, and it goes on as
-- before, and otherwise with 2, and it inherits what format 1 stored.
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
SELECT convert_to('n' || nspname, 'UTF8'), '', '', '', (
  SELECT least(coalesce(max(namesakes), 2), 2)
  FROM (SELECT relname, count(*) AS namesakes FROM pg_catalog.pg_class WHERE relkind IN ('r', 'p') GROUP BY relname) t
  WHERE (SELECT true FROM occ_audit WHERE table_name = t.relname::text ORDER BY row_key LIMIT 1)
), 9000000000000000
FROM pg_catalog.pg_namespace
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
  AND oid <> (SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = 'occ_keys'::regclass)
  AND NOT EXISTS (SELECT 1 FROM occ_migrations)
  AND (EXISTS (SELECT 1 FROM occ_audit) OR EXISTS (SELECT 1 FROM occ_keys)
    OR EXISTS (SELECT 1 FROM occ_requests) OR EXISTS (SELECT 1 FROM occ_reviews))
ON CONFLICT DO NOTHING;

ALTER TABLE occ_reviews
  ADD COLUMN IF NOT EXISTS tenant bytea NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS heading bytea,
  ADD COLUMN IF NOT EXISTS closed_at bigint NOT NULL DEFAULT 0;
CREATE INDEX IF NOT EXISTS occ_reviews_tenant ON occ_reviews (tenant, state, id);

INSERT INTO occ_migrations (version) VALUES (2) ON CONFLICT DO NOTHING;
