-- name: InsertLease :execrows
INSERT IGNORE INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at)
VALUES (
  ?, ?, ?, ?, ?, '', 1, ?,
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED),
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
);

-- name: InsertUnseenLease :execrows
INSERT IGNORE INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at)
SELECT
  ?, ?, ?, ?, ?, '', 1, ?,
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED),
  (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM occ_leases seen WHERE seen.name = ?);

-- name: TakeLease :execrows
UPDATE occ_leases SET holder = ?, actor = ?, lapsed = ?, claims = claims + CAST(? AS SIGNED), life = ?,
  reviews = '', past_reviews = ?,
  held_until = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED),
  expires_at = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
WHERE name = ? AND claims = ? AND (reviews IS NULL OR reviews = ?)
  AND held_until < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)));

-- name: GetLeases :many
SELECT * FROM occ_leases WHERE name IN (sqlc.slice(names));

-- name: ListLeases :many
SELECT * FROM occ_leases
WHERE name > ? AND name < ? AND held_until >= (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
ORDER BY name LIMIT ?;

-- name: RenewLeases :execrows
UPDATE occ_leases FORCE INDEX (PRIMARY) SET held_until = (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED)
WHERE name IN (sqlc.slice(names)) AND holder IN (sqlc.slice(holders));

-- name: HoldLease :one
SELECT name FROM occ_leases FORCE INDEX (occ_leases_holder) WHERE name = ? AND holder = ? LOCK IN SHARE MODE;

-- name: UnfencedLease :one
SELECT name FROM occ_leases FORCE INDEX (occ_leases_holder) WHERE name = ? AND holder = ? FOR UPDATE SKIP LOCKED;

-- name: TieLease :execrows
-- A review that is tied twice is listed once. The + 1 has MySQL count the row even then.
UPDATE occ_leases FORCE INDEX (PRIMARY) SET reviews = CONCAT(REPLACE(COALESCE(reviews, ''), LEFT(?, 32), ''), LEFT(?, 32)),
  waits_until = GREATEST(waits_until + 1, (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) + CAST(? AS SIGNED))
WHERE name = ? AND holder = ?;

-- name: ReleaseLease :exec
-- A claim that is tied to a review is left out of the count by the next TakeLease.
UPDATE occ_leases SET holder = '', held_until = 0,
  claims = claims - CASE WHEN COALESCE(reviews, '') = '' THEN CAST(? AS SIGNED) ELSE 0 END
WHERE name = ? AND holder = ?;

-- name: DeleteUntiedLease :execrows
DELETE FROM occ_leases WHERE name = ? AND holder = ? AND COALESCE(reviews, '') = '';

-- name: FinishTiedLease :execrows
UPDATE occ_leases SET holder = '', held_until = 0, claims = 1 WHERE name = ? AND holder = ?;

-- name: DeleteLease :execrows
DELETE FROM occ_leases WHERE name = ? AND holder = ?;

-- name: DeleteExpiredLeases :execrows
DELETE FROM occ_leases
WHERE expires_at < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) AND held_until < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6)))
  AND waits_until < (UNIX_TIMESTAMP() * 1000000 + MICROSECOND(NOW(6))) - CAST(? AS SIGNED)
LIMIT 500;

-- name: EraseLeases :execrows
DELETE FROM occ_leases
WHERE name >= ? AND name < ?
LIMIT 500;
