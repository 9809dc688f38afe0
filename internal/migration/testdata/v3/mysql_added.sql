-- What release 0.3.0 wrote for the table of script_test.go. Never edit this file.
-- INSTANT fails where the table would be rewritten. Take it out to allow that.
ALTER TABLE items ADD COLUMN version BIGINT NOT NULL DEFAULT 1, ALGORITHM = INSTANT;

-- An update that does not raise the version has it raised. A row that gets another key starts at the clock.
-- Error 1419 here means that the server needs log_bin_trust_function_creators.
-- To run this file with the mysql client, pass it --delimiter=//
CREATE TRIGGER occ_items_update BEFORE UPDATE ON items FOR EACH ROW
BEGIN
  SET NEW.version = GREATEST(NEW.version, OLD.version + 1,
    IF(NEW.id <=> OLD.id, 0, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))));
END;

-- New rows start at the clock in microseconds, above any row that had their key.
CREATE TRIGGER occ_items_insert BEFORE INSERT ON items FOR EACH ROW
BEGIN
  SET NEW.version = GREATEST(NEW.version, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)));
END;

-- This comes last: it tells a user who may not see triggers that the migration has ended.
ALTER TABLE items ALTER COLUMN version SET DEFAULT (TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))),
  ALGORITHM = INSTANT;

-- down
DROP TRIGGER IF EXISTS occ_items_update;

DROP TRIGGER IF EXISTS occ_items_insert;

ALTER TABLE items DROP COLUMN version;
