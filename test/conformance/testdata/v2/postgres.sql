-- A database in format 2, with expiries moved far ahead. Never edit it.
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

DELETE FROM accounts;
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (1, 'one', 'new', 'acme', 105, 0, NULL, 2);
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (2, 'two', 'new', 'globex', 100, 0, NULL, 1);
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (3, 'three', 'new', 'acme', 100, 0, NULL, 1);
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version)
VALUES (4, 'n4', 'new', 'globex', 0, 0, NULL, 1);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x7471efacecd41db618b66297193b39d59f4a99f6a5f6c101a4a8a87852582bd5f7', '\x109c303b22a29fc853c23ad5d09ee105b088ea0bf085b96f5263a5096139507d', '\x0663fe022ebb9dd6147f60f4c69fbe0e', '\x', 0, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x7471efacecd41db618b66297193b39d59f6ed92745e85eb36df78bb2c43fd8c08a', '\x6f622923b9debded7fb303c03bfe8f3e85b888dc81e20b6af9ed264dd936a2fd', '\x0663fe022e8b077155a5c21847e685', '\x71efacecd41db618b66297193b39d59f22bdca1d2e483556e86f47c06a90a5d40663fe022e6cdb2558586ffeb98851747b2262223a224d673d3d227d', 0, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x7471efacecd41db618b66297193b39d59fb5081674da52d15c68f7a09f08ecf99f', '\x68ffee14b900ae055b9627149c646e878bb26d4d22b3096eaaf3479c96f7f0e3', '\x0663fe022e1b910fdeb6118c0a634f', '\x7b2262223a224e413d3d227d', 1, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x74a5bf5a861645445968b48e435a82cb71621b6e19edeaf1d47a04c2357b5961d3', '\x5dca19d38b5f902c6c5c3c3b1e1fd8ff857ee445e64ed921c0ca0091d743c119', '\x0663fe022f052bc00f7f0ee45bf028a7', '\x', 0, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x74a5bf5a861645445968b48e435a82cb71b2e4e9b2040a716d0bf194a5bcaf8c00', '\x12313a1226e2c93f1b4317d1b845e81a8980fde54350c35e155e51c5bcf0fcbb', '\x0663fe022f482733570f987e0faa6b08', '\x', 0, 9000000000000000);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at)
VALUES ('\x74a5bf5a861645445968b48e435a82cb71b5081674da52d15c68f7a09f08ecf99f', '\x4cbb8dd44e1e4f2b5f739591d29b514335cb8f694a43d23c24decd0c44922ad8', '\x0663fe022ddd7b3084fa933bfb145a', '\x', 2, 9000000000000000);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES ('\x0663fe022ddd7b3084fa933bfb145a', chr(31) || 'tacme' || chr(31) || 'accounts', '1', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'agent', '', '', false, 1, '\x757064617465', '["balance"]', '{"old":{"balance":100},"new":{"balance":105}}', '', 1798792469671851);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at)
VALUES ('\x0663fe022e1b910fdeb6118c0a634f', chr(31) || 'tglobex' || chr(31) || 'accounts', '4', 'insert', 0, 1, chr(31) || 'tglobex' || chr(31) || 'agent', '', '', false, 1, '\x757064617465', '', '{"new":{"balance":0}}', '', 1798792469698657);
INSERT INTO occ_reviews (id, request, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at, tenant, heading, closed_at)
VALUES ('\x0663fe022ebb9dd6147f60f4c69fbe0e', '\x0663fe022ebb9dd6147f60f4c69fbe0e', 'accounts', '2', 'update', 1, 'agent', '', 1, '\x7471efacecd41db618b66297193b39d59f4a99f6a5f6c101a4a8a87852582bd5f7', '\x', 'rejected', 'reviewer', 'too much', 1798792469734315, 9000000000000000, '\x74676c6f626578', '\x7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2232222c226b6579223a7b2262223a224d673d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a31313833367d5d2c2268656c64223a747275652c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a225859525179746a6576654d4564763377457048625977673450793342517863704c474778327a35554651413d227d', 1798792469742144);
INSERT INTO occ_reviews (id, request, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at, tenant, heading, closed_at)
VALUES ('\x0663fe022f052bc00f7f0ee45bf028a7', '\x0663fe022f052bc00f7f0ee45bf028a7', 'accounts', '1', 'update', 2, 'agent', '', 1, '\x74a5bf5a861645445968b48e435a82cb71621b6e19edeaf1d47a04c2357b5961d3', '\x7b226b6579223a7b2262223a224d513d3d227d2c227365656e223a7b2262616c616e6365223a7b2262223a224d544131227d2c2262656174223a7b2262223a224d413d3d227d2c226964223a7b2262223a224d513d3d227d2c226e616d65223a7b2262223a226232356c227d2c226e6f7465223a6e756c6c2c226f776e6572223a7b2262223a2259574e745a513d3d227d2c22737461747573223a7b2262223a22626d5633227d2c2276657273696f6e223a7b2262223a224d673d3d227d7d2c2270726f706f736564223a7b2262616c616e6365223a7b2262223a224d5445774e513d3d227d7d2c22726561736f6e223a226c61726765222c226964656d706f74656e63795f6b6579223a22614756735a413d3d222c2266696e6765727072696e74223a2265336b664131522b3975694a734251625a796147546b68316b4c56596e46763134763564655a5031386e733d227d', 'open', '', '', 1798792469743123, 9000000000000000, '\x7461636d65', '\x7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2231222c226b6579223a7b2262223a224d513d3d227d2c226f70223a22757064617465222c2276657273696f6e223a322c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a3539347d5d2c2268656c64223a747275652c22726561736f6e223a226c61726765222c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a2265336b664131522b3975694a734251625a796147546b68316b4c56596e46763134763564655a5031386e733d227d', 0);
INSERT INTO occ_reviews (id, request, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at, tenant, heading, closed_at)
VALUES ('\x0663fe022f482733570f987e0faa6b08', '\x0663fe022f482733570f987e0faa6b08', 'accounts', '1', 'work', 2, 'agent', '', 1, '\x74a5bf5a861645445968b48e435a82cb71b2e4e9b2040a716d0bf194a5bcaf8c00', '\x7b227365656e223a6e756c6c2c2270726f706f736564223a6e756c6c2c22726f7773223a5b7b226b6579223a7b2262223a224d513d3d227d2c227365656e223a7b2262616c616e6365223a7b2262223a224d544131227d2c2262656174223a7b2262223a224d413d3d227d2c226964223a7b2262223a224d513d3d227d2c226e616d65223a7b2262223a226232356c227d2c226e6f7465223a6e756c6c2c226f776e6572223a7b2262223a2259574e745a513d3d227d2c22737461747573223a7b2262223a22626d5633227d2c2276657273696f6e223a7b2262223a224d673d3d227d7d2c2270726f706f736564223a7b2262616c616e6365223a7b2262223a224f54553d227d7d7d2c7b226b6579223a7b2262223a224d773d3d227d2c227365656e223a7b2262616c616e6365223a7b2262223a224d544177227d2c2262656174223a7b2262223a224d413d3d227d2c226964223a7b2262223a224d773d3d227d2c226e616d65223a7b2262223a22644768795a57553d227d2c226e6f7465223a6e756c6c2c226f776e6572223a7b2262223a2259574e745a513d3d227d2c22737461747573223a7b2262223a22626d5633227d2c2276657273696f6e223a7b2262223a224d513d3d227d7d2c2270726f706f736564223a7b2262616c616e6365223a7b2262223a224d544577227d7d7d5d2c22726561736f6e223a2261207472616e73666572222c226964656d706f74656e63795f6b6579223a226432397961773d3d222c2266696e6765727072696e74223a22776865516148696f2b633946354a726247564354656c544b6379566a3065764f454745346d5755533072633d227d', 'open', '', '', 1798792469760227, 9000000000000000, '\x7461636d65', '\x7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2231222c226b6579223a7b2262223a224d513d3d227d2c226f70223a22757064617465222c2276657273696f6e223a322c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a323639367d2c7b227461626c65223a226163636f756e7473222c2274657874223a2233222c226b6579223a7b2262223a224d773d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a323730307d5d2c2268656c64223a747275652c22726561736f6e223a2261207472616e73666572222c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a22776865516148696f2b633946354a726247564354656c544b6379566a3065764f454745346d5755533072633d227d', 0);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at)
VALUES ('\xa5bf5a861645445968b48e435a82cb714933c6ac294c7b292f7f6908ae9fb810', '\xa46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', '\x0663fe022e5c24e0175809fb971f0b', 1798792474701859, true, '\x616e73776572', 9000000000000000);
INSERT INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at)
VALUES ('\x71efacecd41db618b66297193b39d59f22bdca1d2e483556e86f47c06a90a5d4', '\x2e8589ee50d7379b18c2c11656fa1784', 'accounts', '2', 'agent', '', 1, 3600000000, 9000000000000000, 9000000000000000);
