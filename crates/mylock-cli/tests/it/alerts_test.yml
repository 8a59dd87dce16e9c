# For `promtool test rules`. alerts.yml is the block of rules in docs/production.md.
# Each case lists every alert that fires, so the others are shown not to. Time starts at 0.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: all is well, close to each threshold
    interval: 1m
    input_series:
      - &fresh { series: mylock_collected_timestamp_seconds, values: 0+60x180 }
      - &succeeding { series: 'mylock_last_success_timestamp_seconds{name="hourly"}', values: 0x59 3600x59 7200x60 }
      - { series: 'mylock_last_run_ok{name="hourly"}', values: 1x180 }
      # One reading can catch a holder between its grant and the record of that.
      - { series: mylock_oldest_hold_seconds, values: 3600x179 9000 }
      - { series: mylock_oldest_wait_seconds, values: 900x180 }
      - { series: mylock_failover_pause_seconds, values: 0x180 }
      - { series: mylock_names_truncated, values: 0x180 }
      - { series: mylock_history_readable, values: 1x180 }
    promql_expr_test:
      - expr: &firing count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples: []

  - name: a job stops succeeding
    interval: 1m
    input_series:
      - *fresh
      - { series: 'mylock_last_success_timestamp_seconds{name="hourly"}', values: 60x180 }
    promql_expr_test:
      - { expr: *firing, eval_time: 2h, exp_samples: [] }
      - expr: *firing
        eval_time: 2h10m
        exp_samples: [&overdue { labels: '{alertname="MylockJobOverdue", name="hourly"}', value: 1 }]

  - name: the history is unreadable, so the job has no series
    interval: 1m
    input_series:
      - *fresh
      - { series: mylock_history_readable, values: 0x180 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [*overdue, &incomplete { labels: '{alertname="MylockMetricsIncomplete"}', value: 1 }]

  - name: one trouble after another, each of which passes
    interval: 1m
    input_series:
      - *fresh
      - *succeeding
      - { series: 'mylock_last_run_ok{name="report"}', values: 0x10 1x60 }
      - { series: mylock_oldest_hold_seconds, values: 0x10 3601x9 0x50 }
      - { series: mylock_oldest_wait_seconds, values: 0x20 901x9 0x40 }
      - { series: mylock_failover_pause_seconds, values: 0x39 45 0x30 }
      - { series: mylock_names_truncated, values: 0x40 1x9 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{ labels: '{alertname="MylockLastRunFailed", name="report"}', value: 1 }]
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="MylockStuckHold"}', value: 1 }] }
      - { expr: *firing, eval_time: 30m, exp_samples: [{ labels: '{alertname="MylockStuckWait"}', value: 1 }] }
      - { expr: *firing, eval_time: 40m, exp_samples: [{ labels: '{alertname="MylockPaused"}', value: 1 }] }
      - { expr: *firing, eval_time: 50m, exp_samples: [*incomplete] }
      - { expr: *firing, eval_time: 60m, exp_samples: [] }

  - name: the file is no longer written, and then it is gone
    interval: 1m
    input_series:
      - *succeeding
      - { series: mylock_collected_timestamp_seconds, values: 0x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - { expr: *firing, eval_time: 15m, exp_samples: &stale [{ labels: '{alertname="MylockMetricsStale"}', value: 1 }] }
      - { expr: *firing, eval_time: 60m, exp_samples: *stale }
