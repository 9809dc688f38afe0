# The tables that occ guards. After an edit, run: occ generate
version: 1
tables:
  - name: accounts
    out: store
    key: [id]
    version_column: version
