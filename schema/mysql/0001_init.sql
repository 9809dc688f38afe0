-- Times are microseconds since 1970, by the database's clock.
-- Text is kept as bytes, since collations fold case, accents or trailing spaces.

CREATE TABLE IF NOT EXISTS occ_schema (
  version BIGINT NOT NULL PRIMARY KEY
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS occ_keys (
  idem_key VARBINARY(256) NOT NULL PRIMARY KEY,
  fingerprint VARBINARY(32) NOT NULL,
  op_id VARBINARY(16) NOT NULL,
  row_key LONGBLOB NOT NULL,
  version BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  INDEX occ_keys_expiry (expires_at)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS occ_audit (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  op_id VARBINARY(16) NOT NULL,
  table_name VARBINARY(255) NOT NULL,
  row_key VARBINARY(255) NOT NULL,
  operation VARBINARY(16) NOT NULL,
  version_before BIGINT NOT NULL,
  version_after BIGINT NOT NULL,
  actor VARBINARY(255) NOT NULL,
  model VARBINARY(255) NOT NULL,
  reviewer VARBINARY(255) NOT NULL,
  overridden BOOLEAN NOT NULL,
  attempts BIGINT NOT NULL,
  idem_key VARBINARY(256) NOT NULL,
  changed LONGBLOB NOT NULL,
  changed_values LONGBLOB NOT NULL,
  reason LONGBLOB NOT NULL,
  created_at BIGINT NOT NULL,
  INDEX occ_audit_row (table_name, row_key, id),
  INDEX occ_audit_actor (actor, id),
  INDEX occ_audit_age (created_at)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS occ_reviews (
  id VARBINARY(16) NOT NULL PRIMARY KEY,
  request VARBINARY(32) NOT NULL UNIQUE,
  table_name VARBINARY(255) NOT NULL,
  row_key VARBINARY(255) NOT NULL,
  operation VARBINARY(16) NOT NULL,
  seen_version BIGINT NOT NULL,
  actor VARBINARY(255) NOT NULL,
  model VARBINARY(255) NOT NULL,
  attempts BIGINT NOT NULL,
  idem_key VARBINARY(256) NOT NULL,
  proposal LONGBLOB NOT NULL,
  state VARBINARY(16) NOT NULL,
  reviewer VARBINARY(255) NOT NULL,
  note LONGBLOB NOT NULL,
  created_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  INDEX occ_reviews_state (state, id),
  INDEX occ_reviews_expiry (expires_at)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS occ_turns (
  queue VARBINARY(16) NOT NULL,
  place BIGINT NOT NULL,
  holder VARBINARY(16) NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (queue, place)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS occ_requests (
  request VARBINARY(32) NOT NULL PRIMARY KEY,
  fingerprint VARBINARY(32) NOT NULL,
  holder VARBINARY(16) NOT NULL,
  held_until BIGINT NOT NULL,
  answered BOOLEAN NOT NULL,
  answer LONGBLOB NOT NULL,
  expires_at BIGINT NOT NULL,
  INDEX occ_requests_expiry (expires_at)
) ENGINE = InnoDB;

INSERT IGNORE INTO occ_schema (version) VALUES (1);
