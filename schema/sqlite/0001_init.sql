-- Times are microseconds since 1970, by the database's clock.

CREATE TABLE IF NOT EXISTS occ_schema (
  version INTEGER NOT NULL PRIMARY KEY
);

CREATE TABLE IF NOT EXISTS occ_keys (
  idem_key BLOB NOT NULL PRIMARY KEY,
  fingerprint BLOB NOT NULL,
  op_id BLOB NOT NULL,
  row_key BLOB NOT NULL,
  version INTEGER NOT NULL,
  expires_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS occ_keys_expiry ON occ_keys (expires_at);

CREATE TABLE IF NOT EXISTS occ_audit (
  id INTEGER PRIMARY KEY,
  op_id BLOB NOT NULL,
  table_name TEXT NOT NULL,
  row_key TEXT NOT NULL,
  operation TEXT NOT NULL,
  version_before INTEGER NOT NULL,
  version_after INTEGER NOT NULL,
  actor TEXT NOT NULL,
  model TEXT NOT NULL,
  reviewer TEXT NOT NULL,
  overridden BOOLEAN NOT NULL,
  attempts INTEGER NOT NULL,
  idem_key BLOB NOT NULL,
  changed TEXT NOT NULL,
  changed_values TEXT NOT NULL,
  reason TEXT NOT NULL,
  created_at INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS occ_audit_row ON occ_audit (table_name, row_key, id);
CREATE INDEX IF NOT EXISTS occ_audit_actor ON occ_audit (actor, id);
CREATE INDEX IF NOT EXISTS occ_audit_age ON occ_audit (created_at);

CREATE TABLE IF NOT EXISTS occ_reviews (
  id BLOB NOT NULL PRIMARY KEY,
  request BLOB NOT NULL UNIQUE,
  table_name TEXT NOT NULL,
  row_key TEXT NOT NULL,
  operation TEXT NOT NULL,
  seen_version INTEGER NOT NULL,
  actor TEXT NOT NULL,
  model TEXT NOT NULL,
  attempts INTEGER NOT NULL,
  idem_key BLOB NOT NULL,
  proposal BLOB NOT NULL,
  state TEXT NOT NULL,
  reviewer TEXT NOT NULL,
  note TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS occ_reviews_state ON occ_reviews (state, id);
CREATE INDEX IF NOT EXISTS occ_reviews_expiry ON occ_reviews (expires_at);

CREATE TABLE IF NOT EXISTS occ_turns (
  queue BLOB NOT NULL,
  place INTEGER NOT NULL,
  holder BLOB NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (queue, place)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS occ_requests (
  request BLOB NOT NULL PRIMARY KEY,
  fingerprint BLOB NOT NULL,
  holder BLOB NOT NULL,
  held_until INTEGER NOT NULL,
  answered BOOLEAN NOT NULL,
  answer BLOB NOT NULL,
  expires_at INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS occ_requests_expiry ON occ_requests (expires_at);

INSERT OR IGNORE INTO occ_schema (version) VALUES (1);
