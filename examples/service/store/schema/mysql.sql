CREATE TABLE example_orders (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  tenant_id VARCHAR(255) NOT NULL,
  status VARCHAR(255) NOT NULL DEFAULT 'pending',
  total_cents BIGINT NOT NULL,
  updated_by VARCHAR(255) NOT NULL DEFAULT '',
  version BIGINT NOT NULL DEFAULT 1
);
CREATE INDEX example_orders_by_status ON example_orders (tenant_id, status, id);

CREATE TABLE example_customers (
  id BIGINT NOT NULL PRIMARY KEY,
  tenant_id VARCHAR(255) NOT NULL,
  email VARCHAR(255) NOT NULL,
  credit_cents BIGINT NOT NULL,
  version BIGINT NOT NULL DEFAULT 1
);

CREATE TABLE example_tickets (
  id BIGINT NOT NULL PRIMARY KEY,
  tenant_id VARCHAR(255) NOT NULL,
  customer_id BIGINT NOT NULL,
  status VARCHAR(255) NOT NULL DEFAULT 'open',
  version BIGINT NOT NULL DEFAULT 1
);

CREATE TABLE example_refunds (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  tenant_id VARCHAR(255) NOT NULL,
  ticket_id BIGINT NOT NULL,
  cents BIGINT NOT NULL,
  version BIGINT NOT NULL DEFAULT 1
);

CREATE TABLE example_notices (
  review_id VARCHAR(255) NOT NULL PRIMARY KEY,
  tenant_id VARCHAR(255) NOT NULL,
  ticket_id BIGINT NOT NULL,
  outcome VARCHAR(255) NOT NULL
);
