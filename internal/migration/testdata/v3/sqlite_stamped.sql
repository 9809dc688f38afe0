-- What release 0.3.0 wrote for the table of stamps_test.go with its usual trigger. Never edit this file.
-- An update that does not raise the version has it raised. A new column needs occ upgrade.
CREATE TRIGGER occ_items_update AFTER UPDATE OF code, id, n, seen, version ON items WHEN NEW.version <= OLD.version
BEGIN
  UPDATE items SET version = OLD.version + 1 WHERE NEW.id = items.id AND version <= OLD.version;
END;

-- A trigger of yours sets the time with a second update, which must not raise the version again.
CREATE TRIGGER occ_items_stamp AFTER UPDATE OF updated_at ON items WHEN NEW.version <= OLD.version
BEGIN
  UPDATE items SET version = OLD.version + 1 WHERE NEW.id = items.id AND version <= OLD.version
    AND (NEW.updated_at IS NOT OLD.updated_at AND updated_at IS NOT (CURRENT_TIMESTAMP));
END;

-- A row that takes over a key starts 4096 above the key's last version.
CREATE TABLE occ_items_deleted AS SELECT id, version FROM items LIMIT 0;

CREATE UNIQUE INDEX occ_items_key ON occ_items_deleted (id);

CREATE TRIGGER occ_items_delete AFTER DELETE ON items
BEGIN
  INSERT INTO occ_items_deleted VALUES (OLD.id, OLD.version)
  ON CONFLICT (id) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE and UPDATE OR REPLACE delete without firing a delete trigger.
CREATE TRIGGER occ_items_replace BEFORE INSERT ON items
BEGIN
  INSERT INTO occ_items_deleted SELECT r.id, r.version FROM items r WHERE NEW.id = r.id OR NEW.code = r.code
  ON CONFLICT (id) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_items_displace BEFORE UPDATE ON items WHEN NEW.code IS NOT OLD.code COLLATE BINARY OR NEW.id IS NOT OLD.id COLLATE BINARY
BEGIN
  INSERT INTO occ_items_deleted SELECT r.id, r.version FROM items r WHERE (NEW.id = r.id OR NEW.code = r.code)
    AND (r.id) IS NOT (OLD.id)
  ON CONFLICT (id) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_items_insert AFTER INSERT ON items
WHEN NEW.version < (SELECT max(version) FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id) + 4096
BEGIN
  UPDATE items SET version = (SELECT max(version) FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id) + 4096
  WHERE NEW.id = items.id AND version < (SELECT max(version) FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id) + 4096;
  DELETE FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id;
END;

CREATE TRIGGER occ_items_move AFTER UPDATE ON items WHEN (NEW.id) IS NOT (OLD.id)
BEGIN
  INSERT INTO occ_items_deleted VALUES (OLD.id, OLD.version)
  ON CONFLICT (id) DO UPDATE SET version = max(version, excluded.version);
  UPDATE items SET version = (SELECT max(version) FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id) + 4096
  WHERE NEW.id = items.id AND version < (SELECT max(version) FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id) + 4096;
  DELETE FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id;
END;

-- down
DROP TRIGGER IF EXISTS occ_items_update;

DROP TRIGGER IF EXISTS occ_items_stamp;

DROP TRIGGER IF EXISTS occ_items_delete;

DROP TRIGGER IF EXISTS occ_items_replace;

DROP TRIGGER IF EXISTS occ_items_displace;

DROP TRIGGER IF EXISTS occ_items_insert;

DROP TRIGGER IF EXISTS occ_items_move;

DROP TABLE IF EXISTS occ_items_deleted;
