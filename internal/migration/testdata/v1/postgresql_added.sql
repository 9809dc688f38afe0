-- What release 0.1.0 wrote for the table of script_test.go. Never edit this file.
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

-- down
DROP FUNCTION occ_items_update() CASCADE;

ALTER TABLE items DROP COLUMN version;
