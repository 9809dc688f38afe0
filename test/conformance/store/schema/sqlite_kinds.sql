CREATE TABLE kinds (
  id INTEGER PRIMARY KEY,
  step INTEGER NOT NULL,
  twice INTEGER GENERATED ALWAYS AS (step * 2) STORED,
  "order" TEXT,
  big INTEGER,
  single REAL,
  exact DECIMAL(10, 5),
  flag BOOLEAN,
  bytes BLOB,
  day DATE,
  naive DATETIME,
  doc JSON NOT NULL,
  loose ANY,
  secret TEXT NOT NULL,
  version INTEGER NOT NULL DEFAULT 1
);
