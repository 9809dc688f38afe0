-- name: NewestReviews :many
-- A page must be read in the order of one index, whatever the statistics say. With ANY, no other index
-- gives that order. The CASE and the subqueries hide the estimates for which the planner would rather sort.
-- The queries below are spelled in the same way.
SELECT r.id FROM occ_reviews r
WHERE r.state = ANY (ARRAY[sqlc.arg(state)::text]) AND r.id > @low AND r.id < @high
  AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
    WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END END
ORDER BY r.state DESC, r.id DESC LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: OldestReviews :many
SELECT r.id FROM occ_reviews r
WHERE r.state = ANY (ARRAY[sqlc.arg(state)::text]) AND r.id > @low AND r.id < @high
  AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
    WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END END
ORDER BY r.state, r.id LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: NewestTenantReviews :many
SELECT r.id FROM occ_reviews r
WHERE r.tenant = ANY (ARRAY[sqlc.arg(tenant)::bytea]) AND r.state = @state AND r.id > @low AND r.id < @high
  AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
    WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END END
ORDER BY r.tenant DESC, r.id DESC LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: OldestTenantReviews :many
SELECT r.id FROM occ_reviews r
WHERE r.tenant = ANY (ARRAY[sqlc.arg(tenant)::bytea]) AND r.state = @state AND r.id > @low AND r.id < @high
  AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
    WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END END
ORDER BY r.tenant, r.id LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: NewestIndexedReviews :many
SELECT i.review_id FROM occ_review_index i
WHERE i.term = ANY (ARRAY[sqlc.arg(term)::bytea]) AND i.state = @state AND i.review_id > @low AND i.review_id < @high AND (
  SELECT r.id FROM occ_reviews r WHERE r.id = i.review_id AND r.state = i.state
    AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
      WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
      WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
      WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
      ELSE TRUE
    END END
) IS NOT NULL
ORDER BY i.term DESC, i.review_id DESC LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: OldestIndexedReviews :many
SELECT i.review_id FROM occ_review_index i
WHERE i.term = ANY (ARRAY[sqlc.arg(term)::bytea]) AND i.state = @state AND i.review_id > @low AND i.review_id < @high AND (
  SELECT r.id FROM occ_reviews r WHERE r.id = i.review_id AND r.state = i.state
    AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
      WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
      WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
      WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
      ELSE TRUE
    END END
) IS NOT NULL
ORDER BY i.term, i.review_id LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: NewestUnindexedReviews :many
SELECT r.id FROM occ_reviews r
WHERE r.indexed_state = ANY (ARRAY[sqlc.arg(indexed_state)::text]) AND r.state = @state AND r.indexed_state <> r.state AND r.id > @low AND r.id < @high
  AND CASE WHEN r.tenant = @tenant THEN TRUE ELSE sqlc.arg(any_tenant)::bigint = 1 END
  AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
    WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END END
ORDER BY r.indexed_state DESC, r.id DESC LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: OldestUnindexedReviews :many
SELECT r.id FROM occ_reviews r
WHERE r.indexed_state = ANY (ARRAY[sqlc.arg(indexed_state)::text]) AND r.state = @state AND r.indexed_state <> r.state AND r.id > @low AND r.id < @high
  AND CASE WHEN r.tenant = @tenant THEN TRUE ELSE sqlc.arg(any_tenant)::bigint = 1 END
  AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
    WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'superseded' THEN (SELECT k.op_id FROM occ_keys k WHERE k.idem_key = r.idem_key) <> r.id
    ELSE TRUE
  END END
ORDER BY r.indexed_state, r.id LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: OverdueReviews :many
SELECT id FROM occ_reviews
WHERE state = 'open' AND expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
ORDER BY expires_at LIMIT 1000;
