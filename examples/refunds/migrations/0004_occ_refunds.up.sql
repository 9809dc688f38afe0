ALTER TABLE refunds ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- migrate:down (this only stops sqlc from reading on: what follows does run)

-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_refunds_update AFTER UPDATE ON refunds WHEN NEW.version <= OLD.version
BEGIN
  UPDATE refunds SET version = OLD.version + 1 WHERE NEW.id = refunds.id AND version <= OLD.version;
END;

-- Once a row has been deleted, new rows start well above the highest deleted version.
CREATE TABLE occ_refunds_deleted AS SELECT 0 AS slot, version FROM refunds LIMIT 0;

CREATE UNIQUE INDEX occ_refunds_key ON occ_refunds_deleted (slot);

CREATE TRIGGER occ_refunds_delete AFTER DELETE ON refunds
BEGIN
  INSERT INTO occ_refunds_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE and UPDATE OR REPLACE delete without firing a delete trigger.
CREATE TRIGGER occ_refunds_replace BEFORE INSERT ON refunds
BEGIN
  INSERT INTO occ_refunds_deleted SELECT 0, r.version FROM refunds r WHERE NEW.id = r.id
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_refunds_displace BEFORE UPDATE ON refunds WHEN NEW.id IS NOT OLD.id COLLATE BINARY
BEGIN
  INSERT INTO occ_refunds_deleted SELECT 0, r.version FROM refunds r WHERE (NEW.id = r.id)
    AND (r.id) IS NOT (OLD.id)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_refunds_insert AFTER INSERT ON refunds
WHEN NEW.version < (SELECT max(version) FROM occ_refunds_deleted) + 1000000
BEGIN
  UPDATE refunds SET version = (SELECT max(version) FROM occ_refunds_deleted) + 1000000
  WHERE NEW.id = refunds.id AND version < (SELECT max(version) FROM occ_refunds_deleted) + 1000000;
END;

CREATE TRIGGER occ_refunds_move AFTER UPDATE ON refunds WHEN (NEW.id) IS NOT (OLD.id)
BEGIN
  INSERT INTO occ_refunds_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
  UPDATE refunds SET version = (SELECT max(version) FROM occ_refunds_deleted) + 1000000
  WHERE NEW.id = refunds.id AND version < (SELECT max(version) FROM occ_refunds_deleted) + 1000000;
END;
