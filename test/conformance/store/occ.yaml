version: 1
tables:
  - {name: accounts, out: pgx}
  - {name: items, out: pgx, key: [account_id, name]}
  - {name: kinds, out: pgx, existing: true, no_trigger: true}
  - {name: accounts, out: postgres}
  - {name: items, out: postgres, key: [account_id, name]}
  - {name: kinds, out: postgres, existing: true, no_trigger: true}
  - {name: accounts, out: mysql}
  - {name: items, out: mysql, key: [account_id, name]}
  - {name: kinds, out: mysql, existing: true, no_trigger: true}
  - {name: accounts, out: sqlite}
  - {name: items, out: sqlite, key: [account_id, name]}
  - {name: kinds, out: sqlite, existing: true, no_trigger: true}
