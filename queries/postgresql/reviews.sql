-- name: InsertReview :exec
INSERT INTO occ_reviews (
  id, request, tenant, table_name, row_key, operation, seen_version, actor, model,
  attempts, idem_key, heading, proposal, state, indexed_state, reviewer, note, created_at, expires_at
) VALUES (
  @id, @request, @tenant, @table_name, @row_key, @operation, @seen_version, @actor, @model,
  @attempts, @idem_key, @heading, @proposal, 'open', 'open', '', '',
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint,
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint
);

-- name: FindReview :one
SELECT id FROM occ_reviews WHERE request = @request;

-- name: GetProposal :one
SELECT proposal FROM occ_reviews WHERE id = @id;

-- name: GetReviews :many
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.id = ANY (string_to_array(sqlc.arg(ids)::text, ',')::bytea[]);

-- name: CloseReview :execrows
UPDATE occ_reviews SET state = @state, reviewer = @reviewer, note = @note, heading = @heading, request = id, proposal = '',
  closed_at = (date_part('epoch', statement_timestamp()) * 1e6)::bigint
WHERE id = @id AND state = 'open';

-- name: CloseReviews :exec
UPDATE occ_reviews SET state = @state, request = id, proposal = '',
  heading = convert_to((convert_from(heading, 'UTF8')::jsonb - 'reason' - 'settings')::text, 'UTF8'),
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
