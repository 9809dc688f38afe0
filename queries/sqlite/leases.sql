-- name: InsertLease :execrows
INSERT OR IGNORE INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at)
VALUES (
  ?, ?, ?, ?, ?, '', 1, ?,
  CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER),
  CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
);

-- name: InsertUnseenLease :execrows
INSERT OR IGNORE INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at)
SELECT
  ?, ?, ?, ?, ?, '', 1, ?,
  CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER),
  CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
WHERE NOT EXISTS (SELECT 1 FROM occ_leases seen WHERE seen.name = ?);

-- name: TakeLease :execrows
UPDATE occ_leases SET holder = ?, actor = ?, lapsed = ?, claims = claims + CAST(? AS INTEGER), life = ?,
  reviews = x'', past_reviews = ?,
  held_until = CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER),
  expires_at = CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
WHERE name = ? AND claims = ? AND reviews = ?
  AND held_until < CAST(unixepoch('subsec') * 1e6 AS INTEGER);

-- name: GetLeases :many
SELECT * FROM occ_leases WHERE name IN (sqlc.slice(names));

-- name: ListLeases :many
SELECT * FROM occ_leases
WHERE name > ? AND name < ? AND held_until >= CAST(unixepoch('subsec') * 1e6 AS INTEGER)
ORDER BY name LIMIT ?;

-- name: RenewLeases :execrows
UPDATE occ_leases SET held_until = CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER)
WHERE name IN (sqlc.slice(names)) AND holder IN (sqlc.slice(holders));

-- name: HoldLease :one
SELECT name FROM occ_leases WHERE name = ? AND holder = ?;

-- name: UnfencedLease :one
SELECT name FROM occ_leases WHERE name = ? AND holder = ?;

-- name: TieLease :execrows
-- A review that is tied twice is listed once.
UPDATE occ_leases SET reviews = CAST(replace(reviews, CAST(? AS TEXT), '') || CAST(? AS TEXT) AS BLOB),
  waits_until = max(waits_until, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + CAST(? AS INTEGER))
WHERE name = ? AND holder = ?;

-- name: ReleaseLease :exec
-- A claim that is tied to a review is left out of the count by the next TakeLease.
UPDATE occ_leases SET holder = x'', held_until = 0,
  claims = claims - CASE WHEN reviews = x'' THEN CAST(? AS INTEGER) ELSE 0 END
WHERE name = ? AND holder = ?;

-- name: DeleteUntiedLease :execrows
DELETE FROM occ_leases WHERE name = ? AND holder = ? AND reviews = x'';

-- name: FinishTiedLease :execrows
UPDATE occ_leases SET holder = x'', held_until = 0, claims = 1 WHERE name = ? AND holder = ?;

-- name: DeleteLease :execrows
DELETE FROM occ_leases WHERE name = ? AND holder = ?;

-- name: DeleteExpiredLeases :execrows
DELETE FROM occ_leases WHERE name IN (
  SELECT o.name FROM occ_leases o
  WHERE o.expires_at < CAST(unixepoch('subsec') * 1e6 AS INTEGER) AND o.held_until < CAST(unixepoch('subsec') * 1e6 AS INTEGER)
    AND o.waits_until < CAST(unixepoch('subsec') * 1e6 AS INTEGER) - CAST(? AS INTEGER)
  LIMIT 500
);

-- name: EraseLeases :execrows
DELETE FROM occ_leases WHERE name IN (
  SELECT o.name FROM occ_leases o
  WHERE o.name >= ? AND o.name < ?
  LIMIT 500
);
