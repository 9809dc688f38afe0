-- What release 0.3.0 wrote for the table of script_test.go. Never edit this file.
-- An update that does not raise the version has it raised.
CREATE OR REPLACE FUNCTION occ_items_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.version := OLD.version + 1;
  RETURN NEW;
END
$$;

CREATE TRIGGER occ_items_update BEFORE UPDATE ON items
FOR EACH ROW WHEN (NEW.version <= OLD.version) EXECUTE FUNCTION occ_items_update();

-- A row that takes over a key starts 4096 above the key's last version.
CREATE OR REPLACE FUNCTION occ_items_recreate() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
#variable_conflict use_column
DECLARE
  occ_last bigint;
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    EXECUTE 'INSERT INTO occ_items_deleted SELECT id, version FROM ONLY ' || TG_RELID::regclass
      || ' ON CONFLICT (id) DO UPDATE SET version = excluded.version';
  ELSIF TG_OP <> 'INSERT' THEN
    INSERT INTO occ_items_deleted VALUES (OLD.id, OLD.version)
    ON CONFLICT (id) DO UPDATE SET version = excluded.version;
  END IF;
  IF TG_OP IN ('TRUNCATE', 'DELETE') THEN
    RETURN NULL;
  END IF;
  -- An old snapshot would miss the deletion. This fails with 40001 instead.
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    INSERT INTO occ_items_deleted VALUES (NEW.id, NULL) ON CONFLICT DO NOTHING;
  END IF;
  DELETE FROM occ_items_deleted d WHERE NEW.id = d.id RETURNING d.version INTO occ_last;
  IF NEW.version < occ_last + 4096 THEN
    UPDATE items r SET version = occ_last + 4096 WHERE NEW.id = r.id;
  END IF;
  RETURN NULL;
END
$$;

-- The function runs as its owner, so that writers need no new grant. Its path
-- holds only the schemas of the two tables and of the key's operators.
DO $$
BEGIN
  CREATE TABLE occ_items_deleted AS SELECT id, version FROM items WITH NO DATA;
  CREATE UNIQUE INDEX occ_items_key ON occ_items_deleted (id);
  ALTER TABLE occ_items_deleted REPLICA IDENTITY FULL;
  EXECUTE 'ALTER FUNCTION occ_items_recreate() SET search_path = pg_catalog, ' || (
    SELECT string_agg(space::regnamespace::text, ', ' ORDER BY place) FROM (
      SELECT relnamespace, 1 FROM pg_class WHERE oid = 'items'::regclass
      UNION SELECT relnamespace, 2 FROM pg_class WHERE oid = 'occ_items_deleted'::regclass
      UNION SELECT opcnamespace, 3 FROM pg_opclass c JOIN pg_index ON c.oid = ANY (indclass) WHERE indrelid = 'occ_items_deleted'::regclass
    ) s (space, place)) || ', pg_temp';
END
$$;

CREATE TRIGGER occ_items_delete AFTER DELETE ON items
FOR EACH ROW EXECUTE FUNCTION occ_items_recreate();

CREATE TRIGGER occ_items_insert AFTER INSERT ON items
FOR EACH ROW EXECUTE FUNCTION occ_items_recreate();

CREATE TRIGGER occ_items_move AFTER UPDATE ON items
FOR EACH ROW WHEN (record_ne(ROW(NEW.id), ROW(OLD.id))) EXECUTE FUNCTION occ_items_recreate();

CREATE TRIGGER occ_items_truncate BEFORE TRUNCATE ON items
FOR EACH STATEMENT EXECUTE FUNCTION occ_items_recreate();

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

DROP TABLE IF EXISTS occ_items_deleted;
