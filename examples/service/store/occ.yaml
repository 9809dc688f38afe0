version: 1
tables:
  - {name: example_orders, out: postgres, existing: true, no_trigger: true}
  - {name: example_orders, out: mysql, existing: true, no_trigger: true}
  - {name: example_orders, out: sqlite, existing: true, no_trigger: true}
