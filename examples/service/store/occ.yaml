version: 1
tables:
  - {name: example_orders, out: postgres, existing: true, no_trigger: true}
  - {name: example_customers, out: postgres, existing: true, no_trigger: true}
  - {name: example_tickets, out: postgres, existing: true, no_trigger: true}
  - {name: example_refunds, out: postgres, existing: true, no_trigger: true}
  - {name: example_orders, out: mysql, existing: true, no_trigger: true}
  - {name: example_customers, out: mysql, existing: true, no_trigger: true}
  - {name: example_tickets, out: mysql, existing: true, no_trigger: true}
  - {name: example_refunds, out: mysql, existing: true, no_trigger: true}
  - {name: example_orders, out: sqlite, existing: true, no_trigger: true}
  - {name: example_customers, out: sqlite, existing: true, no_trigger: true}
  - {name: example_tickets, out: sqlite, existing: true, no_trigger: true}
  - {name: example_refunds, out: sqlite, existing: true, no_trigger: true}
