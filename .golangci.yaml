version: "2"

run:
  allow-serial-runners: true # wait for another run rather than fail

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/runctl/runctl]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - misspell
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars

  exclusions:
    presets:
      - std-error-handling # a failed Close, Remove or print leaves nothing to do
    rules:
      - path: _test\.go$ # a failed clean-up or mock reply shows in the test's own result
        linters: [errcheck]
        source: ^\s*(defer|go) |\.(Rollback|Write|Encode)\(
      - text: unknown `embed` tag option # it is json/v2's, which CI's build of the linter predates
        linters: [staticcheck]

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks:
        - all
        - -QF* # suggestions for an editor, not faults
        - -ST1005 # errors may start with a name such as WordPress or MySQL

    # Imports point one way. Each rule lists all that a package may use under
    # internal/, from the bottom layer up. internal/server wires them together
    # and may use any. So may tests.
    depguard:
      rules:
        phpserial:
          files: ["**/internal/phpserial/**", "!$test"]
          list-mode: lax
          deny: &internal [{pkg: github.com/runctl/runctl/internal, desc: imports point one way; see .golangci.yaml}]
        model:
          files: ["**/internal/model/*.go", "!$test"]
          list-mode: lax
          deny: *internal
        batch:
          files: ["**/internal/batch/**", "!$test"]
          list-mode: lax
          deny: *internal
        record:
          files: ["**/internal/record/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/store
        store:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/batch
            - github.com/runctl/runctl/internal/store
        run:
          files: ["**/internal/run/**", "!$test"]
          list-mode: lax
          deny: *internal
        queue:
          files: ["**/internal/queue/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/run
        watch:
          files: ["**/internal/watch/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/store
        wordpress:
          files: ["**/internal/wordpress/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/batch
            - github.com/runctl/runctl/internal/phpserial
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        session:
          files: ["**/internal/session/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/batch
            - github.com/runctl/runctl/internal/phpserial
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        chat:
          files: ["**/internal/chat/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/run
        aisdk:
          files: ["**/internal/aisdk/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/run
        layout:
          files: ["**/internal/layout/*.go", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        layout-shared:
          files: ["**/internal/layout/head/**", "**/internal/layout/eventlog/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        layout-due:
          files: ["**/internal/layout/due/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/store
        layout-rows:
          files: ["**/internal/layout/rows/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/layout/due
            - github.com/runctl/runctl/internal/layout/eventlog
            - github.com/runctl/runctl/internal/layout/head
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        layout-agentsapi:
          files: ["**/internal/layout/agentsapi/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/layout/agentsapi
            - github.com/runctl/runctl/internal/layout/eventlog
            - github.com/runctl/runctl/internal/layout/head
            - github.com/runctl/runctl/internal/phpserial
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        layout-migrate:
          files: ["**/internal/layout/migrate/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/layout
            - github.com/runctl/runctl/internal/lease
            - github.com/runctl/runctl/internal/phpserial
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        lease:
          files: ["**/internal/lease/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/phpserial
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/watch
            - github.com/runctl/runctl/internal/wordpress
        control:
          files: ["**/internal/control/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/watch
            - github.com/runctl/runctl/internal/wordpress
        wake:
          files: ["**/internal/wake/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/control
            - github.com/runctl/runctl/internal/jobs
            - github.com/runctl/runctl/internal/layout/due
            - github.com/runctl/runctl/internal/lease
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/watch
            - github.com/runctl/runctl/internal/wordpress
        sweep:
          files: ["**/internal/sweep/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/control
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/lease
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        auth:
          files: ["**/internal/auth/**", "**/internal/apikey/**", "!$test"]
          list-mode: lax
          deny: *internal
        limit:
          files: ["**/internal/limit/**", "!$test"]
          list-mode: lax
          deny: *internal
        jobs:
          files: ["**/internal/jobs/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/batch
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/control
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/layout/due
            - github.com/runctl/runctl/internal/layout/rows
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/watch
            - github.com/runctl/runctl/internal/wordpress
        usage:
          files: ["**/internal/usage/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/store
        infer:
          files: ["**/internal/infer/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/control
            - github.com/runctl/runctl/internal/jobs
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/layout/rows
            - github.com/runctl/runctl/internal/model$
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/usage
        stream:
          files: ["**/internal/stream/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/control
            - github.com/runctl/runctl/internal/jobs
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/layout/rows
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/watch
            - github.com/runctl/runctl/internal/wordpress
        inspect:
          files: ["**/internal/inspect/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/control
            - github.com/runctl/runctl/internal/jobs
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/layout/due
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wake
            - github.com/runctl/runctl/internal/wordpress
        catalog:
          files: ["**/internal/catalog/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/layout
            - github.com/runctl/runctl/internal/lease
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/usage
            - github.com/runctl/runctl/internal/wake
            - github.com/runctl/runctl/internal/wordpress
        erase:
          files: ["**/internal/erase/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/catalog
            - github.com/runctl/runctl/internal/control
            - github.com/runctl/runctl/internal/layout
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        api:
          files: ["**/internal/api/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/aisdk
            - github.com/runctl/runctl/internal/auth
            - github.com/runctl/runctl/internal/chat
            - github.com/runctl/runctl/internal/control
            - github.com/runctl/runctl/internal/erase
            - github.com/runctl/runctl/internal/infer
            - github.com/runctl/runctl/internal/inspect
            - github.com/runctl/runctl/internal/jobs
            - github.com/runctl/runctl/internal/layout$
            - github.com/runctl/runctl/internal/lease
            - github.com/runctl/runctl/internal/limit
            - github.com/runctl/runctl/internal/queue
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/run
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/stream
            - github.com/runctl/runctl/internal/sweep
            - github.com/runctl/runctl/internal/usage
            - github.com/runctl/runctl/internal/wake
            - github.com/runctl/runctl/internal/wordpress
        config:
          files: ["**/internal/config/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/apikey
            - github.com/runctl/runctl/internal/layout
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wordpress
        doctor:
          files: ["**/internal/doctor/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/runctl/runctl/internal/catalog
            - github.com/runctl/runctl/internal/config
            - github.com/runctl/runctl/internal/layout
            - github.com/runctl/runctl/internal/lease
            - github.com/runctl/runctl/internal/record
            - github.com/runctl/runctl/internal/session
            - github.com/runctl/runctl/internal/store
            - github.com/runctl/runctl/internal/wake
            - github.com/runctl/runctl/internal/wordpress
        cli:
          files: ["**/cmd/runctl/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/runctl/runctl, desc: the command knows the server only by its HTTP API}]
          allow:
            - github.com/runctl/runctl/internal/apikey
        pure:
          files: ["**/internal/aisdk/**", "**/internal/chat/**", "**/internal/run/**", "**/internal/queue/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: database/sql, desc: the rules do no I/O}
            - {pkg: net, desc: the rules do no I/O}
            - {pkg: os, desc: the rules do no I/O}
            - {pkg: github.com/prometheus, desc: the rules return facts for control to count}
        product:
          files: ["**/cmd/**", "**/internal/**", "!**/internal/testdb/**", "!**/internal/**/*test/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/runctl/runctl/internal/testdb, desc: it is for tests only}
