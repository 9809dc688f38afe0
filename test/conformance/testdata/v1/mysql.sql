-- A database as release 0.1.0 left it, with expiries moved far ahead. Never edit it.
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
VALUES (x'6b696e73657274', x'30819d5046a06e1f19909ca8de93bbee9b96e27b1272f7807b98fa4b92284961', x'0663f9fe8a966da62dafbf20bde98ddb', '{"f":{"AccountID":{"b":"MQ=="},"Name":{"b":"YSxi"}}}', 1, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (x'6b757064617465', x'0dcf82a54ee9b24d61aaf4394d660ef362a564fb928d314c661c5403d90e084f', x'0663f9fe8a677efaf31c552bb6fb9f7a', '', 2, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES (x'733aba0c379d18cd7fa494cccc9f0081c397fe99f119f1e60a2e6427db0a4f5bfa', x'd334a23f9bd117d51fb68081ce8ed867347b15fed1b6656df70120a26a95d24f', x'0663f9fe8aca0de305d88147a77060f2', '', 2, 9000000000000000);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES (x'0663f9fe8a677efaf31c552bb6fb9f7a', 'accounts', '2', 'update', 1, 2, 'agent', 'model', '', 0, 1, x'757064617465', '["balance"]', '{"old":{"balance":100},"new":{"balance":105}}', 'why', 1798775228763326);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES (x'0663f9fe8a966da62dafbf20bde98ddb', 'items', '1,"a,b"', 'insert', 0, 1, 'agent', 'model', '', 0, 1, x'696e73657274', '', '', '', 1798775228767029);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES (x'0663f9fe8aca0de305d88147a77060f2', 'accounts', '3', 'update', 1, 2, 'agent', 'model', '', 0, 1, x'6661696c6564', '["balance"]', '{"old":{"balance":100},"new":{"balance":101}}', '', 1798775228785895);
INSERT INTO occ_reviews (id, request, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at)
VALUES (x'0663f9fe8b037d0c7cb226baabeb23da', x'ab5c3f1344b91f68351fbdaf5bfa85006ae64253d0e621ce04df617271afc691', 'accounts', '1', 'update', 1, 'agent', '', 1, x'6b726576696577', '{"key":{"b":"MQ=="},"seen":{"balance":{"b":"MTAw"},"beat":{"b":"MA=="},"id":{"b":"MQ=="},"name":{"b":"b25l"},"note":null,"owner":{},"status":{"b":"bmV3"},"version":{"b":"MQ=="}},"proposed":{"note":{"i":[{"b":"bm90ZQ=="}]},"status":{"b":"aGVsZA=="}},"idempotency_key":"cmV2aWV3","fingerprint":"e3kfA1R+9uiJsBQbZyaGTkh1kLVYnFv14v5deZP18ns="}', 'open', '', '', 1798775228795382, 9000000000000000);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at)
VALUES (x'3255fa3c64629745d4aa13448687eff0ec6bb546408ccdb90ed0db3170298fd5', x'a46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', x'', 0, 0, '', 9000000000000000);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at)
VALUES (x'bf2b16bb4bb73cb58dce28d6b58b038bcc0af482be129ebb0a68b0ba062361c9', x'a46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', x'0663f9fe8aac2cf84994486e79a45aed', 1798775233772254, 1, 'answer', 9000000000000000);
