CREATE TABLE example_orders (
  id BIGINT NOT NULL PRIMARY KEY,
  status TEXT NOT NULL,
  total_cents BIGINT NOT NULL,
  updated_by TEXT NOT NULL DEFAULT '',
  version BIGINT NOT NULL DEFAULT 1
);
