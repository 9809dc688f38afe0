-- A database in format 3, with expiries moved far ahead. Never edit it.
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

-- occ_review_index finds reviews by table, row, actor, rule and action. A term is a hash of one of those.
-- occ_reviews.indexed_state is the state under which a review stands there, or empty. A release of
-- format 2 sets neither, so a review whose state differs from that is listed without the index until
-- a sweep has filed it.
CREATE TABLE IF NOT EXISTS occ_review_index (
  term bytea NOT NULL,
  state text NOT NULL,
  review_id bytea NOT NULL,
  expires_at bigint NOT NULL,
  PRIMARY KEY (term, state, review_id)
);
CREATE INDEX IF NOT EXISTS occ_review_index_review ON occ_review_index (review_id);
CREATE INDEX IF NOT EXISTS occ_review_index_expiry ON occ_review_index (expires_at);

-- occ_contention holds what each process reports of its busy rows: the conflicts of one minute, or who
-- has a turn just now. A report has keys, actors and the names of columns, but no values.
CREATE UNLOGGED TABLE IF NOT EXISTS occ_contention (
  kind bigint NOT NULL,
  name bytea NOT NULL,
  report bytea NOT NULL,
  expires_at bigint NOT NULL,
  PRIMARY KEY (kind, name)
);
CREATE INDEX IF NOT EXISTS occ_contention_expiry ON occ_contention (expires_at);

ALTER TABLE occ_reviews ADD COLUMN IF NOT EXISTS indexed_state text NOT NULL DEFAULT '';
CREATE INDEX IF NOT EXISTS occ_reviews_unindexed ON occ_reviews (indexed_state, state, id) WHERE indexed_state <> state;
CREATE INDEX IF NOT EXISTS occ_reviews_overdue ON occ_reviews (expires_at) WHERE state = 'open';

-- reviews holds the ids, in hex, of the reviews that a row's latest claim has ended in, and past_reviews
-- those of the last claim before it that had any. waits_until is when the last of them expires.
-- This comes last, so that claims are not locked out while the indexes above are built.
ALTER TABLE occ_leases
  ADD COLUMN IF NOT EXISTS reviews bytea NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS past_reviews bytea NOT NULL DEFAULT '',
  ADD COLUMN IF NOT EXISTS waits_until bigint NOT NULL DEFAULT 0;

INSERT INTO occ_migrations (version) VALUES (3) ON CONFLICT DO NOTHING;

DELETE FROM accounts;
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version) VALUES
(1, 'one', 'new', '', 100, 0, NULL, 1),
(6, 'n6', 'new', '', 100, 0, NULL, 1),
(2, 'two', 'new', '', 90, 0, NULL, 2),
(3, 'three', 'café', '', 110, 0, NULL, 3),
(9, 'n9', 'new', '', 100, 0, NULL, 3),
(11, 'n11', 'new', '', 95, 0, NULL, 2),
(12, 'n12', 'new', '', 105, 0, NULL, 2),
(4, 'n4', 'new', '', 40, 0, NULL, 2),
(5, 'n5', 'closed', '', 100, 0, NULL, 2),
(7, 'n7', 'new', '', 100, 0, NULL, 2),
(8, 'n8', 'new', '', 101, 0, NULL, 2),
(10, 'n10', 'new', '', 102, 0, NULL, 3);
INSERT INTO items (account_id, name, amount, version) VALUES
(3, 'a,b', 5, 1),
(4, 'refund 5', 60, 1);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at) VALUES
('\x70', '\x70', '\x066422eb57251c6c76a365a96447ab', '\x', 1483591000286174, 9000000000000000),
('\x74a5bf5a861645445968b48e435a82cb7181be4965760c4f367286fc4adc5b81aa', '\xfd7b1ec7e1a786de7ffac9afb2e517ade79288ca52b75de51b9a7060820ba0bc', '\x066422eb573522bf53b836efd5adff', '\x7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2232222c226f70223a22757064617465222c2276657273696f6e223a327d2c7b227461626c65223a226163636f756e7473222c2274657874223a2233222c226f70223a22757064617465222c2276657273696f6e223a327d5d7d', 0, 9000000000000000),
('\x74a5bf5a861645445968b48e435a82cb711bc486f6cdf4b14289023c343f00a49a', '\x', '\x066422eb5739d37f70061a1f888e08', '\x', 1, 9000000000000000),
('\x74a5bf5a861645445968b48e435a82cb71c77979be0f9aa7b1957072738f28193f', '\xe72629265469a829f368b04704a721381b6ba3ea7d15356b2d26b0ee864b2b0c', '\x066422eb576f2c708ec892046e7f8c8a', '\x', 0, 9000000000000000),
('\x74a5bf5a861645445968b48e435a82cb71b4428ad08cf8f81934c9e0eea9fe75c7', '\x0d4933c5a65c97dca0e64edff518aaab55e5d773675b2b74add642ac7548745e', '\x066422eb57b9451134fab35bc6fb82', '\x7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2234222c226f70223a22757064617465222c2276657273696f6e223a327d2c7b227461626c65223a226163636f756e7473222c2274657874223a2235222c226f70223a22757064617465222c2276657273696f6e223a327d2c7b227461626c65223a226974656d73222c2274657874223a22342c726566756e642035222c226b6579223a7b2266223a7b224163636f756e744944223a7b2262223a224e413d3d227d2c224e616d65223a7b2262223a22636d566d6457356b4944553d227d7d7d2c226f70223a22696e73657274222c2276657273696f6e223a317d5d2c227265766965776572223a22626f7373222c226564697473223a5b7b226669656c64223a2243656e7473222c2266726f6d223a38302c22746f223a36307d5d7d', 0, 9000000000000000),
('\x74a5bf5a861645445968b48e435a82cb716a4f9ab064f1ceec1d673965536efb0e', '\xb262abe452cf7905c447e2729263e73b5606904d1682312873226ead3f828901', '\x066422eb57ce9f394f2da350135342a0', '\x', 0, 9000000000000000),
('\x74a5bf5a861645445968b48e435a82cb71deb17607fc2f543d66f6c69aba4afdf3', '\x7ed60762885496568ec2ca523206b3c4a8d86c078b4002c718257942d1d9904d', '\x066422eb57ddb44b509935dba2b0fc', '\x', 2, 9000000000000000),
('\x74a5bf5a861645445968b48e435a82cb712c61ce5b90517dbea062a55b2f2208ba', '\xd454a55391f2e599f32bde8dc187159f2964fe7688e9ad2dcc0c53a04bfbf587', '\x066422eb58006248afcf97ab08c161', '\x', 3, 9000000000000000);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at) VALUES
('\x066422eb573522bf53b836efd5adff', chr(31) || 'tacme' || chr(31) || 'accounts', '2', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'rogue', '', '', false, 1, '\x7472616e73666572', '["balance"]', '{"old":{"balance":100},"new":{"balance":90},"commit":{"entries":2},"kept":{"columns":[{"name":"balance","type":"bigint","old":{"b":"MTAw"},"new":{"b":"OTA="}}]}}', '', 1798951000291107),
('\x066422eb573522bf53b836efd5adff', chr(31) || 'tacme' || chr(31) || 'accounts', '3', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'rogue', '', '', false, 1, '\x7472616e73666572', '["balance"]', '{"old":{"balance":100},"new":{"balance":110},"commit":{"entries":2},"kept":{"columns":[{"name":"balance","type":"bigint","old":{"b":"MTAw"},"new":{"b":"MTEw"}}]}}', '', 1798951000291107),
('\x066422eb57388eb02d68604b288bdb', chr(31) || 'tacme' || chr(31) || 'items', '3,old', 'delete', 1, 0, chr(31) || 'tacme' || chr(31) || 'rogue', '', '', false, 1, '\x', '', '{"key":{"f":{"AccountID":{"b":"Mw=="},"Name":{"b":"b2xk"}}},"commit":{"entries":1},"kept":{"columns":[{"name":"account_id","type":"bigint","old":{"b":"Mw=="}},{"name":"name","type":"text","old":{"b":"b2xk"}},{"name":"amount","type":"bigint","old":{"b":"Nw=="}}]}}', '', 1798951000291714),
('\x066422eb5739d37f70061a1f888e08', chr(31) || 'tacme' || chr(31) || 'items', '3,"a,b"', 'insert', 0, 1, chr(31) || 'tacme' || chr(31) || 'rogue', '', '', false, 1, '\x', '', '{"key":{"f":{"AccountID":{"b":"Mw=="},"Name":{"b":"YSxi"}}},"commit":{"entries":1},"kept":{"columns":[{"name":"account_id","new":{"b":"Mw=="}},{"name":"name","new":{"b":"YSxi"}},{"name":"amount","new":{"b":"NQ=="}}]}}', '', 1798951000292276),
('\x066422eb573d58193ff8208235a3bd', chr(31) || 'tacme' || chr(31) || 'accounts', '3', 'update', 2, 3, chr(31) || 'tacme' || chr(31) || 'rogue', '', '', false, 1, '\x', '["status"]', '{"commit":{"entries":1},"kept":{"columns":[{"name":"status","type":"text","old":{"b":"bmV3"},"new":{"b":"Y2Fmw6k="}}]}}', '', 1798951000293281),
('\x066422eb57431c5d53227b321e80b3', chr(31) || 'tacme' || chr(31) || 'accounts', '9', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'undone', '', '', false, 1, '\x', '["balance"]', '{"old":{"balance":100},"new":{"balance":101},"commit":{"entries":1},"kept":{"columns":[{"name":"balance","type":"bigint","old":{"b":"MTAw"},"new":{"b":"MTAx"}}]}}', '', 1798951000294411),
('\x066422eb574eca30947b117d2b4bb3', chr(31) || 'tacme' || chr(31) || 'accounts', '9', 'update', 2, 3, chr(31) || 'tacme' || chr(31) || 'boss', '', '', false, 1, '\x', '["balance"]', '{"old":{"balance":101},"new":{"balance":100},"commit":{"entries":1},"kept":{"columns":[{"name":"balance","type":"bigint","old":{"b":"MTAx"},"new":{"b":"MTAw"}}]},"reverts":"066422eb57431c5d53227b321e80b3"}', '', 1798951000297392),
('\x066422eb5763b3ffdc34db077bbc4a', chr(31) || 'tacme' || chr(31) || 'accounts', '11', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'clerk', '', '', false, 1, '\x', '["balance"]', '{"old":{"balance":100},"new":{"balance":95},"commit":{"entries":1,"in_callers_tx":true},"kept":{"columns":[{"name":"balance","type":"bigint","old":{"b":"MTAw"},"new":{"b":"OTU="}}]}}', '', 1798951000303309),
('\x7477696e', 'occ_audit', '066422eb5763b3ffdc34db077bbc4a', 'call', 0, 1, chr(31) || 'tacme' || chr(31) || 'clerk', '', '', false, 0, '\x', '', '', '', 1798951000303309),
('\x066422eb5763b3ffdc34db077bbc4a', chr(31) || 'tacme' || chr(31) || 'accounts', '12', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'agent', '', '', false, 1, '\x', '["balance"]', '{"old":{"balance":100},"new":{"balance":105},"commit":{"entries":1,"in_callers_tx":true},"kept":{"columns":[{"name":"balance","type":"bigint","old":{"b":"MTAw"},"new":{"b":"MTA1"}}]}}', '', 1798951000303743),
('\x7477696e', 'occ_audit', '066422eb5763b3ffdc34db077bbc4a', 'call', 1, 2, chr(31) || 'tacme' || chr(31) || 'agent', '', '', false, 0, '\x', '', '', '', 1798951000303743),
('\x066422eb57b9451134fab35bc6fb82', chr(31) || 'tacme' || chr(31) || 'accounts', '4', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'agent', '', 'boss', false, 1, '\x656469746564', '["balance"]', '{"old":{"balance":100},"new":{"balance":40},"action":"refund","edits":[{"field":"Cents","from":80,"to":60}],"commit":{"entries":3},"kept":{"columns":[{"name":"balance","type":"bigint","old":{"b":"MTAw"},"new":{"b":"NDA="}}]},"review":"BmQi61ecp/iAsrqbDphyMQ==","keys":["dKW/WoYWRURZaLSOQ1qCy3G0QorQjPj4GTTJ4O6p/nXH"]}', '', 1798951000325165),
('\x066422eb57b9451134fab35bc6fb82', chr(31) || 'tacme' || chr(31) || 'accounts', '5', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'agent', '', 'boss', false, 1, '\x656469746564', '["status"]', '{"action":"refund","edits":[{"field":"Cents","from":80,"to":60}],"commit":{"entries":3},"kept":{"columns":[{"name":"status","type":"text","old":{"b":"bmV3"},"new":{"b":"Y2xvc2Vk"}}]},"review":"BmQi61ecp/iAsrqbDphyMQ==","keys":["dKW/WoYWRURZaLSOQ1qCy3G0QorQjPj4GTTJ4O6p/nXH"]}', '', 1798951000325165),
('\x066422eb57b9451134fab35bc6fb82', chr(31) || 'tacme' || chr(31) || 'items', '4,refund 5', 'insert', 0, 1, chr(31) || 'tacme' || chr(31) || 'agent', '', 'boss', false, 1, '\x656469746564', '', '{"action":"refund","edits":[{"field":"Cents","from":80,"to":60}],"key":{"f":{"AccountID":{"b":"NA=="},"Name":{"b":"cmVmdW5kIDU="}}},"commit":{"entries":3},"kept":{"columns":[{"name":"account_id","new":{"b":"NA=="}},{"name":"name","new":{"b":"cmVmdW5kIDU="}},{"name":"amount","new":{"b":"NjA="}}]},"review":"BmQi61ecp/iAsrqbDphyMQ==","keys":["dKW/WoYWRURZaLSOQ1qCy3G0QorQjPj4GTTJ4O6p/nXH"]}', '', 1798951000325186),
('\x066422eb57d7bf62a34a769916b675', chr(31) || 'tacme' || chr(31) || 'accounts', '7', 'touch', 1, 2, chr(31) || 'tacme' || chr(31) || 'boss', '', '', false, 1, '\x', '[]', '{"commit":{"entries":1},"kept":{},"asked_to_touch":true}', 'evicted the lease of "agent"', 1798951000332910),
('\x7477696e', 'accounts', '7', 'touch', 1, 2, '', '', '', false, 0, '\x', '[]', '', '', 1798951000332910),
('\x066422eb57ddb44b509935dba2b0fc', chr(31) || 'tacme' || chr(31) || 'accounts', '8', 'update', 1, 2, chr(31) || 'tacme' || chr(31) || 'agent', '', '', false, 1, '\x657261736564', '["balance"]', '{"erased":true,"commit":{"entries":1},"requests":["pb9ahhZFRFlotI5DWoLLcX9IW4d2fQb/X2EzhAy27ug="]}', '', 1798951000335638),
('\x066422eb58006248afcf97ab08c161', chr(31) || 'tacme' || chr(31) || 'accounts', '10', 'update', 2, 3, chr(31) || 'tacme' || chr(31) || 'agent', '', '', false, 1, '\x616e737765726564', '["balance"]', '{"old":{"balance":101},"new":{"balance":102},"commit":{"entries":1},"kept":{"columns":[{"name":"balance","type":"bigint","old":{"b":"MTAx"},"new":{"b":"MTAy"}}]},"requests":["pb9ahhZFRFlotI5DWoLLcUkzxqwpTHspL39pCK6fuBA="]}', '', 1798951000342887);
INSERT INTO occ_reviews (id, request, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at, tenant, heading, closed_at, indexed_state) VALUES
('\x066422eb576f2c708ec892046e7f8c8a', '\x066422eb576f2c708ec892046e7f8c8a', 'accounts', '1', 'work', 1, 'agent', '', 1, '\x74a5bf5a861645445968b48e435a82cb71c77979be0f9aa7b1957072738f28193f', '\x5b7b226964656d706f74656e63795f6b6579223a226233426c62673d3d222c2266696e6765727072696e74223a227a2f6669585a57653853504b6174374b664350325967446a5068476a646542467134726f5241744c4d6e553d222c22696e707574223a7b22437573746f6d6572223a312c225469636b6574223a362c2243656e7473223a38302c224d656d6f223a226c617465227d2c22736563726574223a225146344241534833334a584b3244324e4e593448545942484447227d5d', 'open', '', '', 1798951000305880, 9000000000000000, '\x7461636d65', '\x7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2231222c226b6579223a7b2262223a224d513d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a3936377d2c7b227461626c65223a226163636f756e7473222c2274657874223a2236222c226b6579223a7b2262223a224e673d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b22737461747573225d2c22616765223a3832337d2c7b227461626c65223a226974656d73222c2274657874223a22222c226f70223a22696e73657274222c2276657273696f6e223a307d5d2c2268656c64223a747275652c2272756c6573223a5b226c61726765206465626974225d2c22616374696f6e223a22726566756e64222c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a227a2f6669585a57653853504b6174374b664350325967446a5068476a646542467134726f5241744c4d6e553d227d', 0, 'open'),
('\x066422eb579ca7f880b2ba9b0e987231', '\x066422eb579ca7f880b2ba9b0e987231', 'accounts', '4', 'work', 1, 'agent', '', 1, '\x74a5bf5a861645445968b48e435a82cb71b4428ad08cf8f81934c9e0eea9fe75c7', '\x', 'approved', 'boss', '', 1798951000317240, 9000000000000000, '\x7461636d65', '\x7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2234222c226b6579223a7b2262223a224e413d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a3635387d2c7b227461626c65223a226163636f756e7473222c2274657874223a2235222c226b6579223a7b2262223a224e513d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b22737461747573225d2c22616765223a3533327d2c7b227461626c65223a226974656d73222c2274657874223a22222c226f70223a22696e73657274222c2276657273696f6e223a307d5d2c2268656c64223a747275652c2272756c6573223a5b226c61726765206465626974225d2c22616374696f6e223a22726566756e64222c226564697473223a5b7b226669656c64223a2243656e7473222c2266726f6d223a38302c22746f223a36307d5d2c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a2244556b7a78615a636c397967356b3766395269717131586c31334e6e5779743072645a43724856496446343d227d', 1798951000324850, 'approved'),
('\x066422eb57ce9f394f2da350135342a0', '\x066422eb57ce9f394f2da350135342a0', 'accounts', '6', 'update', 1, 'agent', '', 1, '\x74a5bf5a861645445968b48e435a82cb716a4f9ab064f1ceec1d673965536efb0e', '\x', 'sent_back', 'boss', 'less', 1798951000330121, 9000000000000000, '\x7461636d65', '\x7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2236222c226b6579223a7b2262223a224e673d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a343635397d5d2c2268656c64223a747275652c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a2271764853626745796e5a664936384d43477961763175324a4b4e383052574354334f3975704f326978694d3d227d', 1798951000331044, 'sent_back');
INSERT INTO occ_review_index (term, state, review_id, expires_at) VALUES
('\x662eea6f6c3c3e3fb0fe5a477fdc82482f19fa94b3353bd4f3c465e9a0c3edfe', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248705435845c97ef689ae0ec7990902ff5', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248784258b7ddcec6c8fa21fe3cac09ba28', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248a44139ad951c53a27dc955ac8ba0ed7f', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248ce45c95204ec4049068ff59c66d9d72e', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248d5361f0fb5f0eb324e8ca4428d390918', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248d6e932748b1a925cf724e849c8d35d29', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb712f19fa94b3353bd4f3c465e9a0c3edfe', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71705435845c97ef689ae0ec7990902ff5', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71784258b7ddcec6c8fa21fe3cac09ba28', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71a44139ad951c53a27dc955ac8ba0ed7f', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71ce45c95204ec4049068ff59c66d9d72e', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71d5361f0fb5f0eb324e8ca4428d390918', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71d6e932748b1a925cf724e849c8d35d29', 'open', '\x066422eb576f2c708ec892046e7f8c8a', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248705435845c97ef689ae0ec7990902ff5', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248784258b7ddcec6c8fa21fe3cac09ba28', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248ce45c95204ec4049068ff59c66d9d72e', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248d5361f0fb5f0eb324e8ca4428d390918', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248d6e932748b1a925cf724e849c8d35d29', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248f964c82b1c4eae812a740f629d4fd66c', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248fd4bf503e67a06503d0bbeed803f8d16', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71705435845c97ef689ae0ec7990902ff5', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71784258b7ddcec6c8fa21fe3cac09ba28', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71ce45c95204ec4049068ff59c66d9d72e', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71d5361f0fb5f0eb324e8ca4428d390918', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71d6e932748b1a925cf724e849c8d35d29', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71f964c82b1c4eae812a740f629d4fd66c', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71fd4bf503e67a06503d0bbeed803f8d16', 'approved', '\x066422eb579ca7f880b2ba9b0e987231', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248784258b7ddcec6c8fa21fe3cac09ba28', 'sent_back', '\x066422eb57ce9f394f2da350135342a0', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248a44139ad951c53a27dc955ac8ba0ed7f', 'sent_back', '\x066422eb57ce9f394f2da350135342a0', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248ce45c95204ec4049068ff59c66d9d72e', 'sent_back', '\x066422eb57ce9f394f2da350135342a0', 9000000000000000),
('\x662eea6f6c3c3e3fb0fe5a477fdc8248d6e932748b1a925cf724e849c8d35d29', 'sent_back', '\x066422eb57ce9f394f2da350135342a0', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71784258b7ddcec6c8fa21fe3cac09ba28', 'sent_back', '\x066422eb57ce9f394f2da350135342a0', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71a44139ad951c53a27dc955ac8ba0ed7f', 'sent_back', '\x066422eb57ce9f394f2da350135342a0', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71ce45c95204ec4049068ff59c66d9d72e', 'sent_back', '\x066422eb57ce9f394f2da350135342a0', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb71d6e932748b1a925cf724e849c8d35d29', 'sent_back', '\x066422eb57ce9f394f2da350135342a0', 9000000000000000);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at) VALUES
('\xa5bf5a861645445968b48e435a82cb717f485b87767d06ff5f6133840cb6eee8', '\xa46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', '\x066422eb57dac1cf5346cc798e8e79', 1798951005333122, true, '\x006f63633a207468697320616e7377657220686173206265656e20657261736564', 9000000000000000),
('\xa5bf5a861645445968b48e435a82cb714933c6ac294c7b292f7f6908ae9fb810', '\xa46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', '\x066422eb57ff6de99f39ded7da7ede', 1798951005342422, true, '\x616e73776572', 9000000000000000);
INSERT INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at, reviews, past_reviews, waits_until) VALUES
('\xa5bf5a861645445968b48e435a82cb71d77d7eac58c9181eae09217408d66ab0', '\x', 'accounts', '7', 'agent', '', 1, 30000000, 0, 9000000000000000, '\x', '\x', 0),
('\xa5bf5a861645445968b48e435a82cb71e5d00b6972c4d197db01b9ca2f18dcab', '\x', 'accounts', '1', 'agent', '', 1, 30000000, 0, 9000000000000000, '\x3036363432326562353736663263373038656338393230343665376638633861', '\x', 9000000000000000);
INSERT INTO occ_contention (kind, name, report, expires_at) VALUES
(1, '\xa5bf5a861645445968b48e435a82cb712a086d1067a669996e671ecd908ab349', '\x7b226e616d65223a227062396168685a4652466c6f74493544576f4c4c63536f496252426e706d6d5a626d63657a5a434b73306b3d222c226f776e6572223a226447466a6257553d222c22726f7773223a5b7b227461626c65223a226163636f756e7473222c226b6579223a223130222c2273696e6365223a313739383935313030303334333135392c22636f6e666c69637473223a312c226163746f7273223a7b226167656e74223a317d7d5d7d', 9000000000000000);
