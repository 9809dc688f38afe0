version: "2"
sql:
  - engine: postgresql
    schema: schema/postgres.sql
    queries: queries/postgres
    gen:
      go:
        package: postgres
        out: postgres
        rename: {example_order: Order, example_customer: Customer, example_ticket: Ticket, example_refund: Refund, example_notice: Notice}
  - engine: mysql
    schema: schema/mysql.sql
    queries: queries/mysql
    gen:
      go:
        package: mysql
        out: mysql
        rename: {example_order: Order, example_customer: Customer, example_ticket: Ticket, example_refund: Refund, example_notice: Notice}
  - engine: sqlite
    schema: schema/sqlite.sql
    queries: queries/sqlite
    gen:
      go:
        package: sqlite
        out: sqlite
        rename: {example_order: Order, example_customer: Customer, example_ticket: Ticket, example_refund: Refund, example_notice: Notice}
