-- The two tables have the same columns, so that one Go type serves for both.

CREATE TABLE accounts (
    id BIGINT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    tenant TEXT NOT NULL,
    owner TEXT NOT NULL,
    parent BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    total BIGINT NOT NULL,
    beat BIGINT NOT NULL,
    note TEXT NOT NULL,
    doc JSON NOT NULL
);

CREATE TABLE items (
    id BIGINT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    tenant TEXT NOT NULL,
    owner TEXT NOT NULL,
    parent BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    total BIGINT NOT NULL,
    beat BIGINT NOT NULL,
    note TEXT NOT NULL,
    doc JSON NOT NULL
);
