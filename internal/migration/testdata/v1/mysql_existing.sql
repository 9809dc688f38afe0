-- What release 0.1.0 wrote for the table of script_test.go. Never edit this file.
-- An update that does not raise the version has it raised.
-- Error 1419 here means that the server needs log_bin_trust_function_creators.
CREATE TRIGGER occ_items_update BEFORE UPDATE ON items
FOR EACH ROW SET NEW.version = GREATEST(NEW.version, OLD.version + 1);

-- A row that is created again goes on from the version at which it was deleted.
CREATE TABLE occ_items_deleted (PRIMARY KEY (id)) ENGINE = InnoDB
SELECT id, version FROM items LIMIT 0;

CREATE TRIGGER occ_items_delete AFTER DELETE ON items
FOR EACH ROW INSERT INTO occ_items_deleted (id, version) VALUES (OLD.id, OLD.version)
ON DUPLICATE KEY UPDATE version = OLD.version;

-- These reads take no locks. The live row counts, since REPLACE deletes it later.
-- To run this file with the mysql client, pass it --delimiter=//
CREATE TRIGGER occ_items_replace BEFORE INSERT ON items FOR EACH ROW
BEGIN
  DECLARE occ_live, occ_last BIGINT;
  SELECT MAX(r.version) INTO occ_live FROM items r WHERE NEW.id = r.id;
  SELECT MAX(d.version) INTO occ_last FROM occ_items_deleted d WHERE NEW.id = d.id;
  SET NEW.version = GREATEST(NEW.version, COALESCE(occ_live + 1, NEW.version), COALESCE(occ_last + 1, NEW.version));
END;

-- Now that the key is ours, see whether those reads were out of date. The upsert
-- gives the next read a row to lock, where it would have locked a gap.
CREATE TRIGGER occ_items_insert AFTER INSERT ON items FOR EACH ROW
BEGIN
  DECLARE occ_last BIGINT;
  INSERT INTO occ_items_deleted (id, version) VALUES (NEW.id, NEW.version)
  ON DUPLICATE KEY UPDATE version = version + 1;
  SELECT d.version INTO occ_last FROM occ_items_deleted d WHERE NEW.id = d.id FOR UPDATE;
  IF occ_last > NEW.version THEN
    SIGNAL SQLSTATE '40001' SET MESSAGE_TEXT = 'occ: another transaction deleted a row with this key, try restarting transaction';
  END IF;
  DELETE FROM occ_items_deleted WHERE NEW.id = occ_items_deleted.id;
END;

-- down
DROP TRIGGER occ_items_update;

DROP TRIGGER occ_items_insert;

DROP TRIGGER occ_items_replace;

DROP TRIGGER occ_items_delete;

DROP TABLE occ_items_deleted;
