version: "2"

run:
  build-tags: [gms_pure_go, compat, release, vitess]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - misspell
    - nolintlint
    - unconvert

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
