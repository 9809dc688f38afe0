-- occ_review_index finds reviews by table, row, actor, rule and action. A term is a hash of one of those.
-- occ_reviews.indexed_state is the state under which a review stands there, or empty. A release of
-- format 2 sets neither, so a review whose state differs from that is listed without the index until
-- a sweep has filed it.
CREATE TABLE IF NOT EXISTS occ_review_index (
  term VARBINARY(32) NOT NULL,
  state VARBINARY(16) NOT NULL,
  review_id VARBINARY(16) NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (term, state, review_id),
  INDEX occ_review_index_review (review_id),
  INDEX occ_review_index_expiry (expires_at)
) ENGINE = InnoDB;

-- occ_contention holds what each process reports of its busy rows: the conflicts of one minute, or who
-- has a turn just now. A report has keys, actors and the names of columns, but no values.
CREATE TABLE IF NOT EXISTS occ_contention (
  kind BIGINT NOT NULL,
  name VARBINARY(32) NOT NULL,
  report LONGBLOB NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (kind, name),
  INDEX occ_contention_expiry (expires_at)
) ENGINE = InnoDB;

ALTER TABLE occ_reviews
  ADD COLUMN indexed_state VARBINARY(16) NOT NULL DEFAULT '',
  ADD INDEX occ_reviews_unindexed (indexed_state, state, id),
  ADD INDEX occ_reviews_overdue (state, expires_at);

-- reviews holds the ids, in hex, of the reviews that a row's latest claim has ended in, and past_reviews
-- those of the last claim before it that had any. waits_until is when the last of them expires.
ALTER TABLE occ_leases
  ADD COLUMN reviews LONGBLOB,
  ADD COLUMN past_reviews LONGBLOB,
  ADD COLUMN waits_until BIGINT NOT NULL DEFAULT 0;

INSERT IGNORE INTO occ_migrations (version) VALUES (3);
