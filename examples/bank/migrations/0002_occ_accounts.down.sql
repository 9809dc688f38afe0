DROP FUNCTION IF EXISTS occ_accounts_update() CASCADE;

DROP FUNCTION IF EXISTS occ_accounts_recreate() CASCADE;

ALTER TABLE accounts DROP COLUMN version;
