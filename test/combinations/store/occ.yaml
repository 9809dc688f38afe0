# The tables that occ guards. After an edit, run: occ generate
version: 1
tables:
  - name: accounts
    out: pgx
    key: [id]
    version_column: version
  - name: items
    out: pgx
    key: [id]
    version_column: version
  - name: accounts
    out: mysql
    key: [id]
    version_column: version
  - name: items
    out: mysql
    key: [id]
    version_column: version
  - name: accounts
    out: sqlite
    key: [id]
    version_column: version
  - name: items
    out: sqlite
    key: [id]
    version_column: version
