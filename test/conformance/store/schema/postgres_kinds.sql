CREATE TYPE mood AS ENUM ('calm', 'cross');

CREATE TABLE kinds (
  id bigint PRIMARY KEY,
  step bigint NOT NULL,
  twice bigint GENERATED ALWAYS AS (step * 2) STORED,
  "order" text,
  fixed char(6),
  small smallint,
  big bigint,
  single real,
  double double precision,
  exact numeric,
  flag boolean,
  bytes bytea,
  day date,
  naive timestamp,
  zoned timestamptz,
  uid uuid,
  doc json NOT NULL,
  tree jsonb NOT NULL,
  tags text[],
  numbers bigint[],
  mood mood,
  secret text NOT NULL,
  version integer NOT NULL DEFAULT 1
);
