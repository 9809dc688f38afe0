version: "2"
sql:
  - engine: postgresql
    schema: migrations/postgres
    queries: queries/postgres
    gen:
      go:
        package: pgx
        out: pgx
        sql_package: pgx/v5
        overrides: &overrides
          - column: "*.doc"
            go_type: {import: github.com/occkit/occkit/test/combinations/model, type: Document}
  - engine: mysql
    schema: migrations/mysql
    queries: queries/mysql
    gen:
      go: {package: mysql, out: mysql, overrides: *overrides}
  - engine: sqlite
    schema: migrations/sqlite
    queries: queries/sqlite
    gen:
      go: {package: sqlite, out: sqlite, overrides: *overrides}
