-- To undo this migration:
--   DROP FUNCTION occ_accounts_update() CASCADE
--   ALTER TABLE accounts DROP COLUMN version

ALTER TABLE accounts ADD COLUMN version BIGINT NOT NULL DEFAULT 1;

-- New rows start at the clock in microseconds, above any row that had their key.
ALTER TABLE accounts ALTER COLUMN version SET DEFAULT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint;

-- An update that does not raise the version has it raised.
CREATE OR REPLACE FUNCTION occ_accounts_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.version := OLD.version + 1;
  RETURN NEW;
END
$$;

CREATE TRIGGER occ_accounts_update BEFORE UPDATE ON accounts
FOR EACH ROW WHEN (NEW.version <= OLD.version) EXECUTE FUNCTION occ_accounts_update();
