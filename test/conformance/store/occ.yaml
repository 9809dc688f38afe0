version: 1
tables:
  - {name: accounts, out: pgx, existing: true, no_trigger: true}
  - {name: items, out: pgx, key: [account_id, name], existing: true, no_trigger: true}
  - {name: kinds, out: pgx, existing: true, no_trigger: true}
  - {name: accounts, out: postgres, existing: true, no_trigger: true}
  - {name: items, out: postgres, key: [account_id, name], existing: true, no_trigger: true}
  - {name: kinds, out: postgres, existing: true, no_trigger: true}
  - {name: accounts, out: mysql, existing: true, no_trigger: true}
  - {name: items, out: mysql, key: [account_id, name], existing: true, no_trigger: true}
  - {name: kinds, out: mysql, existing: true, no_trigger: true}
  - {name: accounts, out: sqlite, existing: true, no_trigger: true}
  - {name: items, out: sqlite, key: [account_id, name], existing: true, no_trigger: true}
  - {name: kinds, out: sqlite, existing: true, no_trigger: true}
