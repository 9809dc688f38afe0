CREATE TABLE accounts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  owner text NOT NULL UNIQUE,
  balance bigint NOT NULL DEFAULT 0,
  deleted_at timestamptz
);

CREATE TABLE transfers (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  from_id bigint NOT NULL REFERENCES accounts,
  to_id bigint NOT NULL REFERENCES accounts,
  cents bigint NOT NULL CHECK (cents > 0)
);
