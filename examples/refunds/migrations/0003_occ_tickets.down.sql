DROP TRIGGER IF EXISTS occ_tickets_update;

DROP TRIGGER IF EXISTS occ_tickets_delete;

DROP TRIGGER IF EXISTS occ_tickets_replace;

DROP TRIGGER IF EXISTS occ_tickets_displace;

DROP TRIGGER IF EXISTS occ_tickets_insert;

DROP TRIGGER IF EXISTS occ_tickets_move;

DROP TABLE IF EXISTS occ_tickets_deleted;

ALTER TABLE tickets DROP COLUMN version;
