package catalog

const postgresTable = `to_regclass(concat(quote_ident(nullif($1::text, '')) || '.', quote_ident($2::text)))`

// Postgres reads PostgreSQL's catalog.
var Postgres = Engine{
	versioning: (*inspector).postgres,
	privileges: postgresPrivileges,
	referrers:  postgresReferrers,
	// In tgtype, 1 is FOR EACH ROW, 2 BEFORE, 4 INSERT and 16 UPDATE. A partition or a child
	// can have triggers of its own. A rule counts as a trigger of every kind. occ's own are each for a
	// row or for TRUNCATE, which is 32.
	table: `
WITH RECURSIVE family (oid) AS (
  SELECT ` + postgresTable + `::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
), kinds (kind) AS (
  SELECT tgtype::int FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM family) AND NOT tgisinternal
    AND NOT (tgname LIKE 'occ\_%' AND tgtype & 33 > 0)
  UNION ALL SELECT unnest(ARRAY[7, 16]) FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM family)
)
SELECT c.oid::text, (SELECT nspname::text FROM pg_namespace n WHERE n.oid = relnamespace), '1',
  (NOT EXISTS (SELECT FROM kinds WHERE kind & 16 = 16 AND kind & 3 <> 3))::int::text,
  EXISTS (SELECT FROM kinds)::int::text,
  EXISTS (SELECT FROM kinds WHERE kind & 7 = 7)::int::text,
  EXISTS (SELECT FROM pg_trigger WHERE tgdeferrable AND NOT tgisinternal)::int::text,
  relrowsecurity::int::text,
  EXISTS (SELECT FROM pg_class o WHERE o.relname = c.relname AND o.oid <> c.oid AND o.relkind IN ('r', 'p'))::int::text,
  EXISTS (
    SELECT FROM pg_namespace n JOIN pg_class o ON o.relnamespace = n.oid
    WHERE n.nspname = current_schema() AND n.oid <> c.relnamespace AND o.relkind IN ('r', 'p', 'v', 'm', 'f'))::int::text
FROM pg_class c WHERE oid = ` + postgresTable + ` AND relkind IN ('r', 'p')`,
	location: `
SELECT coalesce(current_schema()::text, ''),
  (to_regclass('occ_keys') IS DISTINCT FROM to_regclass(quote_ident(current_schema()) || '.occ_keys'))::int::text,
  CASE WHEN $2::text = '' THEN '0' ELSE coalesce(row_security_active(` + postgresTable + `), false)::int::text END,
  CASE WHEN $2::text = '' THEN '0' ELSE (` + postgresTable + ` IS NULL)::int::text END`,
	columns: `
SELECT attname::text, format_type(atttypid, atttypmod), (NOT attnotnull)::int::text,
  (attgenerated <> '' OR attidentity = 'a')::int::text,
  (coalesce(nullif(typbasetype, 0), atttypid) IN ('json'::regtype, 'jsonb'::regtype))::int::text,
  coalesce(nullif(typbasetype, 0), atttypid)::text, (attidentity <> '')::int::text
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = ` + postgresTable + ` AND attnum > 0 AND NOT attisdropped
ORDER BY attnum`,
	unique: `
SELECT indexrelid::text, indisprimary::int::text, attname::text
FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY k (num, place), pg_attribute
WHERE indrelid = ` + postgresTable + ` AND attrelid = indrelid AND attnum = num AND place <= indnkeyatts
  AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
ORDER BY indisprimary DESC, indexrelid, place`,
}

const mysqlTable = `table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?`

// MySQL reads the catalog of MySQL and MariaDB.
var MySQL = Engine{
	versioning: (*inspector).mysql,
	privileges: mysqlPrivileges,
	referrers:  mysqlReferrers,

	namesAreUTF8MB3: true,

	// Privileges may hide triggers, so there may always be some.
	table: `
SELECT CONCAT(table_schema, '.', table_name), table_schema, transactions = 'YES', 0, 1, 0, 0, 0, 0, 0
FROM information_schema.tables JOIN information_schema.engines USING (engine)
WHERE ` + mysqlTable,
	// MariaDB's JSON is LONGTEXT in a binary collation.
	columns: `
SELECT column_name, LOWER(column_type), is_nullable = 'YES', COALESCE(generation_expression, '') <> '',
  data_type = 'json' OR (data_type = 'longtext' AND collation_name = 'utf8mb4_bin' AND VERSION() LIKE '%MariaDB%'), 0, 0
FROM information_schema.columns WHERE ` + mysqlTable + ` ORDER BY ordinal_position`,
	// A part that is an expression has no name, so its index matches no key.
	unique: `
SELECT index_name, index_name = 'PRIMARY', column_name
FROM information_schema.statistics WHERE ` + mysqlTable + ` AND non_unique = 0
ORDER BY index_name = 'PRIMARY' DESC, index_name, seq_in_index`,
}

const sqliteSchema = `coalesce(nullif(?1, ''), 'main')`

// SQLite reads SQLite's catalog.
var SQLite = Engine{
	versioning: (*inspector).sqlite,
	referrers:  sqliteReferrers,
	// occ's own triggers leave an update alone that raises the version.
	table: `
SELECT schema || '.' || t.name, schema, 1, schema = 'main' AND NOT EXISTS (
  SELECT 1 FROM main.sqlite_schema s
  WHERE s.type = 'trigger' AND s.tbl_name = t.name COLLATE NOCASE AND s.sql LIKE '%update%' AND s.name NOT GLOB 'occ_*'),
  schema <> 'main' OR EXISTS (
    SELECT 1 FROM main.sqlite_schema s WHERE s.type = 'trigger' AND s.tbl_name = t.name COLLATE NOCASE AND s.name NOT GLOB 'occ_*'),
  schema <> 'main' OR EXISTS (
    SELECT 1 FROM main.sqlite_schema s WHERE s.tbl_name = t.name COLLATE NOCASE AND s.name NOT GLOB 'occ_*'
      AND (s.type = 'table' AND s.sql LIKE '%on%conflict%' OR s.type = 'trigger' AND s.sql LIKE '%insert%on%' AND s.sql NOT LIKE '%after%insert%on%begin%')),
  EXISTS (SELECT 1 FROM main.sqlite_schema s WHERE s.sql LIKE '%initially%deferred%'), 0, 0, 0
FROM pragma_table_list(?2) t WHERE schema = ` + sqliteSchema + ` AND type = 'table'`,
	columns: `
SELECT name, lower(type), NOT "notnull", hidden >= 2, lower(type) IN ('json', 'jsonb'), 0, 0
FROM pragma_table_xinfo(?2, ` + sqliteSchema + `) ORDER BY cid`,
	// An INTEGER PRIMARY KEY has no index.
	unique: `
SELECT '' AS idx, 1 AS main, name, pk AS place FROM pragma_table_info(?2, ` + sqliteSchema + `) WHERE pk > 0
UNION ALL
SELECT l.name, 0, i.name, i.seqno
FROM pragma_index_list(?2, ` + sqliteSchema + `) l, pragma_index_info(l.name, ` + sqliteSchema + `) i
WHERE l."unique" AND NOT l.partial AND l.origin <> 'pk'
ORDER BY main DESC, idx, place`,
}
