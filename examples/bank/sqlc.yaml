version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: queries
    gen:
      go: {package: store, out: store, sql_package: pgx/v5, emit_interface: true}
