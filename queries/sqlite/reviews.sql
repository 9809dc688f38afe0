-- name: InsertReview :exec
INSERT INTO occ_reviews (
  id, request, tenant, table_name, row_key, operation, seen_version, actor, model,
  attempts, idem_key, heading, proposal, state, indexed_state, reviewer, note, created_at, expires_at
) VALUES (
  ?, ?, ?, ?, ?, ?, ?, ?, ?,
  ?, ?, ?, ?, 'open', 'open', '', '',
  CAST(unixepoch('subsec') * 1e6 AS INTEGER),
  CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
);

-- name: FindReview :one
SELECT id FROM occ_reviews WHERE request = ?;

-- name: GetProposal :one
SELECT proposal FROM occ_reviews WHERE id = ?;

-- name: GetReviews :many
SELECT r.id, r.request, r.tenant, r.table_name, r.row_key, r.operation, r.seen_version, r.actor, r.model, r.attempts,
  r.idem_key, r.heading, r.state, r.reviewer, r.note, r.created_at, r.expires_at, r.closed_at, k.fingerprint
FROM occ_reviews r LEFT JOIN occ_keys k ON k.idem_key = r.idem_key
WHERE r.id IN (sqlc.slice(ids));

-- name: CloseReview :execrows
UPDATE occ_reviews SET state = ?, reviewer = ?, note = ?, heading = ?, request = id, proposal = x'',
  closed_at = CAST(unixepoch('subsec') * 1e6 AS INTEGER)
WHERE id = ? AND state = 'open';

-- name: CloseReviews :exec
UPDATE occ_reviews SET state = ?, request = id, proposal = x'',
  heading = CAST(json_remove(CAST(heading AS TEXT), '$.reason', '$.settings') AS BLOB),
  closed_at = CAST(unixepoch('subsec') * 1e6 AS INTEGER)
WHERE id IN (sqlc.slice(ids)) AND state = 'open';

-- name: DeleteOldReviews :execrows
DELETE FROM occ_reviews WHERE id IN (
  SELECT o.id FROM occ_reviews o
  WHERE o.state <> 'open' AND o.expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER) - CAST(? AS INTEGER)
  LIMIT 500
);

-- name: EraseReviews :execrows
DELETE FROM occ_reviews WHERE id IN (
  SELECT o.id FROM occ_reviews o
  WHERE (o.tenant = sqlc.arg(tenant) OR o.tenant = x'6d') AND (o.tenant <> x'6d' OR instr(CAST(o.heading AS TEXT), CAST(sqlc.arg(mark) AS TEXT)) > 0)
  LIMIT 500
);
