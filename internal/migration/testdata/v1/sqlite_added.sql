-- What release 0.1.0 wrote for the table of script_test.go. Never edit this file.
ALTER TABLE items ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_items_update AFTER UPDATE ON items WHEN NEW.version <= OLD.version
BEGIN
  UPDATE items SET version = OLD.version + 1 WHERE NEW.id = items.id AND version <= OLD.version;
END;

-- Once a row has been deleted, new rows start well above the highest deleted version.
CREATE TABLE occ_items_deleted (slot INTEGER PRIMARY KEY, version INTEGER NOT NULL);

CREATE TRIGGER occ_items_delete AFTER DELETE ON items
BEGIN
  INSERT INTO occ_items_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE deletes without firing a delete trigger.
CREATE TRIGGER occ_items_replace BEFORE INSERT ON items
BEGIN
  INSERT INTO occ_items_deleted SELECT 0, r.version FROM items r WHERE NEW.id = r.id OR NEW.code = r.code
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_items_insert AFTER INSERT ON items
WHEN NEW.version <= (SELECT max(version) FROM occ_items_deleted)
BEGIN
  UPDATE items SET version = (SELECT max(version) FROM occ_items_deleted) + 1000000 WHERE NEW.id = items.id;
END;

-- down
DROP TRIGGER occ_items_update;

DROP TRIGGER occ_items_insert;

DROP TRIGGER occ_items_replace;

DROP TRIGGER occ_items_delete;

DROP TABLE IF EXISTS occ_items_deleted;

ALTER TABLE items DROP COLUMN version;
