CREATE TYPE mood AS ENUM ('calm', 'größer');
CREATE TYPE pair AS (n integer, word text);
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE DOMAIN token AS uuid;
CREATE DOMAIN digest AS bytea;
CREATE DOMAIN payload AS jsonb;
CREATE DOMAIN amount AS numeric;
CREATE DOMAIN moment AS timestamptz;

CREATE TABLE samples (
  id bigint PRIMARY KEY,
  a_smallint smallint,
  an_integer integer,
  a_bigint bigint,
  a_real real,
  a_double double precision,
  a_numeric numeric,
  a_decimal numeric(10, 2),
  a_money money,
  a_boolean boolean,
  a_text text,
  a_varchar varchar(5),
  a_char char(4),
  a_bytea bytea,
  a_date date,
  a_timestamp timestamp,
  a_timestamptz timestamptz,
  a_uuid uuid,
  a_json json,
  a_jsonb jsonb,
  an_inet inet,
  a_cidr cidr,
  a_macaddr macaddr,
  an_enum mood,
  a_domain positive,
  a_uuid_domain token,
  a_bytea_domain digest,
  a_jsonb_domain payload,
  a_number_domain amount,
  a_time_domain moment,
  a_composite pair,
  an_xml xml,
  a_tsvector tsvector,
  a_bit bit(3),
  a_varbit varbit(5),
  a_point point,
  a_range int4range,
  a_time_range tstzrange,
  texts text[],
  bigints bigint[],
  doubles double precision[],
  byteas bytea[],
  uuids uuid[],
  documents jsonb[],
  typed_document jsonb NOT NULL DEFAULT '{}',
  typed_text text NOT NULL DEFAULT '{}',
  required_bigint bigint NOT NULL DEFAULT 7,
  required_double double precision NOT NULL DEFAULT 7,
  required_text text NOT NULL DEFAULT 'seven',
  required_bytea bytea NOT NULL DEFAULT 'seven',
  required_jsonb jsonb NOT NULL DEFAULT '7',
  required_enum mood NOT NULL DEFAULT 'calm',
  "größe" integer
);
