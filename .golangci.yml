version: "2"
run:
  build-tags: [clouds, nodes, release]
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    warn-unused: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
