version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - unconvert
    - usetesting
  settings:
    forbidigo:
      forbid:
        - pattern: ^slices\.Sort(ed)?(Stable)?Func$
          msg: internal/order keeps the binary small
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: _test\.go$|^compat-tests/
formatters:
  enable:
    - gofmt
