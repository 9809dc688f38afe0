CREATE TABLE example_orders (
  id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  tenant_id VARCHAR(255) NOT NULL,
  status VARCHAR(255) NOT NULL DEFAULT 'pending',
  total_cents BIGINT NOT NULL,
  updated_by VARCHAR(255) NOT NULL DEFAULT '',
  version BIGINT NOT NULL DEFAULT 1
);
CREATE INDEX example_orders_by_status ON example_orders (tenant_id, status, id);
