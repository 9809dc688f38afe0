-- The two tables have the same columns, so that one Go type serves for both.

CREATE TABLE accounts (
    id BIGINT NOT NULL PRIMARY KEY,
    name VARCHAR(100) NOT NULL,
    tenant VARCHAR(100) NOT NULL,
    owner VARCHAR(100) NOT NULL,
    parent BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    total BIGINT NOT NULL,
    beat BIGINT NOT NULL,
    note VARCHAR(100) NOT NULL,
    doc JSON NOT NULL
);

CREATE TABLE items (
    id BIGINT NOT NULL PRIMARY KEY,
    name VARCHAR(100) NOT NULL,
    tenant VARCHAR(100) NOT NULL,
    owner VARCHAR(100) NOT NULL,
    parent BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    total BIGINT NOT NULL,
    beat BIGINT NOT NULL,
    note VARCHAR(100) NOT NULL,
    doc JSON NOT NULL
);
