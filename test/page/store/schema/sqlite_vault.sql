CREATE TABLE vault (
  id BIGINT PRIMARY KEY,
  customer VARCHAR(200) NOT NULL,
  status VARCHAR(200) NOT NULL,
  total BIGINT NOT NULL CHECK (total >= 0),
  note TEXT,
  card TEXT NOT NULL,
  shipping JSON NOT NULL,
  version BIGINT NOT NULL DEFAULT 1
);
