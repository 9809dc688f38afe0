# The occ_ tables. Each query has the same name, and the same arguments in the
# same order, on every engine. Arguments are positional and of built-in types, so
# that one Go interface fits all four packages (dialects/internal/store).
version: "2"
sql:
  - engine: postgresql
    schema: schema/postgresql
    queries: queries/postgresql
    gen:
      go: {package: pgx, out: gen/pgx, sql_package: pgx/v5, query_parameter_limit: 20, omit_unused_structs: true}
  - engine: postgresql
    schema: schema/postgresql
    queries: queries/postgresql
    gen:
      go: {package: postgres, out: gen/postgres, query_parameter_limit: 20, omit_unused_structs: true}
  - engine: sqlite
    schema: schema/sqlite
    queries: queries/sqlite
    gen:
      go: {package: sqlite, out: gen/sqlite, query_parameter_limit: 20, omit_unused_structs: true}
  - engine: mysql
    schema: schema/mysql
    queries: queries/mysql
    gen:
      go:
        package: mysql
        out: gen/mysql
        query_parameter_limit: 20
        omit_unused_structs: true
        overrides:
          - {column: "*.table_name", go_type: string}
          - {column: occ_audit.row_key, go_type: string}
          - {column: occ_reviews.row_key, go_type: string}
          - {column: "*.operation", go_type: string}
          - {column: occ_leases.row_key, go_type: string}
          - {column: "*.lapsed", go_type: string}
          - {db_type: longblob, nullable: true, go_type: {type: byte, slice: true}}
          - {db_type: varbinary, nullable: true, go_type: {type: byte, slice: true}}
          - {column: "*.actor", go_type: string}
          - {column: "*.model", go_type: string}
          - {column: "*.reviewer", go_type: string}
          - {column: "*.changed", go_type: string}
          - {column: "*.changed_values", go_type: string}
          - {column: "*.reason", go_type: string}
          - {column: "*.state", go_type: string}
          - {column: "*.indexed_state", go_type: string}
          - {column: "*.note", go_type: string}
