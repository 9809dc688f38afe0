ALTER TABLE customers ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- migrate:down (this only stops sqlc from reading on: what follows does run)

-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_customers_update AFTER UPDATE ON customers WHEN NEW.version <= OLD.version
BEGIN
  UPDATE customers SET version = OLD.version + 1 WHERE NEW.id = customers.id AND version <= OLD.version;
END;

-- Once a row has been deleted, new rows start well above the highest deleted version.
CREATE TABLE occ_customers_deleted AS SELECT 0 AS slot, version FROM customers LIMIT 0;

CREATE UNIQUE INDEX occ_customers_key ON occ_customers_deleted (slot);

CREATE TRIGGER occ_customers_delete AFTER DELETE ON customers
BEGIN
  INSERT INTO occ_customers_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE and UPDATE OR REPLACE delete without firing a delete trigger.
CREATE TRIGGER occ_customers_replace BEFORE INSERT ON customers
BEGIN
  INSERT INTO occ_customers_deleted SELECT 0, r.version FROM customers r WHERE NEW.id = r.id
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_customers_displace BEFORE UPDATE ON customers WHEN NEW.id IS NOT OLD.id COLLATE BINARY
BEGIN
  INSERT INTO occ_customers_deleted SELECT 0, r.version FROM customers r WHERE (NEW.id = r.id)
    AND (r.id) IS NOT (OLD.id)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_customers_insert AFTER INSERT ON customers
WHEN NEW.version < (SELECT max(version) FROM occ_customers_deleted) + 1000000
BEGIN
  UPDATE customers SET version = (SELECT max(version) FROM occ_customers_deleted) + 1000000
  WHERE NEW.id = customers.id AND version < (SELECT max(version) FROM occ_customers_deleted) + 1000000;
END;

CREATE TRIGGER occ_customers_move AFTER UPDATE ON customers WHEN (NEW.id) IS NOT (OLD.id)
BEGIN
  INSERT INTO occ_customers_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
  UPDATE customers SET version = (SELECT max(version) FROM occ_customers_deleted) + 1000000
  WHERE NEW.id = customers.id AND version < (SELECT max(version) FROM occ_customers_deleted) + 1000000;
END;
