# The tables that occ guards. After an edit, run: occ generate
version: 1
tables:
  - name: samples
    out: pgx
    key: [id]
    version_column: version
  - name: samples
    out: postgres
    key: [id]
    version_column: version
  - name: samples
    out: mysql
    key: [id]
    version_column: version
  - name: samples
    out: sqlite
    key: [id]
    version_column: version
