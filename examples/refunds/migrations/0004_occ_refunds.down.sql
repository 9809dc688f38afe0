DROP TRIGGER IF EXISTS occ_refunds_update;

DROP TRIGGER IF EXISTS occ_refunds_delete;

DROP TRIGGER IF EXISTS occ_refunds_replace;

DROP TRIGGER IF EXISTS occ_refunds_displace;

DROP TRIGGER IF EXISTS occ_refunds_insert;

DROP TRIGGER IF EXISTS occ_refunds_move;

DROP TABLE IF EXISTS occ_refunds_deleted;

ALTER TABLE refunds DROP COLUMN version;
