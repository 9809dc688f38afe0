-- A database as release 0.1.0 left it, with expiries moved far ahead. Never edit it.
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

DELETE FROM accounts;
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (1, 'one', 'new', '', 101, 0, NULL, 2);
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (2, 'two', 'new', '', 105, 0, NULL, 2);
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (3, 'three', 'new', '', 101, 0, NULL, 2);
INSERT INTO items (account_id, name, amount, version)
VALUES (1, 'a,b', 7, 1);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (x'6b696e73657274', x'30819d5046a06e1f19909ca8de93bbee9b96e27b1272f7807b98fa4b92284961', x'0663f9fe8ffcb179ee37e16a3597c097', x'7b2266223a7b224163636f756e744944223a7b2262223a224d513d3d227d2c224e616d65223a7b2262223a2259537869227d7d7d', 1, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (x'6b757064617465', x'0dcf82a54ee9b24d61aaf4394d660ef362a564fb928d314c661c5403d90e084f', x'0663f9fe8ff305ba3d2871690568fe8e', x'', 2, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (x'733aba0c379d18cd7fa494cccc9f0081c397fe99f119f1e60a2e6427db0a4f5bfa', x'd334a23f9bd117d51fb68081ce8ed867347b15fed1b6656df70120a26a95d24f', x'0663f9fe9008f891df1b50e89a4c2eeb', x'', 2, 9000000000000000);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES (x'0663f9fe8ff305ba3d2871690568fe8e', 'accounts', '2', 'update', 1, 2, 'agent', 'model', '', 0, 1, x'757064617465', '["balance"]', '{"old":{"balance":100},"new":{"balance":105}}', 'why', 1798775229118000);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES (x'0663f9fe8ffcb179ee37e16a3597c097', 'items', '1,"a,b"', 'insert', 0, 1, 'agent', 'model', '', 0, 1, x'696e73657274', '', '', '', 1798775229120000);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES (x'0663f9fe9008f891df1b50e89a4c2eeb', 'accounts', '3', 'update', 1, 2, 'agent', 'model', '', 0, 1, x'6661696c6564', '["balance"]', '{"old":{"balance":100},"new":{"balance":101}}', '', 1798775229122000);
INSERT INTO occ_reviews (id, request, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at)
VALUES (x'0663f9fe9015d61c607a2f35c4b761b0', x'ab5c3f1344b91f68351fbdaf5bfa85006ae64253d0e621ce04df617271afc691', 'accounts', '1', 'update', 1, 'agent', '', 1, x'6b726576696577', x'7b226b6579223a7b2262223a224d513d3d227d2c227365656e223a7b2262616c616e6365223a7b2262223a224d544177227d2c2262656174223a7b2262223a224d413d3d227d2c226964223a7b2262223a224d513d3d227d2c226e616d65223a7b2262223a226232356c227d2c226e6f7465223a6e756c6c2c226f776e6572223a7b7d2c22737461747573223a7b2262223a22626d5633227d2c2276657273696f6e223a7b2262223a224d513d3d227d7d2c2270726f706f736564223a7b226e6f7465223a7b2269223a5b7b2262223a22626d39305a513d3d227d5d7d2c22737461747573223a7b2262223a22614756735a413d3d227d7d2c226964656d706f74656e63795f6b6579223a22636d563261575633222c2266696e6765727072696e74223a2265336b664131522b3975694a734251625a796147546b68316b4c56596e46763134763564655a5031386e733d227d', 'open', '', '', 1798775229126000, 9000000000000000);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at)
VALUES (x'bf2b16bb4bb73cb58dce28d6b58b038bcc0af482be129ebb0a68b0ba062361c9', x'a46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', x'0663f9fe900254f9ce1bad7672ea46b2', 1798775234121000, 1, x'616e73776572', 9000000000000000);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at)
VALUES (x'3255fa3c64629745d4aa13448687eff0ec6bb546408ccdb90ed0db3170298fd5', x'a46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', x'', 0, 0, x'', 9000000000000000);
