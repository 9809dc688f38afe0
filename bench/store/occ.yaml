# The tables that occ guards. After an edit, run: occ generate
version: 1
tables:
  - name: accounts
    out: postgres
    key: [id]
    version_column: version
  - name: accounts
    out: mysql
    key: [id]
    version_column: version
  - name: accounts
    out: sqlite
    key: [id]
    version_column: version
  - {name: boards, out: postgres, existing: true, no_trigger: true}
  - {name: boards, out: mysql, existing: true, no_trigger: true}
  - {name: boards, out: sqlite, existing: true, no_trigger: true}
