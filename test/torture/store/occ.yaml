version: 1
tables:
  - {name: jobs, out: pgx, existing: true, no_trigger: true}
  - {name: jobs, out: postgres, existing: true, no_trigger: true}
  - {name: jobs, out: mysql, existing: true, no_trigger: true}
  - {name: jobs, out: sqlite, existing: true, no_trigger: true}
