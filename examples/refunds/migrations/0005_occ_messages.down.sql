DROP TRIGGER IF EXISTS occ_messages_update;

DROP TRIGGER IF EXISTS occ_messages_delete;

DROP TRIGGER IF EXISTS occ_messages_replace;

DROP TRIGGER IF EXISTS occ_messages_displace;

DROP TRIGGER IF EXISTS occ_messages_insert;

DROP TRIGGER IF EXISTS occ_messages_move;

DROP TABLE IF EXISTS occ_messages_deleted;

ALTER TABLE messages DROP COLUMN version;
