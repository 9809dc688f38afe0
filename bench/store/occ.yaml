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
