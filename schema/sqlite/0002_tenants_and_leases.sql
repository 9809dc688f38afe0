-- occ_schema holds the oldest format whose releases can use these tables, and
-- stays at 1. occ_migrations holds what has been applied.
CREATE TABLE IF NOT EXISTS occ_migrations (
  version INTEGER NOT NULL PRIMARY KEY
);

CREATE TABLE IF NOT EXISTS occ_leases (
  name BLOB NOT NULL PRIMARY KEY,
  holder BLOB NOT NULL,
  table_name TEXT NOT NULL,
  row_key TEXT NOT NULL,
  actor TEXT NOT NULL,
  lapsed TEXT NOT NULL,
  claims INTEGER NOT NULL,
  life INTEGER NOT NULL,
  held_until INTEGER NOT NULL,
  expires_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS occ_leases_expiry ON occ_leases (expires_at);

ALTER TABLE occ_reviews ADD COLUMN tenant BLOB NOT NULL DEFAULT x'';
ALTER TABLE occ_reviews ADD COLUMN heading BLOB;
ALTER TABLE occ_reviews ADD COLUMN closed_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX IF NOT EXISTS occ_reviews_tenant ON occ_reviews (tenant, state, id);

INSERT OR IGNORE INTO occ_migrations (version) VALUES (2);
