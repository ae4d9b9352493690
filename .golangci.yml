version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forcetypeassert
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gosec:
      excludes:
        - G104 # errcheck reports these
        - G115 # any conversion between integer types
        - G204 # running the user's commands is a feature,
        - G702
        - G304 # and so is opening the user's files
        - G703
        - G107 # and URLs
        - G704
        - G404 # jitter and simulations need no secrecy
    misspell:
      locale: UK
      mode: restricted # comments only: protocols and APIs fix the spelling of the rest
    nolintlint:
      require-specific: true
      allow-unused: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,*testing.B,testing.TB,*rapid.T" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      # In a test, a failed type assertion is a failed test, and there are no secrets to protect.
      - path: _test\.go
        linters: [forcetypeassert, gosec]
      # Examples end on an error as a small main function would.
      - path: example.*_test\.go
        text: exitAfterDefer

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
