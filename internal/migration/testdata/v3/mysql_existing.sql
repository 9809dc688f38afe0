-- What release 0.3.0 wrote for the table of script_test.go. Never edit this file.
-- A row that takes over a key starts 4096 above the key's last version. TRUNCATE and
-- cascades fire no trigger, so this table also holds a bound on the version of each live key.
CREATE TABLE occ_items_deleted (version BIGINT, PRIMARY KEY (id)) ENGINE = InnoDB COMMENT 'occ: unfinished'
SELECT id, version FROM items LIMIT 0;

-- An update that does not raise the version has it raised.
-- Error 1419 here means that the server needs log_bin_trust_function_creators.
-- To run this file with the mysql client, pass it --delimiter=//
CREATE TRIGGER occ_items_update BEFORE UPDATE ON items FOR EACH ROW
BEGIN
  DECLARE occ_last BIGINT;
  IF NOT (NEW.id <=> OLD.id) THEN
    SELECT MAX(d.version) INTO occ_last FROM occ_items_deleted d WHERE NEW.id = d.id;
  END IF;
  SET NEW.version = GREATEST(NEW.version, OLD.version + 1, COALESCE(occ_last + 4096, NEW.version));
END;

CREATE TRIGGER occ_items_delete AFTER DELETE ON items FOR EACH ROW
BEGIN
  INSERT INTO occ_items_deleted (id, version) VALUES (OLD.id, OLD.version) ON DUPLICATE KEY UPDATE version = OLD.version;
END;

-- These reads take no locks. A live row comes first, since REPLACE deletes it later.
CREATE TRIGGER occ_items_replace BEFORE INSERT ON items FOR EACH ROW
BEGIN
  DECLARE occ_last BIGINT;
  SELECT MAX(r.version) INTO occ_last FROM items r WHERE NEW.id = r.id;
  IF occ_last IS NULL THEN
    SELECT MAX(d.version) INTO occ_last FROM occ_items_deleted d WHERE NEW.id = d.id;
  END IF;
  SET NEW.version = GREATEST(NEW.version, COALESCE(occ_last + 4096, NEW.version));
END;

-- Now that the key is ours, see whether those reads were out of date.
CREATE TRIGGER occ_items_insert AFTER INSERT ON items FOR EACH ROW
BEGIN
  DECLARE occ_last BIGINT;
  INSERT INTO occ_items_deleted (id, version) VALUES (NEW.id, NULL) ON DUPLICATE KEY UPDATE version = version;
  SELECT d.version INTO occ_last FROM occ_items_deleted d WHERE NEW.id = d.id FOR UPDATE;
  IF NEW.version < occ_last + 4096 THEN
    SIGNAL SQLSTATE '40001' SET MESSAGE_TEXT = 'occ: another transaction deleted a row with this key, try restarting transaction';
  END IF;
  INSERT INTO occ_items_deleted (id, version) VALUES (NEW.id, NEW.version DIV 4096 * 4096 + 4095)
  ON DUPLICATE KEY UPDATE version = NEW.version DIV 4096 * 4096 + 4095;
END;

CREATE TRIGGER occ_items_move AFTER UPDATE ON items FOR EACH ROW
BEGIN
  DECLARE occ_last BIGINT;
  IF NOT (NEW.id <=> OLD.id) THEN
    INSERT INTO occ_items_deleted (id, version) VALUES (OLD.id, OLD.version) ON DUPLICATE KEY UPDATE version = OLD.version;
    INSERT INTO occ_items_deleted (id, version) VALUES (NEW.id, NULL) ON DUPLICATE KEY UPDATE version = version;
    SELECT d.version INTO occ_last FROM occ_items_deleted d WHERE NEW.id = d.id FOR UPDATE;
    IF NEW.version < occ_last + 4096 THEN
      SIGNAL SQLSTATE '40001' SET MESSAGE_TEXT = 'occ: another transaction deleted a row with this key, try restarting transaction';
    END IF;
  END IF;
  IF NOT (NEW.id <=> OLD.id) OR NEW.version > OLD.version DIV 4096 * 4096 + 4095 THEN
    INSERT INTO occ_items_deleted (id, version) VALUES (NEW.id, NEW.version DIV 4096 * 4096 + 4095)
    ON DUPLICATE KEY UPDATE version = NEW.version DIV 4096 * 4096 + 4095;
  END IF;
END;

-- At this level the next statement locks no row of yours.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

INSERT INTO occ_items_deleted (id, version) SELECT r.id, r.version DIV 4096 * 4096 + 4095 FROM items r
ON DUPLICATE KEY UPDATE version = GREATEST(occ_items_deleted.version, r.version DIV 4096 * 4096 + 4095);

-- This comes last: it tells a user who may not see triggers that the migration has ended.
ALTER TABLE occ_items_deleted COMMENT 'occ: leap 4096';

-- down
DROP TRIGGER IF EXISTS occ_items_update;

DROP TRIGGER IF EXISTS occ_items_move;

DROP TRIGGER IF EXISTS occ_items_insert;

DROP TRIGGER IF EXISTS occ_items_replace;

DROP TRIGGER IF EXISTS occ_items_delete;

DROP TABLE occ_items_deleted;
