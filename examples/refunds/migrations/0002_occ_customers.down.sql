DROP TRIGGER IF EXISTS occ_customers_update;

DROP TRIGGER IF EXISTS occ_customers_delete;

DROP TRIGGER IF EXISTS occ_customers_replace;

DROP TRIGGER IF EXISTS occ_customers_displace;

DROP TRIGGER IF EXISTS occ_customers_insert;

DROP TRIGGER IF EXISTS occ_customers_move;

DROP TABLE IF EXISTS occ_customers_deleted;

ALTER TABLE customers DROP COLUMN version;
