-- Times are microseconds since 1970, by the database's clock.

CREATE TABLE IF NOT EXISTS occ_schema (
  version bigint NOT NULL PRIMARY KEY
);

CREATE TABLE IF NOT EXISTS occ_keys (
  idem_key bytea NOT NULL PRIMARY KEY,
  fingerprint bytea NOT NULL,
  op_id bytea NOT NULL,
  row_key bytea NOT NULL,
  version bigint NOT NULL,
  expires_at bigint NOT NULL
);
CREATE INDEX IF NOT EXISTS occ_keys_expiry ON occ_keys (expires_at);

CREATE TABLE IF NOT EXISTS occ_audit (
  id bigint GENERATED ALWAYS AS IDENTITY,
  op_id bytea NOT NULL,
  table_name text COLLATE "C" NOT NULL,
  row_key text COLLATE "C" NOT NULL,
  operation text NOT NULL,
  version_before bigint NOT NULL,
  version_after bigint NOT NULL,
  actor text COLLATE "C" NOT NULL,
  model text COLLATE "C" NOT NULL,
  reviewer text COLLATE "C" NOT NULL,
  overridden boolean NOT NULL,
  attempts bigint NOT NULL,
  idem_key bytea NOT NULL,
  changed text NOT NULL,
  changed_values text NOT NULL,
  reason text NOT NULL,
  created_at bigint NOT NULL,
  PRIMARY KEY (table_name, row_key, id)
);
CREATE INDEX IF NOT EXISTS occ_audit_actor ON occ_audit (actor, id);
CREATE INDEX IF NOT EXISTS occ_audit_age ON occ_audit (created_at);

CREATE TABLE IF NOT EXISTS occ_reviews (
  id bytea NOT NULL PRIMARY KEY,
  request bytea NOT NULL UNIQUE,
  table_name text COLLATE "C" NOT NULL,
  row_key text COLLATE "C" NOT NULL,
  operation text NOT NULL,
  seen_version bigint NOT NULL,
  actor text COLLATE "C" NOT NULL,
  model text COLLATE "C" NOT NULL,
  attempts bigint NOT NULL,
  idem_key bytea NOT NULL,
  proposal bytea NOT NULL,
  state text NOT NULL,
  reviewer text COLLATE "C" NOT NULL,
  note text NOT NULL,
  created_at bigint NOT NULL,
  expires_at bigint NOT NULL
);
CREATE INDEX IF NOT EXISTS occ_reviews_state ON occ_reviews (state, id);
CREATE INDEX IF NOT EXISTS occ_reviews_expiry ON occ_reviews (expires_at);

-- A turn only saves work, so it need not survive a crash.
CREATE UNLOGGED TABLE IF NOT EXISTS occ_turns (
  queue bytea NOT NULL,
  place bigint NOT NULL,
  holder bytea NOT NULL,
  expires_at bigint NOT NULL,
  PRIMARY KEY (queue, place)
);

CREATE TABLE IF NOT EXISTS occ_requests (
  request bytea NOT NULL PRIMARY KEY,
  fingerprint bytea NOT NULL,
  holder bytea NOT NULL,
  held_until bigint NOT NULL,
  answered boolean NOT NULL,
  answer bytea NOT NULL,
  expires_at bigint NOT NULL,
  -- As part of a key, the holder is what FOR KEY SHARE locks. The lease is not.
  UNIQUE (request, holder)
);
CREATE INDEX IF NOT EXISTS occ_requests_expiry ON occ_requests (expires_at);

INSERT INTO occ_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
