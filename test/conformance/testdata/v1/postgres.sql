-- A database as release 0.1.0 left it, with expiries moved far ahead. Never edit it.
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

DELETE FROM accounts;
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (2, 'two', 'new', '', 105, 0, NULL, 2);
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (3, 'three', 'new', '', 101, 0, NULL, 2);
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (1, 'one', 'new', '', 101, 0, NULL, 2);
INSERT INTO items (account_id, name, amount, version)
VALUES (1, 'a,b', 7, 1);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x6b757064617465', '\x0dcf82a54ee9b24d61aaf4394d660ef362a564fb928d314c661c5403d90e084f', '\x0663f9fe867723affb18d36c187a4e77', '\x', 2, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x6b696e73657274', '\x30819d5046a06e1f19909ca8de93bbee9b96e27b1272f7807b98fa4b92284961', '\x0663f9fe8682d6f86095567b0300049f', '\x7b2266223a7b224163636f756e744944223a7b2262223a224d513d3d227d2c224e616d65223a7b2262223a2259537869227d7d7d', 1, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x733aba0c379d18cd7fa494cccc9f0081c397fe99f119f1e60a2e6427db0a4f5bfa', '\xd334a23f9bd117d51fb68081ce8ed867347b15fed1b6656df70120a26a95d24f', '\x0663f9fe8691f58c527540359f8255a6', '\x', 2, 9000000000000000);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES ('\x0663f9fe867723affb18d36c187a4e77', 'accounts', '2', 'update', 1, 2, 'agent', 'model', '', false, 1, '\x757064617465', '["balance"]', '{"old":{"balance":100},"new":{"balance":105}}', 'why', 1798775228497096);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES ('\x0663f9fe8682d6f86095567b0300049f', 'items', '1,"a,b"', 'insert', 0, 1, 'agent', 'model', '', false, 1, '\x696e73657274', '', '', '', 1798775228499960);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES ('\x0663f9fe8691f58c527540359f8255a6', 'accounts', '3', 'update', 1, 2, 'agent', 'model', '', false, 1, '\x6661696c6564', '["balance"]', '{"old":{"balance":100},"new":{"balance":101}}', '', 1798775228503965);
INSERT INTO occ_reviews (id, request, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at)
VALUES ('\x0663f9fe86ba1440a65e15f1e73aeb51', '\xab5c3f1344b91f68351fbdaf5bfa85006ae64253d0e621ce04df617271afc691', 'accounts', '1', 'update', 1, 'agent', '', 1, '\x6b726576696577', '\x7b226b6579223a7b2262223a224d513d3d227d2c227365656e223a7b2262616c616e6365223a7b2262223a224d544177227d2c2262656174223a7b2262223a224d413d3d227d2c226964223a7b2262223a224d513d3d227d2c226e616d65223a7b2262223a226232356c227d2c226e6f7465223a6e756c6c2c226f776e6572223a7b7d2c22737461747573223a7b2262223a22626d5633227d2c2276657273696f6e223a7b2262223a224d513d3d227d7d2c2270726f706f736564223a7b226e6f7465223a7b2269223a5b7b2262223a22626d39305a513d3d227d5d7d2c22737461747573223a7b2262223a22614756735a413d3d227d7d2c226964656d706f74656e63795f6b6579223a22636d563261575633222c2266696e6765727072696e74223a2265336b664131522b3975694a734251625a796147546b68316b4c56596e46763134763564655a5031386e733d227d', 'open', '', '', 1798775228513257, 9000000000000000);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at)
VALUES ('\xbf2b16bb4bb73cb58dce28d6b58b038bcc0af482be129ebb0a68b0ba062361c9', '\xa46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', '\x0663f9fe868918b01a91d6ccdd3aea32', 1798775233500678, true, '\x616e73776572', 9000000000000000);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at)
VALUES ('\x3255fa3c64629745d4aa13448687eff0ec6bb546408ccdb90ed0db3170298fd5', '\xa46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', '\x', 0, false, '\x', 9000000000000000);
