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
