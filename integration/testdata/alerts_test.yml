# Two nodes are scraped, and give the same figures. Each trouble must raise one alert.
rule_files: [../../scripts/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'gale_bottleneck{job="gale",instance="a",topology="t",component="slow"}', values: 1x30}
      - {series: 'gale_bottleneck{job="gale",instance="b",topology="t",component="slow"}', values: 1x30}
      - {series: 'gale_bottleneck{job="gale",instance="a",topology="t",component="quick"}', values: 0x30}
      - {series: 'gale_acked_total{job="gale",instance="a",topology="t",component="in",kind="spout"}', values: 0+100x30}
      - {series: 'gale_failed_total{job="gale",instance="a",topology="t",component="in",kind="spout"}', values: 0+5x30}
      - {series: 'gale_acked_total{job="gale",instance="a",topology="exact",component="flaky",kind="bolt"}', values: 0+100x30}
      - {series: 'gale_failed_total{job="gale",instance="a",topology="exact",component="flaky",kind="bolt"}', values: 0+5x30}
      - {series: 'gale_lag_records{job="gale",instance="a",topology="t",component="in"}', values: 0+200x30}
      - {series: 'gale_lag_records{job="gale",instance="a",topology="t",component="catching-up"}', values: 900000-20000x30}
      - {series: 'gale_lag_seconds{job="gale",instance="a",topology="t",component="in"}', values: 0+20x30}
      - {series: 'gale_lag_seconds{job="gale",instance="a",topology="t",component="catching-up"}', values: 900-20x30}
      - {series: 'gale_lag_records{job="gale",instance="a",topology="t",component="fast"}', values: 50000+100x30}
      - {series: 'gale_lag_seconds{job="gale",instance="a",topology="t",component="fast"}', values: 1x30}
      - {series: 'gale_lag_seconds{job="gale",instance="a",topology="t",component="stuck"}', values: +Inf+0x30}
      - {series: 'gale_lag_seconds{job="gale",instance="a",topology="off",component="paused"}', values: +Inf+0x30}
      - {series: 'gale_topology_active{job="gale",instance="a",topology="t"}', values: 1x30}
      - {series: 'gale_topology_active{job="gale",instance="a",topology="off"}', values: 0x30}
      - {series: 'gale_has_leader{job="gale",instance="a"}', values: 0x30}
      - {series: 'gale_has_leader{job="gale",instance="b"}', values: 1x30}
      - {series: 'up{job="gale",instance="a"}', values: 0x30}
      - {series: 'up{job="gale",instance="b"}', values: 1x30}
      - {series: 'gale_has_leader{job="lost",instance="c"}', values: 1x5}
      - {series: 'up{job="lost",instance="c"}', values: 1x5 0x25}
      - {series: 'up{job="other",instance="d"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, component) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="GaleIsUnreachable"}', value: 1}
          - {labels: '{alertname="GaleBoltIsABottleneck",component="slow"}', value: 1}
          - {labels: '{alertname="GaleTuplesAreFailing",component="in"}', value: 1}
          - {labels: '{alertname="GaleTuplesAreFailing",component="flaky"}', value: 1}
          - {labels: '{alertname="GaleSpoutIsFallingBehind",component="in"}', value: 1}
          - {labels: '{alertname="GaleSpoutIsStalled",component="stuck"}', value: 1}
