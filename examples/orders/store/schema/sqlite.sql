CREATE TABLE example_orders (
  id INTEGER NOT NULL PRIMARY KEY,
  status TEXT NOT NULL,
  total_cents INTEGER NOT NULL,
  updated_by TEXT NOT NULL DEFAULT '',
  version INTEGER NOT NULL DEFAULT 1
);
