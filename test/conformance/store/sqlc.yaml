version: "2"
sql:
  - engine: postgresql
    schema: [schema/postgres.sql, schema/postgres_kinds.sql, schema/pgx_kinds.sql]
    queries: queries/pgx
    gen:
      go:
        package: pgx
        out: pgx
        sql_package: pgx/v5
        overrides: &overrides
          - {column: accounts.note, go_type: {type: string, pointer: true}}
          - {column: kinds.secret, go_type: github.com/occkit/occkit/test/conformance/store/opaque.Words}
  - engine: postgresql
    schema: [schema/postgres.sql, schema/postgres_kinds.sql]
    queries: queries/postgres
    gen:
      go: {package: postgres, out: postgres, overrides: *overrides}
  - engine: mysql
    schema: [schema/mysql.sql, schema/mysql_kinds.sql]
    queries: queries/mysql
    gen:
      go: {package: mysql, out: mysql, overrides: *overrides}
  - engine: sqlite
    schema: [schema/sqlite.sql, schema/sqlite_kinds.sql]
    queries: queries/sqlite
    gen:
      go: {package: sqlite, out: sqlite, overrides: *overrides}
