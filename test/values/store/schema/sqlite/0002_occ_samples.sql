-- To undo this migration:
--   DROP TRIGGER IF EXISTS occ_samples_update
--   DROP TRIGGER IF EXISTS occ_samples_delete
--   DROP TRIGGER IF EXISTS occ_samples_replace
--   DROP TRIGGER IF EXISTS occ_samples_displace
--   DROP TRIGGER IF EXISTS occ_samples_insert
--   DROP TRIGGER IF EXISTS occ_samples_move
--   DROP TABLE IF EXISTS occ_samples_deleted
--   ALTER TABLE samples DROP COLUMN version

ALTER TABLE samples ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- migrate:down (this only stops sqlc from reading on: what follows does run)

-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_samples_update AFTER UPDATE ON samples WHEN NEW.version <= OLD.version
BEGIN
  UPDATE samples SET version = OLD.version + 1 WHERE NEW.id = samples.id AND version <= OLD.version;
END;

-- Once a row has been deleted, new rows start well above the highest deleted version.
CREATE TABLE occ_samples_deleted AS SELECT 0 AS slot, version FROM samples LIMIT 0;

CREATE UNIQUE INDEX occ_samples_key ON occ_samples_deleted (slot);

CREATE TRIGGER occ_samples_delete AFTER DELETE ON samples
BEGIN
  INSERT INTO occ_samples_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE and UPDATE OR REPLACE delete without firing a delete trigger.
CREATE TRIGGER occ_samples_replace BEFORE INSERT ON samples
BEGIN
  INSERT INTO occ_samples_deleted SELECT 0, r.version FROM samples r WHERE NEW.id = r.id
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_samples_displace BEFORE UPDATE ON samples WHEN NEW.id IS NOT OLD.id COLLATE BINARY
BEGIN
  INSERT INTO occ_samples_deleted SELECT 0, r.version FROM samples r WHERE (NEW.id = r.id)
    AND (r.id) IS NOT (OLD.id)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_samples_insert AFTER INSERT ON samples
WHEN NEW.version < (SELECT max(version) FROM occ_samples_deleted) + 1000000
BEGIN
  UPDATE samples SET version = (SELECT max(version) FROM occ_samples_deleted) + 1000000
  WHERE NEW.id = samples.id AND version < (SELECT max(version) FROM occ_samples_deleted) + 1000000;
END;

CREATE TRIGGER occ_samples_move AFTER UPDATE ON samples WHEN (NEW.id) IS NOT (OLD.id)
BEGIN
  INSERT INTO occ_samples_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
  UPDATE samples SET version = (SELECT max(version) FROM occ_samples_deleted) + 1000000
  WHERE NEW.id = samples.id AND version < (SELECT max(version) FROM occ_samples_deleted) + 1000000;
END;
