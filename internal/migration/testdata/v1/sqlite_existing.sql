-- What release 0.1.0 wrote for the table of script_test.go. Never edit this file.
-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_items_update AFTER UPDATE ON items WHEN NEW.version <= OLD.version
BEGIN
  UPDATE items SET version = OLD.version + 1 WHERE NEW.id = items.id AND version <= OLD.version;
END;

-- A row that is created again goes on from the version at which it was deleted.
CREATE TABLE occ_items_deleted AS SELECT id, version FROM items LIMIT 0;

CREATE UNIQUE INDEX occ_items_key ON occ_items_deleted (id);

CREATE TRIGGER occ_items_delete AFTER DELETE ON items
BEGIN
  INSERT INTO occ_items_deleted VALUES (OLD.id, OLD.version)
  ON CONFLICT (id) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE deletes without firing a delete trigger.
CREATE TRIGGER occ_items_replace BEFORE INSERT ON items
BEGIN
  INSERT INTO occ_items_deleted SELECT r.id, r.version FROM items r WHERE NEW.id = r.id OR NEW.code = r.code
  ON CONFLICT (id) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_items_insert AFTER INSERT ON items
WHEN NEW.version <= (SELECT max(version) FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id)
BEGIN
  UPDATE items SET version = (SELECT max(version) FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id) + 1 WHERE NEW.id = items.id;
  DELETE FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id;
END;

-- down
DROP TRIGGER occ_items_update;

DROP TRIGGER occ_items_insert;

DROP TRIGGER occ_items_replace;

DROP TRIGGER occ_items_delete;

DROP TABLE IF EXISTS occ_items_deleted;
