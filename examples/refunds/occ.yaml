# The tables that occ guards. After an edit, run: occ generate
version: 1
tables:
  - name: customers
    out: store
    key: [id]
    version_column: version
  - name: tickets
    out: store
    key: [id]
    version_column: version
  - name: refunds
    out: store
    key: [id]
    version_column: version
  - name: messages
    out: store
    key: [id]
    version_column: version
