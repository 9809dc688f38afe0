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
