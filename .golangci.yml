version: "2"
linters:
  default: standard
  enable: [bodyclose, errname, errorlint, gocritic, gosec, misspell, nilerr, noctx, nolintlint, revive, rowserrcheck, unconvert]
  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback # deferred, and a no-op after Commit
    gosec:
      excludes:
        - G404 # jitter and seeded tests need no secure randomness
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [gosec]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/occkit/occkit]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
