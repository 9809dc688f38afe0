-- name: InsertReview :exec
INSERT INTO occ_reviews (
  id, request, tenant, table_name, row_key, operation, seen_version, actor, model,
  attempts, idem_key, heading, proposal, state, reviewer, note, created_at, expires_at
) VALUES (
  @id, @request, @tenant, @table_name, @row_key, @operation, @seen_version, @actor, @model,
  @attempts, @idem_key, @heading, @proposal, 'open', '', '',
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint,
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint
);

-- name: FindReview :one
SELECT id FROM occ_reviews WHERE request = @request;

-- name: GetProposal :one
SELECT proposal FROM occ_reviews WHERE id = @id;

-- name: TenantReviews :many
-- A page must be read in the order of one index, whatever the statistics say. With ANY, no other index
-- gives that order. The CASE and the subqueries hide the estimates for which the planner would rather sort.
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.tenant = ANY (ARRAY[sqlc.arg(tenant)::bytea]) AND r.state = @state AND r.id < @id
  AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
    WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'superseded' THEN k.op_id <> r.id
    ELSE TRUE
  END END
ORDER BY r.tenant DESC, r.id DESC LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: AllReviews :many
-- It is spelled as TenantReviews is, for the same reasons.
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.state = ANY (ARRAY[sqlc.arg(state)::text]) AND r.id < @id
  AND CASE WHEN sqlc.arg(table_name)::text IN ('', r.table_name) AND sqlc.arg(actor)::text IN ('', r.actor) THEN CASE (SELECT sqlc.arg(in_effect)::text)
    WHEN 'open' THEN r.expires_at >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'expired' THEN r.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    WHEN 'superseded' THEN k.op_id <> r.id
    ELSE TRUE
  END END
ORDER BY r.state DESC, r.id DESC LIMIT (SELECT sqlc.arg(n)::bigint);

-- name: GetReviews :many
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.id = ANY (string_to_array(sqlc.arg(ids)::text, ',')::bytea[]);

-- name: ReviewsPastExpiry :many
SELECT id FROM occ_reviews
WHERE expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
ORDER BY expires_at DESC LIMIT 256;

-- name: CloseReview :execrows
UPDATE occ_reviews SET state = @state, reviewer = @reviewer, note = @note, heading = @heading, request = id, proposal = '',
  closed_at = (date_part('epoch', statement_timestamp()) * 1e6)::bigint
WHERE id = @id AND state = 'open';

-- name: CloseReviews :exec
UPDATE occ_reviews SET state = @state, request = id, proposal = '',
  heading = convert_to((convert_from(heading, 'UTF8')::jsonb - 'reason')::text, 'UTF8'),
  closed_at = (date_part('epoch', statement_timestamp()) * 1e6)::bigint
WHERE id = ANY (string_to_array(sqlc.arg(ids)::text, ',')::bytea[]) AND state = 'open';

-- name: DeleteOldReviews :execrows
DELETE FROM occ_reviews WHERE id = ANY (ARRAY(
  SELECT o.id FROM occ_reviews o
  WHERE o.state <> 'open' AND o.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint - sqlc.arg(age)::bigint
  ORDER BY o.expires_at
  LIMIT 500
));

-- name: EraseReviews :execrows
DELETE FROM occ_reviews WHERE id IN (
  SELECT o.id FROM occ_reviews o
  WHERE (o.tenant = @tenant OR o.tenant = 'm') AND (o.tenant <> 'm' OR position(convert_to(sqlc.arg(mark)::text, 'UTF8') IN o.heading) > 0)
  LIMIT 500
);
