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

ALTER TABLE occ_reviews
  ADD COLUMN IF NOT EXISTS tenant bytea NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS heading bytea,
  ADD COLUMN IF NOT EXISTS closed_at bigint NOT NULL DEFAULT 0;
CREATE INDEX IF NOT EXISTS occ_reviews_tenant ON occ_reviews (tenant, state, id);

INSERT INTO occ_migrations (version) VALUES (2) ON CONFLICT DO NOTHING;
