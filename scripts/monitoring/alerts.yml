# Prometheus alert rules for gale. Every node gives the whole cluster's figures,
# so each rule takes the highest value over the nodes that are scraped.
groups:
  - name: gale
    rules:
      - alert: GaleIsUnreachable
        expr: max by (job) (up) == 0 and on (job) count by (job) (last_over_time(gale_has_leader[1d]))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node can be scraped, so no other alert can fire. Are they down, or has the token changed?
      - alert: GaleHasNoLeader
        expr: max by (job) (gale_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cluster has no leader, so transactions are paused and nothing can be changed. See `gale nodes`.
      - alert: GaleNodeIsDead
        expr: max by (job) (gale_nodes{status="dead"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A node is dead. See `gale nodes`.
      - alert: GaleNodeIsInTrouble
        expr: max by (job, node) (gale_node_troubled) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} can take no work. `gale nodes` says why.
      - alert: GaleWorkerIsDown
        expr: max by (job, topology, worker) (gale_worker_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.worker }} of {{ $labels.topology }} is not reporting. See `gale status {{ $labels.topology }}`.
      - alert: GaleWorkerKeepsRestarting
        expr: max by (job, topology, worker) (resets(gale_worker_uptime_seconds[15m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.worker }} of {{ $labels.topology }} keeps restarting. See `gale logs {{ $labels.topology }}`.
      - alert: GaleTasksAreNotRunning
        expr: sum by (job, topology, component) (max without (instance) (gale_tasks{state!="running"})) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Tasks of {{ $labels.component }} are silent, waiting or failing. See `gale top {{ $labels.topology }} {{ $labels.component }}`.
      # In transactions only bolts count failures. A spout is named if no bolt is, as when trees time out.
      - alert: GaleTuplesAreFailing
        expr: >
          max by (job, topology, component) (rate(gale_failed_total{kind="bolt"}[5m]))
          > 0.01 * max by (job, topology, component) (rate(gale_acked_total{kind="bolt"}[5m]))
          or on (job, topology)
          max by (job, topology, component) (rate(gale_failed_total{kind="spout"}[5m]))
          > 0.01 * max by (job, topology, component) (rate(gale_acked_total{kind="spout"}[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the tuples of {{ $labels.component }} fail. See `gale top {{ $labels.topology }}`.
      - alert: GaleTuplesAreSetAside
        expr: max by (job, topology, component) (increase(gale_rejected_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.component }} has set tuples aside. See `gale rejected {{ $labels.topology }}`."
      - alert: GaleBoltIsABottleneck
        expr: max by (job, topology, component) (gale_bottleneck) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} limits {{ $labels.topology }}. See `gale top {{ $labels.topology }}`."
      - alert: GaleSpoutIsFallingBehind
        expr: >
          max by (job, topology, component) (deriv(gale_lag_records[10m]) > 0 and gale_lag_seconds > 60)
          or max by (job, topology, component) (deriv(gale_lag_bytes[10m]) > 0 and gale_lag_bytes > 10e6)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} falls ever further behind its source. See `gale top {{ $labels.topology }}`."
      - alert: GaleSpoutIsStalled
        expr: max by (job, topology, component) (gale_lag_seconds) == +Inf and on (job, topology) gale_topology_active == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.component }} has input, and none of it gets done. See `gale status {{ $labels.topology }}`."
      - alert: GaleKeepsRollingBack
        expr: max by (job, topology) (increase(gale_rollbacks_total[10m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} keeps rolling back. `gale status {{ $labels.topology }}` says why."
