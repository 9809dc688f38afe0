version: "2"
sql:
  - engine: postgresql
    schema: [schema/postgres_orders.sql, schema/postgres_vault.sql]
    queries: queries/postgres
    gen:
      go:
        package: postgres
        out: postgres
        overrides: &overrides
          - {column: orders.shipping, go_type: string}
          - {column: vault.shipping, go_type: string}
  - engine: mysql
    schema: [schema/mysql_orders.sql, schema/mysql_vault.sql]
    queries: queries/mysql
    gen:
      go:
        package: mysql
        out: mysql
        overrides: *overrides
  - engine: sqlite
    schema: [schema/sqlite_orders.sql, schema/sqlite_vault.sql]
    queries: queries/sqlite
    gen:
      go:
        package: sqlite
        out: sqlite
        overrides: *overrides
