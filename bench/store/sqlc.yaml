version: "2"
sql:
  - engine: postgresql
    schema: schema/postgres
    queries: queries/postgres
    gen:
      go: {package: postgres, out: postgres, sql_package: pgx/v5, query_parameter_limit: 3, omit_unused_structs: true,
           overrides: &overrides [{column: boards.doc, go_type: string}]}
  - engine: mysql
    schema: schema/mysql
    queries: queries/mysql
    gen:
      go: {package: mysql, out: mysql, query_parameter_limit: 3, omit_unused_structs: true, overrides: *overrides}
  - engine: sqlite
    schema: schema/sqlite
    queries: queries/sqlite
    gen:
      go: {package: sqlite, out: sqlite, query_parameter_limit: 3, omit_unused_structs: true, overrides: *overrides}
