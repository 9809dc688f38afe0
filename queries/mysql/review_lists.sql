-- name: NewestReviews :many
SELECT r.id FROM occ_reviews r FORCE INDEX (occ_reviews_state)
WHERE r.state = ? AND r.id > ? AND r.id < ?
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END
ORDER BY r.id DESC LIMIT ?;

-- name: OldestReviews :many
SELECT r.id FROM occ_reviews r FORCE INDEX (occ_reviews_state)
WHERE r.state = ? AND r.id > ? AND r.id < ?
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END
ORDER BY r.id LIMIT ?;

-- name: NewestTenantReviews :many
SELECT r.id FROM occ_reviews r FORCE INDEX (occ_reviews_tenant)
WHERE r.tenant = ? AND r.state = ? AND r.id > ? AND r.id < ?
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END
ORDER BY r.id DESC LIMIT ?;

-- name: OldestTenantReviews :many
SELECT r.id FROM occ_reviews r FORCE INDEX (occ_reviews_tenant)
WHERE r.tenant = ? AND r.state = ? AND r.id > ? AND r.id < ?
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END
ORDER BY r.id LIMIT ?;

-- name: NewestIndexedReviews :many
SELECT i.review_id FROM occ_review_index i FORCE INDEX (PRIMARY) STRAIGHT_JOIN occ_reviews r FORCE INDEX (PRIMARY) ON r.id = i.review_id
WHERE i.term = ? AND i.state = ? AND i.review_id > ? AND i.review_id < ? AND r.state = i.state
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END
ORDER BY i.review_id DESC LIMIT ?;

-- name: OldestIndexedReviews :many
SELECT i.review_id FROM occ_review_index i FORCE INDEX (PRIMARY) STRAIGHT_JOIN occ_reviews r FORCE INDEX (PRIMARY) ON r.id = i.review_id
WHERE i.term = ? AND i.state = ? AND i.review_id > ? AND i.review_id < ? AND r.state = i.state
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END
ORDER BY i.review_id LIMIT ?;

-- name: NewestUnindexedReviews :many
SELECT r.id FROM occ_reviews r FORCE INDEX (occ_reviews_unindexed)
WHERE r.indexed_state = ? AND r.state = ? AND r.indexed_state <> r.state AND r.id > ? AND r.id < ?
  AND (r.tenant = ? OR CAST(? AS SIGNED) = 1)
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END
ORDER BY r.id DESC LIMIT ?;

-- name: OldestUnindexedReviews :many
SELECT r.id FROM occ_reviews r FORCE INDEX (occ_reviews_unindexed)
WHERE r.indexed_state = ? AND r.state = ? AND r.indexed_state <> r.state AND r.id > ? AND r.id < ?
  AND (r.tenant = ? OR CAST(? AS SIGNED) = 1)
  AND r.table_name = COALESCE(NULLIF(LEFT(?, 255), ''), r.table_name)
  AND r.actor = COALESCE(NULLIF(LEFT(?, 255), ''), r.actor)
  AND CASE LEFT(?, 16)
    WHEN 'open' THEN r.expires_at >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'expired' THEN r.expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END
ORDER BY r.id LIMIT ?;

-- name: OverdueReviews :many
SELECT id FROM occ_reviews FORCE INDEX (occ_reviews_overdue)
WHERE state = 'open' AND expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
ORDER BY expires_at LIMIT 1000;
