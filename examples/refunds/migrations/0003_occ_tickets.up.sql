ALTER TABLE tickets ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- migrate:down (this only stops sqlc from reading on: what follows does run)

-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_tickets_update AFTER UPDATE ON tickets WHEN NEW.version <= OLD.version
BEGIN
  UPDATE tickets SET version = OLD.version + 1 WHERE NEW.id = tickets.id AND version <= OLD.version;
END;

-- Once a row has been deleted, new rows start well above the highest deleted version.
CREATE TABLE occ_tickets_deleted AS SELECT 0 AS slot, version FROM tickets LIMIT 0;

CREATE UNIQUE INDEX occ_tickets_key ON occ_tickets_deleted (slot);

CREATE TRIGGER occ_tickets_delete AFTER DELETE ON tickets
BEGIN
  INSERT INTO occ_tickets_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE and UPDATE OR REPLACE delete without firing a delete trigger.
CREATE TRIGGER occ_tickets_replace BEFORE INSERT ON tickets
BEGIN
  INSERT INTO occ_tickets_deleted SELECT 0, r.version FROM tickets r WHERE NEW.id = r.id
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_tickets_displace BEFORE UPDATE ON tickets WHEN NEW.id IS NOT OLD.id COLLATE BINARY
BEGIN
  INSERT INTO occ_tickets_deleted SELECT 0, r.version FROM tickets r WHERE (NEW.id = r.id)
    AND (r.id) IS NOT (OLD.id)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_tickets_insert AFTER INSERT ON tickets
WHEN NEW.version < (SELECT max(version) FROM occ_tickets_deleted) + 1000000
BEGIN
  UPDATE tickets SET version = (SELECT max(version) FROM occ_tickets_deleted) + 1000000
  WHERE NEW.id = tickets.id AND version < (SELECT max(version) FROM occ_tickets_deleted) + 1000000;
END;

CREATE TRIGGER occ_tickets_move AFTER UPDATE ON tickets WHEN (NEW.id) IS NOT (OLD.id)
BEGIN
  INSERT INTO occ_tickets_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
  UPDATE tickets SET version = (SELECT max(version) FROM occ_tickets_deleted) + 1000000
  WHERE NEW.id = tickets.id AND version < (SELECT max(version) FROM occ_tickets_deleted) + 1000000;
END;
