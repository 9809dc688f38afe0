CREATE TABLE accounts (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  status TEXT NOT NULL DEFAULT 'new',
  owner TEXT NOT NULL DEFAULT '',
  balance INTEGER NOT NULL DEFAULT 0 CHECK (balance > -1000000),
  beat INTEGER NOT NULL DEFAULT 0,
  note TEXT,
  version INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE items (
  account_id INTEGER NOT NULL,
  name TEXT NOT NULL,
  amount INTEGER NOT NULL,
  version INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (account_id, name),
  FOREIGN KEY (account_id) REFERENCES accounts (id)
);

CREATE TABLE outbox (
  message TEXT NOT NULL
);
