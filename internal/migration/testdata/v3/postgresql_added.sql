-- What release 0.3.0 wrote for the table of script_test.go. Never edit this file.
ALTER TABLE items ADD COLUMN version BIGINT NOT NULL DEFAULT 1;

-- New rows start at the clock in microseconds, above any row that had their key.
ALTER TABLE items ALTER COLUMN version SET DEFAULT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint;

-- An update that does not raise the version has it raised.
CREATE OR REPLACE FUNCTION occ_items_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.version := OLD.version + 1;
  RETURN NEW;
END
$$;

CREATE TRIGGER occ_items_update BEFORE UPDATE ON items
FOR EACH ROW WHEN (NEW.version <= OLD.version) EXECUTE FUNCTION occ_items_update();

-- A row that gets another key, or whose insert names a version, starts at the clock too.
CREATE OR REPLACE FUNCTION occ_items_recreate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.version := greatest(NEW.version, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint);
  RETURN NEW;
END
$$;

CREATE TRIGGER occ_items_insert BEFORE INSERT ON items
FOR EACH ROW WHEN (NEW.version < extract(epoch FROM statement_timestamp()) * 1000000) EXECUTE FUNCTION occ_items_recreate();

CREATE TRIGGER occ_items_move BEFORE UPDATE ON items
FOR EACH ROW WHEN (record_ne(ROW(NEW.id), ROW(OLD.id))) EXECUTE FUNCTION occ_items_recreate();

-- Child tables get the same triggers. Updates are seen under any session_replication_role;
-- the other triggers would make a logical replica differ from its source.
DO $$
DECLARE
  t record;
BEGIN
  FOR t IN
    WITH RECURSIVE family (id) AS (SELECT 'items'::regclass::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = id)
    SELECT id, tgname, pg_get_triggerdef(g.oid) AS definition FROM family JOIN pg_class c ON c.oid = id, pg_trigger g
    WHERE tgrelid = 'items'::regclass AND tgfoid IN ('occ_items_update'::regproc, 'occ_items_recreate'::regproc)
      AND (relkind <> 'f' OR tgtype & 1 = 1)
  LOOP
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.id AND tgname = t.tgname) THEN
      EXECUTE regexp_replace(t.definition, ' ON ("[^"]*"|[^ "])+ ', replace(format(' ON %s ', t.id::regclass), chr(92), repeat(chr(92), 2)));
    END IF;
    IF t.tgname = 'occ_items_update' THEN
      EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t.id::regclass, t.tgname);
    END IF;
  END LOOP;
END
$$;

-- down
DROP FUNCTION IF EXISTS occ_items_update() CASCADE;

DROP FUNCTION IF EXISTS occ_items_recreate() CASCADE;

ALTER TABLE items DROP COLUMN version;
