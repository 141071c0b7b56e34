version: "2"
linters:
  default: standard
  enable: [depguard, bodyclose, errorlint, forbidigo, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path: _test\.go|exec/(tuple/(key|word|layout|stored|plain|plan)|topology/(out|writer)|internal/(view/view|dataflow/rows|blackbox/blackbox|state/(memory|imprint|index)))\.go|transport/link/session\.go
  settings:
    forbidigo:
      forbid:
        - {pattern: '^unsafe\.(Pointer|Add|Slice|String)', msg: only the files in the table of docs/architecture.md may use it}
    revive:
      rules:
        - {name: exported, arguments: [disableStutteringCheck, disableChecksOnMethods]}
        - {name: package-comments}
        - {name: indent-error-flow}
        - {name: var-naming, arguments: [[], [], [{skipPackageNameChecks: true}]]}
    # Imports point one way. Each rule lists all of gale that a folder may import.
    depguard:
      rules:
        conf:
          list-mode: lax
          files: ['**/conf/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
            - {pkg: github.com/hashicorp, desc: only the daemon links Raft and gossip}
          allow:
            - github.com/gale/gale/conf
        transport:
          list-mode: lax
          files: ['**/transport/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/transport
        link:
          list-mode: lax
          files: ['**/transport/link/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
            - {pkg: github.com/hashicorp, desc: only the daemon links Raft and gossip}
          allow:
            - github.com/gale/gale/conf
        scheduler:
          list-mode: lax
          files: ['**/scheduler/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
            - {pkg: github.com/hashicorp, desc: only the daemon links Raft and gossip}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/stats
        consensus:
          list-mode: lax
          files: ['**/consensus/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/rejects
            - github.com/gale/gale/consensus
            - github.com/gale/gale/transport
        fsm:
          list-mode: lax
          files: ['**/consensus/fsm/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
            - {pkg: github.com/hashicorp, desc: only the daemon links Raft and gossip}
          allow:
            - github.com/gale/gale/conf
        exec:
          list-mode: lax
          files: ['**/exec/**', '!**/exec/host/**', '!**/exec/topologytest/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
            - {pkg: github.com/hashicorp, desc: only the daemon links Raft and gossip}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec
            - github.com/gale/gale/scheduler
            - github.com/gale/gale/transport/bucket
            - github.com/gale/gale/transport/link
            - github.com/gale/gale/transport/rpc
            - github.com/gale/gale/transport/multiplex
        host:
          list-mode: lax
          files: ['**/exec/host/**', '**/exec/topologytest/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
            - {pkg: github.com/hashicorp, desc: only the daemon links Raft and gossip}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/consensus/fsm
            - github.com/gale/gale/exec
            - github.com/gale/gale/scheduler
            - github.com/gale/gale/transport/link
        exec-base:
          list-mode: lax
          files: ['**/exec/tuple/**', '**/exec/control/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/rejects
            - github.com/gale/gale/exec/stats
            - github.com/gale/gale/exec/tracing
            - github.com/gale/gale/exec/internal/view
            - github.com/gale/gale/exec/tuple/instant
            - github.com/gale/gale/transport/rpc
            - github.com/gale/gale/transport/multiplex
        reports:
          list-mode: lax
          files: ['**/exec/rejects/**', '**/exec/stats/**', '**/exec/tracing/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
        protocols:
          list-mode: lax
          files: ['**/exec/internal/acker/**', '**/exec/internal/failure/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/tuple
            - github.com/gale/gale/exec/internal/failure
        kernel:
          list-mode: lax
          files: ['**/exec/internal/dataflow/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/stats
            - github.com/gale/gale/exec/internal/view
            - github.com/gale/gale/exec/tuple
            - github.com/gale/gale/transport/link
        task:
          list-mode: lax
          files: ['**/exec/internal/task/**', '**/exec/internal/trees/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/rejects
            - github.com/gale/gale/exec/stats
            - github.com/gale/gale/exec/tuple
            - github.com/gale/gale/exec/control
            - github.com/gale/gale/exec/internal/acker
            - github.com/gale/gale/exec/internal/column
            - github.com/gale/gale/exec/internal/dataflow
            - github.com/gale/gale/exec/internal/failure
            - github.com/gale/gale/exec/internal/state
            - github.com/gale/gale/exec/internal/trees
        deliveries:
          list-mode: lax
          files: ['**/exec/internal/delivery/**', '**/exec/internal/keyed/**', '**/exec/internal/resend/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/rejects
            - github.com/gale/gale/exec/stats
            - github.com/gale/gale/exec/tuple
            - github.com/gale/gale/exec/control
            - github.com/gale/gale/exec/internal/acker
            - github.com/gale/gale/exec/internal/column
            - github.com/gale/gale/exec/internal/dataflow
            - github.com/gale/gale/exec/internal/failure
            - github.com/gale/gale/exec/internal/keyed
            - github.com/gale/gale/exec/internal/resend
            - github.com/gale/gale/exec/internal/state
            - github.com/gale/gale/exec/internal/task
            - github.com/gale/gale/exec/internal/trees
            - github.com/gale/gale/exec/internal/txn
        engine:
          list-mode: lax
          files: ['**/exec/internal/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/rejects
            - github.com/gale/gale/exec/stats
            - github.com/gale/gale/exec/tracing
            - github.com/gale/gale/exec/tuple
            - github.com/gale/gale/exec/tuning
            - github.com/gale/gale/exec/control
            - github.com/gale/gale/exec/internal
            - github.com/gale/gale/transport/link
            - github.com/gale/gale/transport/multiplex
        connectors:
          list-mode: lax
          files: ['**/exec/connector/**', '**/exec/window/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/tuple
            - github.com/gale/gale/exec/topology
            - github.com/gale/gale/exec/internal/column
            - github.com/gale/gale/exec/internal/scalar
            - github.com/gale/gale/exec/internal/view
            - github.com/gale/gale/transport/bucket
            - github.com/gale/gale/exec/connector/file
            - github.com/gale/gale/exec/connector/internal
            - github.com/gale/gale/exec/connector/lake
            - github.com/gale/gale/exec/connector/lookup
            - github.com/gale/gale/exec/connector/parse
            - github.com/gale/gale/exec/connector/schema
            - github.com/gale/gale/exec/connector/secure
        api:
          list-mode: lax
          files: ['**/node/api/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
            - {pkg: github.com/hashicorp, desc: only the daemon links Raft and gossip}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/rejects
            - github.com/gale/gale/exec/stats
            - github.com/gale/gale/exec/tracing
            - github.com/gale/gale/transport$
            - github.com/gale/gale/transport/multiplex
        node-parts:
          list-mode: lax
          files: ['**/node/internal/**', '!**/node/internal/daemon/**', '!**/node/internal/local/**', '!**/node/internal/httpapi/**', '!**/node/internal/rejected/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/rejects
            - github.com/gale/gale/exec/stats
            - github.com/gale/gale/exec/tracing
            - github.com/gale/gale/consensus
            - github.com/gale/gale/transport
            - github.com/gale/gale/scheduler
            - github.com/gale/gale/exec/control
            - github.com/gale/gale/exec/multilang/venv
            - github.com/gale/gale/exec/jvm/java
            - github.com/gale/gale/exec/multilang/large
            - github.com/gale/gale/exec/window # only to show its state
            - github.com/gale/gale/exec/tapfilter
            - github.com/gale/gale/exec/store
            - github.com/gale/gale/exec/tuple
            - github.com/gale/gale/node/api
            - github.com/gale/gale/node/internal/proctree
            - github.com/gale/gale/node/internal/supervisor/cgroup
            - github.com/gale/gale/exec/host
            - github.com/gale/gale/ui
        httpapi:
          list-mode: lax
          files: ['**/node/internal/httpapi/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale/node, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/node/api
            - github.com/gale/gale/node/internal/lifecycle
        rejected:
          list-mode: lax
          files: ['**/node/internal/rejected/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale/node, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/node/internal/shards
        lifecycle:
          list-mode: lax
          files: ['**/node/internal/lifecycle/**', '!$test']
          deny:
            - {pkg: net/http, desc: policy knows nothing of HTTP}
        node:
          list-mode: lax
          files: ['**/node/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: see docs/architecture.md}
          allow:
            - github.com/gale/gale/conf
            - github.com/gale/gale/exec/rejects
            - github.com/gale/gale/exec/stats
            - github.com/gale/gale/exec/tracing
            - github.com/gale/gale/consensus
            - github.com/gale/gale/transport
            - github.com/gale/gale/scheduler
            - github.com/gale/gale/exec/control
            - github.com/gale/gale/exec/multilang/venv
            - github.com/gale/gale/exec/jvm/java
            - github.com/gale/gale/exec/multilang/large
            - github.com/gale/gale/exec/window # only to show its state
            - github.com/gale/gale/exec/tapfilter
            - github.com/gale/gale/exec/store
            - github.com/gale/gale/exec/host
            - github.com/gale/gale/exec/tuple
            - github.com/gale/gale/node
            - github.com/gale/gale/ui
        ui:
          list-mode: lax
          files: ['**/ui/**', '!$test']
          deny:
            - {pkg: github.com/gale/gale, desc: the UI talks only to the HTTP API}
formatters:
  enable: [gofmt]
