CREATE TABLE example_tasks (
  id TEXT NOT NULL PRIMARY KEY,
  doc JSON NOT NULL,
  version INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE example_budgets (
  id INTEGER NOT NULL PRIMARY KEY,
  total_cents INTEGER NOT NULL,
  version INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE example_lines (
  budget_id INTEGER NOT NULL,
  name TEXT NOT NULL,
  cents INTEGER NOT NULL,
  version INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (budget_id, name),
  FOREIGN KEY (budget_id) REFERENCES example_budgets (id)
);
