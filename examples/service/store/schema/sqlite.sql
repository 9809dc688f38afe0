CREATE TABLE example_orders (
  id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
  tenant_id TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'pending',
  total_cents INTEGER NOT NULL,
  updated_by TEXT NOT NULL DEFAULT '',
  version INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX example_orders_by_status ON example_orders (tenant_id, status, id);

CREATE TABLE example_customers (
  id INTEGER NOT NULL PRIMARY KEY,
  tenant_id TEXT NOT NULL,
  email TEXT NOT NULL,
  credit_cents INTEGER NOT NULL,
  version INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE example_tickets (
  id INTEGER NOT NULL PRIMARY KEY,
  tenant_id TEXT NOT NULL,
  customer_id INTEGER NOT NULL,
  status TEXT NOT NULL DEFAULT 'open',
  version INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE example_refunds (
  id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
  tenant_id TEXT NOT NULL,
  ticket_id INTEGER NOT NULL,
  cents INTEGER NOT NULL,
  version INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE example_notices (
  review_id TEXT NOT NULL PRIMARY KEY,
  tenant_id TEXT NOT NULL,
  ticket_id INTEGER NOT NULL,
  outcome TEXT NOT NULL
);
