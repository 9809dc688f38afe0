-- occ_schema holds the oldest format whose releases can use these tables, and
-- stays at 1. occ_migrations holds what has been applied.
CREATE TABLE IF NOT EXISTS occ_migrations (
  version BIGINT NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS occ_leases (
  name VARBINARY(32) NOT NULL PRIMARY KEY,
  holder VARBINARY(16) NOT NULL,
  table_name VARBINARY(255) NOT NULL,
  row_key VARBINARY(255) NOT NULL,
  actor VARBINARY(255) NOT NULL,
  lapsed BLOB NOT NULL,
  claims BIGINT NOT NULL,
  life BIGINT NOT NULL,
  held_until BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  -- A shared lock on this index holds up a new holder, but not a renewal.
  UNIQUE INDEX occ_leases_holder (holder, name),
  INDEX occ_leases_expiry (expires_at)
) ENGINE = InnoDB;

ALTER TABLE occ_reviews
  ADD COLUMN tenant VARBINARY(256) NOT NULL DEFAULT '',
  ADD COLUMN heading LONGBLOB,
  ADD COLUMN closed_at BIGINT NOT NULL DEFAULT 0,
  ADD INDEX occ_reviews_tenant (tenant, state, id);

INSERT IGNORE INTO occ_migrations (version) VALUES (2);
