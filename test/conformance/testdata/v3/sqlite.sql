-- A database in format 3, with expiries moved far ahead. Never edit it.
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

-- occ_review_index finds reviews by table, row, actor, rule and action. A term is a hash of one of those.
-- occ_reviews.indexed_state is the state under which a review stands there, or empty. A release of
-- format 2 sets neither, so a review whose state differs from that is listed without the index until
-- a sweep has filed it.
CREATE TABLE IF NOT EXISTS occ_review_index (
  term BLOB NOT NULL,
  state TEXT NOT NULL,
  review_id BLOB NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (term, state, review_id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS occ_review_index_review ON occ_review_index (review_id);
CREATE INDEX IF NOT EXISTS occ_review_index_expiry ON occ_review_index (expires_at);

-- occ_contention holds what each process reports of its busy rows: the conflicts of one minute, or who
-- has a turn just now. A report has keys, actors and the names of columns, but no values.
CREATE TABLE IF NOT EXISTS occ_contention (
  kind INTEGER NOT NULL,
  name BLOB NOT NULL,
  report BLOB NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (kind, name)
);
CREATE INDEX IF NOT EXISTS occ_contention_expiry ON occ_contention (expires_at);

ALTER TABLE occ_reviews ADD COLUMN indexed_state TEXT NOT NULL DEFAULT '';
CREATE INDEX IF NOT EXISTS occ_reviews_unindexed ON occ_reviews (indexed_state, state, id) WHERE indexed_state <> state;
CREATE INDEX IF NOT EXISTS occ_reviews_overdue ON occ_reviews (state, expires_at);

-- reviews holds the ids, in hex, of the reviews that a row's latest claim has ended in, and past_reviews
-- those of the last claim before it that had any. waits_until is when the last of them expires.
ALTER TABLE occ_leases ADD COLUMN reviews BLOB NOT NULL DEFAULT x'';
ALTER TABLE occ_leases ADD COLUMN past_reviews BLOB NOT NULL DEFAULT x'';
ALTER TABLE occ_leases ADD COLUMN waits_until INTEGER NOT NULL DEFAULT 0;

INSERT OR IGNORE INTO occ_migrations (version) VALUES (3);

DELETE FROM accounts;
INSERT INTO accounts (id, name, status, owner, balance, beat, note, version) VALUES
(1, 'one', 'new', '', 100, 0, NULL, 1),
(2, 'two', 'new', '', 90, 0, NULL, 2),
(3, 'three', 'café', '', 110, 0, NULL, 3),
(4, 'n4', 'new', '', 40, 0, NULL, 2),
(5, 'n5', 'closed', '', 100, 0, NULL, 2),
(6, 'n6', 'new', '', 100, 0, NULL, 1),
(7, 'n7', 'new', '', 100, 0, NULL, 2),
(8, 'n8', 'new', '', 101, 0, NULL, 2),
(9, 'n9', 'new', '', 100, 0, NULL, 3),
(10, 'n10', 'new', '', 102, 0, NULL, 3),
(11, 'n11', 'new', '', 95, 0, NULL, 2),
(12, 'n12', 'new', '', 105, 0, NULL, 2);
INSERT INTO items (account_id, name, amount, version) VALUES
(3, 'a,b', 5, 1),
(4, 'refund 5', 60, 1);
INSERT INTO occ_keys (idem_key, fingerprint, op_id, row_key, version, expires_at) VALUES
(x'70', x'70', x'066422eb80c63f2eebe388b5e4b113', x'', 1483591003014000, 9000000000000000),
(x'74a5bf5a861645445968b48e435a82cb712c61ce5b90517dbea062a55b2f2208ba', x'd454a55391f2e599f32bde8dc187159f2964fe7688e9ad2dcc0c53a04bfbf587', x'066422eb81b90672e1d96f1af3c1a1', x'', 3, 9000000000000000),
(x'74a5bf5a861645445968b48e435a82cb716a4f9ab064f1ceec1d673965536efb0e', x'b262abe452cf7905c447e2729263e73b5606904d1682312873226ead3f828901', x'066422eb816e0716c17fb90208b61a79', x'', 0, 9000000000000000),
(x'74a5bf5a861645445968b48e435a82cb7181be4965760c4f367286fc4adc5b81aa', x'fd7b1ec7e1a786de7ffac9afb2e517ade79288ca52b75de51b9a7060820ba0bc', x'066422eb80cf1a038790ece50a8eb0', x'7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2232222c226f70223a22757064617465222c2276657273696f6e223a327d2c7b227461626c65223a226163636f756e7473222c2274657874223a2233222c226f70223a22757064617465222c2276657273696f6e223a327d5d7d', 0, 9000000000000000),
(x'74a5bf5a861645445968b48e435a82cb71b4428ad08cf8f81934c9e0eea9fe75c7', x'0d4933c5a65c97dca0e64edff518aaab55e5d773675b2b74add642ac7548745e', x'066422eb8161ab8266ac3d85b6c867', x'7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2234222c226f70223a22757064617465222c2276657273696f6e223a327d2c7b227461626c65223a226163636f756e7473222c2274657874223a2235222c226f70223a22757064617465222c2276657273696f6e223a327d2c7b227461626c65223a226974656d73222c2274657874223a22342c726566756e642035222c226b6579223a7b2266223a7b224163636f756e744944223a7b2262223a224e413d3d227d2c224e616d65223a7b2262223a22636d566d6457356b4944553d227d7d7d2c226f70223a22696e73657274222c2276657273696f6e223a317d5d2c227265766965776572223a22626f7373222c226564697473223a5b7b226669656c64223a2243656e7473222c2266726f6d223a38302c22746f223a36307d5d7d', 0, 9000000000000000),
(x'74a5bf5a861645445968b48e435a82cb71c77979be0f9aa7b1957072738f28193f', x'e72629265469a829f368b04704a721381b6ba3ea7d15356b2d26b0ee864b2b0c', x'066422eb80ff46c8cf4e66a8081f3f61', x'', 0, 9000000000000000),
(x'74a5bf5a861645445968b48e435a82cb71cc24dd5b0f8653a5554375f7b6d68b21', x'', x'066422eb80dae9c81538239439554b', x'', 1, 9000000000000000),
(x'74a5bf5a861645445968b48e435a82cb71deb17607fc2f543d66f6c69aba4afdf3', x'7ed60762885496568ec2ca523206b3c4a8d86c078b4002c718257942d1d9904d', x'066422eb81830fedd9beb38f1137ab', x'', 2, 9000000000000000);
INSERT INTO occ_audit (op_id, table_name, row_key, operation, version_before, version_after, actor, model, reviewer, overridden, attempts, idem_key, changed, changed_values, reason, created_at) VALUES
(x'066422eb80cf1a038790ece50a8eb0', char(31) || 'tacme' || char(31) || 'accounts', '2', 'update', 1, 2, char(31) || 'tacme' || char(31) || 'rogue', '', '', 0, 1, x'7472616e73666572', '["balance"]', '{"old":{"balance":100},"new":{"balance":90},"commit":{"entries":2},"kept":{"columns":[{"name":"balance","type":"integer","old":{"b":"MTAw"},"new":{"b":"OTA="}}]}}', '', 1798951003018000),
(x'066422eb80cf1a038790ece50a8eb0', char(31) || 'tacme' || char(31) || 'accounts', '3', 'update', 1, 2, char(31) || 'tacme' || char(31) || 'rogue', '', '', 0, 1, x'7472616e73666572', '["balance"]', '{"old":{"balance":100},"new":{"balance":110},"commit":{"entries":2},"kept":{"columns":[{"name":"balance","type":"integer","old":{"b":"MTAw"},"new":{"b":"MTEw"}}]}}', '', 1798951003018000),
(x'066422eb80d81e4e7942669d716c68', char(31) || 'tacme' || char(31) || 'items', '3,old', 'delete', 1, 0, char(31) || 'tacme' || char(31) || 'rogue', '', '', 0, 1, x'', '', '{"key":{"f":{"AccountID":{"b":"Mw=="},"Name":{"b":"b2xk"}}},"commit":{"entries":1},"kept":{"columns":[{"name":"account_id","type":"integer","old":{"b":"Mw=="}},{"name":"name","type":"text","old":{"b":"b2xk"}},{"name":"amount","type":"integer","old":{"b":"Nw=="}}]}}', '', 1798951003019000),
(x'066422eb80dae9c81538239439554b', char(31) || 'tacme' || char(31) || 'items', '3,"a,b"', 'insert', 0, 1, char(31) || 'tacme' || char(31) || 'rogue', '', '', 0, 1, x'', '', '{"key":{"f":{"AccountID":{"b":"Mw=="},"Name":{"b":"YSxi"}}},"commit":{"entries":1},"kept":{"columns":[{"name":"account_id","new":{"b":"Mw=="}},{"name":"name","new":{"b":"YSxi"}},{"name":"amount","new":{"b":"NQ=="}}]}}', '', 1798951003023000),
(x'066422eb80ea68e091ea56be701197', char(31) || 'tacme' || char(31) || 'accounts', '3', 'update', 2, 3, char(31) || 'tacme' || char(31) || 'rogue', '', '', 0, 1, x'', '["status"]', '{"commit":{"entries":1},"kept":{"columns":[{"name":"status","type":"text","old":{"b":"bmV3"},"new":{"b":"Y2Fmw6k="}}]}}', '', 1798951003027000),
(x'066422eb80f8c84f03de62b0458fa6', char(31) || 'tacme' || char(31) || 'accounts', '9', 'update', 1, 2, char(31) || 'tacme' || char(31) || 'undone', '', '', 0, 1, x'', '["balance"]', '{"old":{"balance":100},"new":{"balance":101},"commit":{"entries":1},"kept":{"columns":[{"name":"balance","type":"integer","old":{"b":"MTAw"},"new":{"b":"MTAx"}}]}}', '', 1798951003027000),
(x'066422eb80faee8f768db1d3eb2927', char(31) || 'tacme' || char(31) || 'accounts', '9', 'update', 2, 3, char(31) || 'tacme' || char(31) || 'boss', '', '', 0, 1, x'', '["balance"]', '{"old":{"balance":101},"new":{"balance":100},"commit":{"entries":1},"kept":{"columns":[{"name":"balance","type":"integer","old":{"b":"MTAx"},"new":{"b":"MTAw"}}]},"reverts":"066422eb80f8c84f03de62b0458fa6"}', '', 1798951003028000),
(x'066422eb80fc230cb0ec8100158a70', char(31) || 'tacme' || char(31) || 'accounts', '11', 'update', 1, 2, char(31) || 'tacme' || char(31) || 'clerk', '', '', 0, 1, x'', '["balance"]', '{"old":{"balance":100},"new":{"balance":95},"commit":{"entries":1,"in_callers_tx":true},"kept":{"columns":[{"name":"balance","type":"integer","old":{"b":"MTAw"},"new":{"b":"OTU="}}]}}', '', 1798951003028000),
(x'7477696e', 'occ_audit', '066422eb80fc230cb0ec8100158a70', 'call', 0, 1, char(31) || 'tacme' || char(31) || 'clerk', '', '', 0, 0, x'', '', '', '', 1798951003028000),
(x'066422eb80fc230cb0ec8100158a70', char(31) || 'tacme' || char(31) || 'accounts', '12', 'update', 1, 2, char(31) || 'tacme' || char(31) || 'agent', '', '', 0, 1, x'', '["balance"]', '{"old":{"balance":100},"new":{"balance":105},"commit":{"entries":1,"in_callers_tx":true},"kept":{"columns":[{"name":"balance","type":"integer","old":{"b":"MTAw"},"new":{"b":"MTA1"}}]}}', '', 1798951003028000),
(x'7477696e', 'occ_audit', '066422eb80fc230cb0ec8100158a70', 'call', 1, 2, char(31) || 'tacme' || char(31) || 'agent', '', '', 0, 0, x'', '', '', '', 1798951003028000),
(x'066422eb8161ab8266ac3d85b6c867', char(31) || 'tacme' || char(31) || 'accounts', '4', 'update', 1, 2, char(31) || 'tacme' || char(31) || 'agent', '', 'boss', 0, 1, x'656469746564', '["balance"]', '{"old":{"balance":100},"new":{"balance":40},"action":"refund","edits":[{"field":"Cents","from":80,"to":60}],"commit":{"entries":3},"kept":{"columns":[{"name":"balance","type":"integer","old":{"b":"MTAw"},"new":{"b":"NDA="}}]},"review":"BmQi64EySRxeysHePIMJJg==","keys":["dKW/WoYWRURZaLSOQ1qCy3G0QorQjPj4GTTJ4O6p/nXH"]}', '', 1798951003057000),
(x'066422eb8161ab8266ac3d85b6c867', char(31) || 'tacme' || char(31) || 'accounts', '5', 'update', 1, 2, char(31) || 'tacme' || char(31) || 'agent', '', 'boss', 0, 1, x'656469746564', '["status"]', '{"action":"refund","edits":[{"field":"Cents","from":80,"to":60}],"commit":{"entries":3},"kept":{"columns":[{"name":"status","type":"text","old":{"b":"bmV3"},"new":{"b":"Y2xvc2Vk"}}]},"review":"BmQi64EySRxeysHePIMJJg==","keys":["dKW/WoYWRURZaLSOQ1qCy3G0QorQjPj4GTTJ4O6p/nXH"]}', '', 1798951003057000),
(x'066422eb8161ab8266ac3d85b6c867', char(31) || 'tacme' || char(31) || 'items', '4,refund 5', 'insert', 0, 1, char(31) || 'tacme' || char(31) || 'agent', '', 'boss', 0, 1, x'656469746564', '', '{"action":"refund","edits":[{"field":"Cents","from":80,"to":60}],"key":{"f":{"AccountID":{"b":"NA=="},"Name":{"b":"cmVmdW5kIDU="}}},"commit":{"entries":3},"kept":{"columns":[{"name":"account_id","new":{"b":"NA=="}},{"name":"name","new":{"b":"cmVmdW5kIDU="}},{"name":"amount","new":{"b":"NjA="}}]},"review":"BmQi64EySRxeysHePIMJJg==","keys":["dKW/WoYWRURZaLSOQ1qCy3G0QorQjPj4GTTJ4O6p/nXH"]}', '', 1798951003057000),
(x'066422eb818187dba4bde681a18f26', char(31) || 'tacme' || char(31) || 'accounts', '7', 'touch', 1, 2, char(31) || 'tacme' || char(31) || 'boss', '', '', 0, 1, x'', '[]', '{"commit":{"entries":1},"kept":{},"asked_to_touch":true}', 'evicted the lease of "agent"', 1798951003062000),
(x'7477696e', 'accounts', '7', 'touch', 1, 2, '', '', '', 0, 0, x'', '[]', '', '', 1798951003062000),
(x'066422eb81830fedd9beb38f1137ab', char(31) || 'tacme' || char(31) || 'accounts', '8', 'update', 1, 2, char(31) || 'tacme' || char(31) || 'agent', '', '', 0, 1, x'657261736564', '["balance"]', '{"erased":true,"commit":{"entries":1},"requests":["pb9ahhZFRFlotI5DWoLLcX9IW4d2fQb/X2EzhAy27ug="]}', '', 1798951003063000),
(x'066422eb81b90672e1d96f1af3c1a1', char(31) || 'tacme' || char(31) || 'accounts', '10', 'update', 2, 3, char(31) || 'tacme' || char(31) || 'agent', '', '', 0, 1, x'616e737765726564', '["balance"]', '{"old":{"balance":101},"new":{"balance":102},"commit":{"entries":1},"kept":{"columns":[{"name":"balance","type":"integer","old":{"b":"MTAx"},"new":{"b":"MTAy"}}]},"requests":["pb9ahhZFRFlotI5DWoLLcUkzxqwpTHspL39pCK6fuBA="]}', '', 1798951003077000);
INSERT INTO occ_reviews (id, request, table_name, row_key, operation, seen_version, actor, model, attempts, idem_key, proposal, state, reviewer, note, created_at, expires_at, tenant, heading, closed_at, indexed_state) VALUES
(x'066422eb80ff46c8cf4e66a8081f3f61', x'066422eb80ff46c8cf4e66a8081f3f61', 'accounts', '1', 'work', 1, 'agent', '', 1, x'74a5bf5a861645445968b48e435a82cb71c77979be0f9aa7b1957072738f28193f', x'5b7b226964656d706f74656e63795f6b6579223a226233426c62673d3d222c2266696e6765727072696e74223a227a2f6669585a57653853504b6174374b664350325967446a5068476a646542467134726f5241744c4d6e553d222c22696e707574223a7b22437573746f6d6572223a312c225469636b6574223a362c2243656e7473223a38302c224d656d6f223a226c617465227d2c22736563726574223a225446504356435943445159424250525a5735344a5050584d5346227d5d', 'open', '', '', 1798951003029000, 9000000000000000, x'7461636d65', x'7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2231222c226b6579223a7b2262223a224d513d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a3330397d2c7b227461626c65223a226163636f756e7473222c2274657874223a2236222c226b6579223a7b2262223a224e673d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b22737461747573225d2c22616765223a3238367d2c7b227461626c65223a226974656d73222c2274657874223a22222c226f70223a22696e73657274222c2276657273696f6e223a307d5d2c2268656c64223a747275652c2272756c6573223a5b226c61726765206465626974225d2c22616374696f6e223a22726566756e64222c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a227a2f6669585a57653853504b6174374b664350325967446a5068476a646542467134726f5241744c4d6e553d227d', 0, 'open'),
(x'066422eb8132491c5ecac1de3c830926', x'066422eb8132491c5ecac1de3c830926', 'accounts', '4', 'work', 1, 'agent', '', 1, x'74a5bf5a861645445968b48e435a82cb71b4428ad08cf8f81934c9e0eea9fe75c7', x'', 'approved', 'boss', '', 1798951003042000, 9000000000000000, x'7461636d65', x'7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2234222c226b6579223a7b2262223a224e413d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a333034397d2c7b227461626c65223a226163636f756e7473222c2274657874223a2235222c226b6579223a7b2262223a224e513d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b22737461747573225d2c22616765223a333030327d2c7b227461626c65223a226974656d73222c2274657874223a22222c226f70223a22696e73657274222c2276657273696f6e223a307d5d2c2268656c64223a747275652c2272756c6573223a5b226c61726765206465626974225d2c22616374696f6e223a22726566756e64222c226564697473223a5b7b226669656c64223a2243656e7473222c2266726f6d223a38302c22746f223a36307d5d2c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a2244556b7a78615a636c397967356b3766395269717131586c31334e6e5779743072645a43724856496446343d227d', 1798951003056000, 'approved'),
(x'066422eb816e0716c17fb90208b61a79', x'066422eb816e0716c17fb90208b61a79', 'accounts', '6', 'update', 1, 'agent', '', 1, x'74a5bf5a861645445968b48e435a82cb716a4f9ab064f1ceec1d673965536efb0e', x'', 'sent_back', 'boss', 'less', 1798951003057000, 9000000000000000, x'7461636d65', x'7b22726f7773223a5b7b227461626c65223a226163636f756e7473222c2274657874223a2236222c226b6579223a7b2262223a224e673d3d227d2c226f70223a22757064617465222c2276657273696f6e223a312c2270726f706f736564223a5b2262616c616e6365225d2c22616765223a3434397d5d2c2268656c64223a747275652c2261756469656e6365223a222f6c584b75523350567a7250504768375750427a69513d3d222c2266696e6765727072696e74223a2271764853626745796e5a664936384d43477961763175324a4b4e383052574354334f3975704f326978694d3d227d', 1798951003061000, 'sent_back');
INSERT INTO occ_review_index (term, state, review_id, expires_at) VALUES
(x'662eea6f6c3c3e3fb0fe5a477fdc82482f19fa94b3353bd4f3c465e9a0c3edfe', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248705435845c97ef689ae0ec7990902ff5', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248705435845c97ef689ae0ec7990902ff5', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248784258b7ddcec6c8fa21fe3cac09ba28', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248784258b7ddcec6c8fa21fe3cac09ba28', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248784258b7ddcec6c8fa21fe3cac09ba28', 'sent_back', x'066422eb816e0716c17fb90208b61a79', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248a44139ad951c53a27dc955ac8ba0ed7f', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248a44139ad951c53a27dc955ac8ba0ed7f', 'sent_back', x'066422eb816e0716c17fb90208b61a79', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248ce45c95204ec4049068ff59c66d9d72e', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248ce45c95204ec4049068ff59c66d9d72e', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248ce45c95204ec4049068ff59c66d9d72e', 'sent_back', x'066422eb816e0716c17fb90208b61a79', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248d5361f0fb5f0eb324e8ca4428d390918', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248d5361f0fb5f0eb324e8ca4428d390918', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248d6e932748b1a925cf724e849c8d35d29', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248d6e932748b1a925cf724e849c8d35d29', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248d6e932748b1a925cf724e849c8d35d29', 'sent_back', x'066422eb816e0716c17fb90208b61a79', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248f964c82b1c4eae812a740f629d4fd66c', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'662eea6f6c3c3e3fb0fe5a477fdc8248fd4bf503e67a06503d0bbeed803f8d16', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb712f19fa94b3353bd4f3c465e9a0c3edfe', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71705435845c97ef689ae0ec7990902ff5', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71705435845c97ef689ae0ec7990902ff5', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71784258b7ddcec6c8fa21fe3cac09ba28', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71784258b7ddcec6c8fa21fe3cac09ba28', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71784258b7ddcec6c8fa21fe3cac09ba28', 'sent_back', x'066422eb816e0716c17fb90208b61a79', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71a44139ad951c53a27dc955ac8ba0ed7f', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71a44139ad951c53a27dc955ac8ba0ed7f', 'sent_back', x'066422eb816e0716c17fb90208b61a79', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71ce45c95204ec4049068ff59c66d9d72e', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71ce45c95204ec4049068ff59c66d9d72e', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71ce45c95204ec4049068ff59c66d9d72e', 'sent_back', x'066422eb816e0716c17fb90208b61a79', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71d5361f0fb5f0eb324e8ca4428d390918', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71d5361f0fb5f0eb324e8ca4428d390918', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71d6e932748b1a925cf724e849c8d35d29', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71d6e932748b1a925cf724e849c8d35d29', 'open', x'066422eb80ff46c8cf4e66a8081f3f61', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71d6e932748b1a925cf724e849c8d35d29', 'sent_back', x'066422eb816e0716c17fb90208b61a79', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71f964c82b1c4eae812a740f629d4fd66c', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb71fd4bf503e67a06503d0bbeed803f8d16', 'approved', x'066422eb8132491c5ecac1de3c830926', 9000000000000000);
INSERT INTO occ_requests (request, fingerprint, holder, held_until, answered, answer, expires_at) VALUES
(x'a5bf5a861645445968b48e435a82cb717f485b87767d06ff5f6133840cb6eee8', x'a46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', x'066422eb81828b91b0ad20f8cba74f', 1798951008062000, 1, x'006f63633a207468697320616e7377657220686173206265656e20657261736564', 9000000000000000),
(x'a5bf5a861645445968b48e435a82cb714933c6ac294c7b292f7f6908ae9fb810', x'a46ab5e8e70d6992f8f73f0bb29add4fb876fe0e9c290bedd45375fd983b6a08', x'066422eb81b88e958d6f9d889dd0f0', 1798951008076000, 1, x'616e73776572', 9000000000000000);
INSERT INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at, reviews, past_reviews, waits_until) VALUES
(x'a5bf5a861645445968b48e435a82cb71d77d7eac58c9181eae09217408d66ab0', x'', 'accounts', '7', 'agent', '', 1, 30000000, 0, 9000000000000000, x'', x'', 0),
(x'a5bf5a861645445968b48e435a82cb71e5d00b6972c4d197db01b9ca2f18dcab', x'', 'accounts', '1', 'agent', '', 1, 30000000, 0, 9000000000000000, x'3036363432326562383066663436633863663465363661383038316633663631', x'', 9000000000000000);
INSERT INTO occ_contention (kind, name, report, expires_at) VALUES
(1, x'a5bf5a861645445968b48e435a82cb71a1d65865a33e4a6f75fe144808ad0f39', x'7b226e616d65223a227062396168685a4652466c6f74493544576f4c4c636148575747576a506b70766466345553416974447a6b3d222c226f776e6572223a226447466a6257553d222c22726f7773223a5b7b227461626c65223a226163636f756e7473222c226b6579223a223130222c2273696e6365223a313739383935313030333037373233382c22636f6e666c69637473223a312c226163746f7273223a7b226167656e74223a317d7d5d7d', 9000000000000000);
