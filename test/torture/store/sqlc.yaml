version: "2"
sql:
  - engine: postgresql
    schema: schema/postgres.sql
    queries: queries/pgx
    gen:
      go:
        package: pgx
        out: pgx
        sql_package: pgx/v5
        overrides: &overrides
          - {column: jobs.doc, go_type: encoding/json.RawMessage}
  - engine: postgresql
    schema: schema/postgres.sql
    queries: queries/postgres
    gen:
      go: {package: postgres, out: postgres, overrides: *overrides}
  - engine: mysql
    schema: schema/mysql.sql
    queries: queries/mysql
    gen:
      go: {package: mysql, out: mysql, overrides: *overrides}
  - engine: sqlite
    schema: schema/sqlite.sql
    queries: queries/sqlite
    gen:
      go: {package: sqlite, out: sqlite, overrides: *overrides}
