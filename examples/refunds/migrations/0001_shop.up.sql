CREATE TABLE customers (
  id INTEGER NOT NULL PRIMARY KEY,
  tenant_id TEXT NOT NULL,
  credit_cents INTEGER NOT NULL
);

CREATE TABLE tickets (
  id INTEGER NOT NULL PRIMARY KEY,
  tenant_id TEXT NOT NULL,
  customer_id INTEGER NOT NULL REFERENCES customers (id),
  complaint TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'open' -- or refunded, declined, set_aside
);
CREATE INDEX tickets_by_status ON tickets (status, id);

CREATE TABLE refunds (
  id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
  tenant_id TEXT NOT NULL,
  customer_id INTEGER NOT NULL REFERENCES customers (id),
  ticket_id INTEGER NOT NULL REFERENCES tickets (id),
  cents INTEGER NOT NULL
);

CREATE TABLE messages (
  id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, -- never used twice
  customer_id INTEGER NOT NULL,
  body TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'pending', -- or sent, failed
  not_before INTEGER NOT NULL DEFAULT 0   -- Unix time
);
CREATE INDEX messages_by_status ON messages (status, id);
CREATE INDEX messages_by_customer ON messages (customer_id, status, id);
