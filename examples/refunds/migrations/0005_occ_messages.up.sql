ALTER TABLE messages ADD COLUMN version INTEGER NOT NULL DEFAULT 1;

-- migrate:down (this only stops sqlc from reading on: what follows does run)

-- An update that does not raise the version has it raised.
CREATE TRIGGER occ_messages_update AFTER UPDATE ON messages WHEN NEW.version <= OLD.version
BEGIN
  UPDATE messages SET version = OLD.version + 1 WHERE NEW.id = messages.id AND version <= OLD.version;
END;

-- Once a row has been deleted, new rows start well above the highest deleted version.
CREATE TABLE occ_messages_deleted AS SELECT 0 AS slot, version FROM messages LIMIT 0;

CREATE UNIQUE INDEX occ_messages_key ON occ_messages_deleted (slot);

CREATE TRIGGER occ_messages_delete AFTER DELETE ON messages
BEGIN
  INSERT INTO occ_messages_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

-- REPLACE and UPDATE OR REPLACE delete without firing a delete trigger.
CREATE TRIGGER occ_messages_replace BEFORE INSERT ON messages
BEGIN
  INSERT INTO occ_messages_deleted SELECT 0, r.version FROM messages r WHERE NEW.id = r.id
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_messages_displace BEFORE UPDATE ON messages WHEN NEW.id IS NOT OLD.id COLLATE BINARY
BEGIN
  INSERT INTO occ_messages_deleted SELECT 0, r.version FROM messages r WHERE (NEW.id = r.id)
    AND (r.id) IS NOT (OLD.id)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
END;

CREATE TRIGGER occ_messages_insert AFTER INSERT ON messages
WHEN NEW.version < (SELECT max(version) FROM occ_messages_deleted) + 1000000
BEGIN
  UPDATE messages SET version = (SELECT max(version) FROM occ_messages_deleted) + 1000000
  WHERE NEW.id = messages.id AND version < (SELECT max(version) FROM occ_messages_deleted) + 1000000;
END;

CREATE TRIGGER occ_messages_move AFTER UPDATE ON messages WHEN (NEW.id) IS NOT (OLD.id)
BEGIN
  INSERT INTO occ_messages_deleted VALUES (0, OLD.version)
  ON CONFLICT (slot) DO UPDATE SET version = max(version, excluded.version);
  UPDATE messages SET version = (SELECT max(version) FROM occ_messages_deleted) + 1000000
  WHERE NEW.id = messages.id AND version < (SELECT max(version) FROM occ_messages_deleted) + 1000000;
END;
