-- What release 0.1.0 wrote for the table of script_test.go. Never edit this file.
-- An update that does not raise the version has it raised.
CREATE OR REPLACE FUNCTION occ_items_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.version := OLD.version + 1;
  RETURN NEW;
END
$$;

CREATE TRIGGER occ_items_update BEFORE UPDATE ON items
FOR EACH ROW WHEN (NEW.version <= OLD.version) EXECUTE FUNCTION occ_items_update();

-- A row that is created again goes on from the version at which it was deleted.
CREATE OR REPLACE FUNCTION occ_items_recreate() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
#variable_conflict use_column
DECLARE
  occ_last bigint;
BEGIN
  IF TG_OP = 'DELETE' THEN
    INSERT INTO occ_items_deleted VALUES (OLD.id, OLD.version)
    ON CONFLICT (id) DO UPDATE SET version = excluded.version;
    RETURN NULL;
  END IF;
  -- An old snapshot would miss the deletion. This fails with 40001 instead.
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    INSERT INTO occ_items_deleted VALUES (NEW.id, NULL) ON CONFLICT DO NOTHING;
  END IF;
  DELETE FROM occ_items_deleted d WHERE NEW.id = d.id RETURNING d.version INTO occ_last;
  IF NEW.version <= occ_last THEN
    UPDATE items r SET version = occ_last + 1 WHERE NEW.id = r.id;
  END IF;
  RETURN NULL;
END
$$;

-- The function runs as its owner, so that writers need no new grant.
DO $$
BEGIN
  CREATE TABLE occ_items_deleted AS SELECT id, version FROM items WITH NO DATA;
  CREATE UNIQUE INDEX occ_items_key ON occ_items_deleted (id);
  ALTER TABLE occ_items_deleted REPLICA IDENTITY FULL;
  PERFORM set_config('occ.search_path', current_setting('search_path'), true);
  PERFORM set_config('search_path', concat_ws(', ', quote_ident(current_schema()), 'pg_temp'), true);
  ALTER FUNCTION occ_items_recreate() SET search_path FROM CURRENT;
  PERFORM set_config('search_path', current_setting('occ.search_path'), true);
END
$$;

CREATE TRIGGER occ_items_delete AFTER DELETE ON items
FOR EACH ROW EXECUTE FUNCTION occ_items_recreate();

CREATE TRIGGER occ_items_insert AFTER INSERT ON items
FOR EACH ROW EXECUTE FUNCTION occ_items_recreate();

-- down
DROP FUNCTION occ_items_update() CASCADE;

DROP FUNCTION occ_items_recreate() CASCADE;

DROP TABLE IF EXISTS occ_items_deleted;
