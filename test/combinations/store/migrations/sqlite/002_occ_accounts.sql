-- To undo this migration:
--   DROP TRIGGER IF EXISTS occ_accounts_update
--   DROP TRIGGER IF EXISTS occ_accounts_delete
--   DROP TRIGGER IF EXISTS occ_accounts_replace
--   DROP TRIGGER IF EXISTS occ_accounts_displace
--   DROP TRIGGER IF EXISTS occ_accounts_insert
--   DROP TRIGGER IF EXISTS occ_accounts_move
--   DROP TABLE IF EXISTS occ_accounts_deleted
--   ALTER TABLE accounts DROP COLUMN version

ALTER TABLE accounts ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- migrate:down (this only stops sqlc from reading on: what follows does run)

-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_accounts_update AFTER UPDATE ON accounts WHEN NEW.version <= OLD.version
BEGIN
  UPDATE accounts SET version = OLD.version + 1 WHERE NEW.id = accounts.id AND version <= OLD.version;
END;

-- Once a row has been deleted, new rows start well above the highest deleted version.
CREATE TABLE occ_accounts_deleted AS SELECT 0 AS slot, version FROM accounts LIMIT 0;

CREATE UNIQUE INDEX occ_accounts_key ON occ_accounts_deleted (slot);

CREATE TRIGGER occ_accounts_delete AFTER DELETE ON accounts
BEGIN
  INSERT INTO occ_accounts_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE and UPDATE OR REPLACE delete without firing a delete trigger.
CREATE TRIGGER occ_accounts_replace BEFORE INSERT ON accounts
BEGIN
  INSERT INTO occ_accounts_deleted SELECT 0, r.version FROM accounts r WHERE NEW.id = r.id
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_accounts_displace BEFORE UPDATE ON accounts WHEN NEW.id IS NOT OLD.id COLLATE BINARY
BEGIN
  INSERT INTO occ_accounts_deleted SELECT 0, r.version FROM accounts r WHERE (NEW.id = r.id)
    AND (r.id) IS NOT (OLD.id)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_accounts_insert AFTER INSERT ON accounts
WHEN NEW.version < (SELECT max(version) FROM occ_accounts_deleted) + 1000000
BEGIN
  UPDATE accounts SET version = (SELECT max(version) FROM occ_accounts_deleted) + 1000000
  WHERE NEW.id = accounts.id AND version < (SELECT max(version) FROM occ_accounts_deleted) + 1000000;
END;

CREATE TRIGGER occ_accounts_move AFTER UPDATE ON accounts WHEN (NEW.id) IS NOT (OLD.id)
BEGIN
  INSERT INTO occ_accounts_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
  UPDATE accounts SET version = (SELECT max(version) FROM occ_accounts_deleted) + 1000000
  WHERE NEW.id = accounts.id AND version < (SELECT max(version) FROM occ_accounts_deleted) + 1000000;
END;
