CREATE TABLE example_tasks (
  id TEXT NOT NULL PRIMARY KEY,
  doc JSONB NOT NULL,
  version BIGINT NOT NULL DEFAULT 1
);

CREATE TABLE example_budgets (
  id BIGINT NOT NULL PRIMARY KEY,
  total_cents BIGINT NOT NULL,
  version BIGINT NOT NULL DEFAULT 1
);

CREATE TABLE example_lines (
  budget_id BIGINT NOT NULL,
  name TEXT NOT NULL,
  cents BIGINT NOT NULL,
  version BIGINT NOT NULL DEFAULT 1,
  PRIMARY KEY (budget_id, name),
  FOREIGN KEY (budget_id) REFERENCES example_budgets (id)
);
