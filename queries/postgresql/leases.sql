-- name: InsertLease :execrows
INSERT INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at)
VALUES (
  @name, @holder, @table_name, @row_key, @actor, '', 1, @life,
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(first_life)::bigint,
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint
) ON CONFLICT DO NOTHING;

-- name: InsertUnseenLease :execrows
INSERT INTO occ_leases (name, holder, table_name, row_key, actor, lapsed, claims, life, held_until, expires_at)
SELECT
  sqlc.arg(name)::bytea, sqlc.arg(holder)::bytea, sqlc.arg(table_name)::text, sqlc.arg(row_key)::text, sqlc.arg(actor)::text,
  '', 1, sqlc.arg(life)::bigint,
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(first_life)::bigint,
  (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint
WHERE NOT EXISTS (SELECT FROM occ_leases seen WHERE seen.name = sqlc.arg(same_name))
ON CONFLICT DO NOTHING;

-- name: TakeLease :execrows
UPDATE occ_leases SET holder = @holder, actor = @actor, lapsed = @lapsed, claims = claims + sqlc.arg(counted)::bigint, life = @life,
  reviews = '', past_reviews = @past_reviews,
  held_until = (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(first_life)::bigint,
  expires_at = (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint
WHERE name = @name AND claims = @claims AND reviews = @reviews
  AND held_until < (date_part('epoch', statement_timestamp()) * 1e6)::bigint;

-- name: GetLeases :many
SELECT * FROM occ_leases WHERE name = ANY (string_to_array(sqlc.arg(names)::text, ',')::bytea[]);

-- name: ListLeases :many
SELECT * FROM occ_leases
WHERE name > @low AND name < @high AND held_until >= (date_part('epoch', statement_timestamp()) * 1e6)::bigint
ORDER BY name LIMIT sqlc.arg(n)::bigint;

-- name: RenewLeases :execrows
UPDATE occ_leases SET held_until = (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(life)::bigint
WHERE name = ANY (string_to_array(sqlc.arg(names)::text, ',')::bytea[]) AND holder = ANY (string_to_array(sqlc.arg(holders)::text, ',')::bytea[]);

-- name: HoldLease :one
SELECT name FROM occ_leases WHERE name = @name AND holder = @holder FOR KEY SHARE;

-- name: UnfencedLease :one
SELECT name FROM occ_leases WHERE name = @name AND holder = @holder FOR UPDATE SKIP LOCKED;

-- name: TieLease :execrows
-- A review that is tied twice is listed once.
UPDATE occ_leases SET reviews = convert_to(replace(convert_from(reviews, 'UTF8'), sqlc.arg(repeated)::text, '') || sqlc.arg(review)::text, 'UTF8'),
  waits_until = GREATEST(waits_until, (date_part('epoch', statement_timestamp()) * 1e6)::bigint + sqlc.arg(ttl)::bigint)
WHERE name = @name AND holder = @holder;

-- name: ReleaseLease :exec
-- A claim that is tied to a review is left out of the count by the next TakeLease.
UPDATE occ_leases SET holder = '', held_until = 0,
  claims = claims - CASE WHEN reviews = '' THEN sqlc.arg(uncounted)::bigint ELSE 0 END
WHERE name = @name AND holder = @holder;

-- name: DeleteUntiedLease :execrows
DELETE FROM occ_leases WHERE name = @name AND holder = @holder AND reviews = '';

-- name: FinishTiedLease :execrows
UPDATE occ_leases SET holder = '', held_until = 0, claims = 1 WHERE name = @name AND holder = @holder;

-- name: DeleteLease :execrows
DELETE FROM occ_leases WHERE name = @name AND holder = @holder;

-- name: DeleteExpiredLeases :execrows
DELETE FROM occ_leases WHERE name = ANY (ARRAY(
  SELECT o.name FROM occ_leases o
  WHERE o.expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint AND o.held_until < (date_part('epoch', statement_timestamp()) * 1e6)::bigint
    AND o.waits_until < (date_part('epoch', statement_timestamp()) * 1e6)::bigint - sqlc.arg(age)::bigint
  ORDER BY o.expires_at
  LIMIT 500
  FOR UPDATE SKIP LOCKED -- or it would delete one that is being taken
));

-- name: EraseLeases :execrows
DELETE FROM occ_leases WHERE name IN (
  SELECT o.name FROM occ_leases o
  WHERE o.name >= @low AND o.name < @high
  LIMIT 500
);
