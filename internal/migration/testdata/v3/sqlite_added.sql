-- What release 0.3.0 wrote for the table of script_test.go. Never edit this file.
ALTER TABLE items ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_items_update AFTER UPDATE ON items WHEN NEW.version <= OLD.version
BEGIN
  UPDATE items SET version = OLD.version + 1 WHERE NEW.id = items.id AND version <= OLD.version;
END;

-- Once a row has been deleted, new rows start well above the highest deleted version.
CREATE TABLE occ_items_deleted AS SELECT 0 AS slot, version FROM items LIMIT 0;

CREATE UNIQUE INDEX occ_items_key ON occ_items_deleted (slot);

CREATE TRIGGER occ_items_delete AFTER DELETE ON items
BEGIN
  INSERT INTO occ_items_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE and UPDATE OR REPLACE delete without firing a delete trigger.
CREATE TRIGGER occ_items_replace BEFORE INSERT ON items
BEGIN
  INSERT INTO occ_items_deleted SELECT 0, r.version FROM items r WHERE NEW.id = r.id OR NEW.code = r.code
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_items_displace BEFORE UPDATE ON items WHEN NEW.code IS NOT OLD.code COLLATE BINARY OR NEW.id IS NOT OLD.id COLLATE BINARY
BEGIN
  INSERT INTO occ_items_deleted SELECT 0, r.version FROM items r WHERE (NEW.id = r.id OR NEW.code = r.code)
    AND (r.id) IS NOT (OLD.id)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_items_insert AFTER INSERT ON items
WHEN NEW.version < (SELECT max(version) FROM occ_items_deleted) + 1000000
BEGIN
  UPDATE items SET version = (SELECT max(version) FROM occ_items_deleted) + 1000000
  WHERE NEW.id = items.id AND version < (SELECT max(version) FROM occ_items_deleted) + 1000000;
END;

CREATE TRIGGER occ_items_move AFTER UPDATE ON items WHEN (NEW.id) IS NOT (OLD.id)
BEGIN
  INSERT INTO occ_items_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
  UPDATE items SET version = (SELECT max(version) FROM occ_items_deleted) + 1000000
  WHERE NEW.id = items.id AND version < (SELECT max(version) FROM occ_items_deleted) + 1000000;
END;

-- down
DROP TRIGGER IF EXISTS occ_items_update;

DROP TRIGGER IF EXISTS occ_items_delete;

DROP TRIGGER IF EXISTS occ_items_replace;

DROP TRIGGER IF EXISTS occ_items_displace;

DROP TRIGGER IF EXISTS occ_items_insert;

DROP TRIGGER IF EXISTS occ_items_move;

DROP TABLE IF EXISTS occ_items_deleted;

ALTER TABLE items DROP COLUMN version;
