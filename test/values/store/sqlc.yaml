version: "2"
sql:
  - engine: postgresql
    schema: schema/pgx
    queries: queries/pgx
    gen:
      go:
        package: pgx
        out: pgx
        sql_package: pgx/v5
        overrides:
          - &typed_document {column: samples.typed_document, go_type: github.com/occkit/occkit/test/values/store/settings.Settings}
          - &typed_text {column: samples.typed_text, go_type: github.com/occkit/occkit/test/values/store/settings.Settings}
  - engine: postgresql
    schema: schema/postgres
    queries: queries/postgres
    gen:
      go:
        package: postgres
        out: postgres
        overrides:
          - *typed_document
          - *typed_text
          - {column: samples.documents, go_type: {type: string, slice: true}} # pq.Array cannot scan sqlc's []json.RawMessage
  - engine: mysql
    schema: schema/mysql
    queries: queries/mysql
    gen:
      go:
        package: mysql
        out: mysql
        overrides:
          - *typed_document
          - *typed_text
          - {column: samples.a_time, go_type: database/sql.NullString} # the driver cannot scan a TIME into sqlc's time.Time
  - engine: sqlite
    schema: schema/sqlite
    queries: queries/sqlite
    gen:
      go: {package: sqlite, out: sqlite, overrides: [*typed_document, *typed_text]}
