# Every field of format 1, as release 0.1.0 has it. Never edit this file.
version: 1
sqlc: go tool sqlc
run: make generate
tables:
  - name: orders
  - name: order_lines
    schema: billing
    config: db/sqlc.json
    out: internal/store
    key: [order_id, line]
    version_column: revision
    existing: true
    no_trigger: true
    generated: [total]
