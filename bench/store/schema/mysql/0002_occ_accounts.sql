-- To undo this migration:
--   DROP TRIGGER occ_accounts_update
--   ALTER TABLE accounts DROP COLUMN version

-- INSTANT fails where the table would be rewritten. Take it out to allow that.
ALTER TABLE accounts ADD COLUMN version BIGINT NOT NULL DEFAULT 1, ALGORITHM = INSTANT;

-- migrate:down (this only stops sqlc from reading on: what follows does run)

-- New rows start at the clock in microseconds, above any row that had their key.
ALTER TABLE accounts ALTER COLUMN version SET DEFAULT (TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))),
  ALGORITHM = INSTANT;

-- An update that does not raise the version has it raised.
-- Error 1419 here means that the server needs log_bin_trust_function_creators.
CREATE TRIGGER occ_accounts_update BEFORE UPDATE ON accounts
FOR EACH ROW SET NEW.version = GREATEST(NEW.version, OLD.version + 1);
