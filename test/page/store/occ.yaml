version: 1
tables:
  - {name: orders, out: postgres}
  - {name: vault, out: postgres}
  - {name: orders, out: mysql}
  - {name: vault, out: mysql}
  - {name: orders, out: sqlite}
  - {name: vault, out: sqlite}
