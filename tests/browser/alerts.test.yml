# For promtool test rules: every fault at once, then none, then a watcher that never called,
# and then a scheduler plugin that is skipped for a minute.
rule_files: [../../am/report/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="sharp_am"}', values: 0x420}
      - {series: 'sharp_am_saving', values: 0x420}
      - {series: 'sharp_am_driver_answers', values: 0x420}
      - {series: 'sharp_am_watcher_silent_seconds{cluster="c"}', values: 0+60x420}
      - {series: 'sharp_am_scheduler_plugin_skipped{cluster="c"}', values: 1x420}
      - {series: 'sharp_am_stuck_grants', values: 1x420}
      - {series: 'sharp_am_agg_nodes_in_invalid_state', values: 1x420}
      - {series: 'sharp_am_reclaimed_leaks_total', values: 0+1x420}
      - {series: 'sharp_am_key_violations_total', values: 0+1x420}
      - {series: 'sharp_am_refusals_total{mode="enforced",reason="driver_error"}', values: 0+1x420}
      - {series: 'sharp_am_refusals_total{mode="enforced",reason="tenant_limit"}', values: 0+1x420}
      - {series: 'sharp_am_grant_uses_total{outcome="fell_back"}', values: 0+1x420}
      - {series: 'sharp_am_tenant_jobs{tenant="a"}', values: 2x420}
      - {series: 'sharp_am_tenant_max_jobs{tenant="a"}', values: 2x420}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="SharpDaemonDown"}', value: 1}
          - {labels: '{alertname="SharpStateNotSaved"}', value: 1}
          - {labels: '{alertname="SharpDriverSilent"}', value: 1}
          - {labels: '{alertname="SharpWatcherSilent"}', value: 1}
          - {labels: '{alertname="SharpSchedulerPluginSkipped"}', value: 1}
          - {labels: '{alertname="SharpGrantsStuck"}', value: 1}
          - {labels: '{alertname="SharpNodesSetAside"}', value: 1}
          - {labels: '{alertname="SharpEpilogsLost"}', value: 1}
          - {labels: '{alertname="SharpKeyViolations"}', value: 1}
          - {labels: '{alertname="SharpRefusalsByFault"}', value: 1}
          - {labels: '{alertname="SharpGrantsFallBack"}', value: 1}
          - {labels: '{alertname="SharpTenantAtLimit"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'up{job="sharp_am"}', values: 1x420}
      - {series: 'sharp_am_start_time_seconds', values: 0x420}
      - {series: 'sharp_am_saving', values: 1x420}
      - {series: 'sharp_am_driver_answers', values: 1x420}
      - {series: 'sharp_am_watcher_silent_seconds{cluster="c"}', values: 0x420}
      - {series: 'sharp_am_scheduler_plugin_skipped{cluster="c"}', values: 0x420}
      - {series: 'sharp_am_stuck_grants', values: 0x420}
      - {series: 'sharp_am_agg_nodes_in_invalid_state', values: 0x420}
      - {series: 'sharp_am_reclaimed_leaks_total', values: 9x420}
      - {series: 'sharp_am_key_violations_total', values: 9x420}
      - {series: 'sharp_am_refusals_total{mode="enforced",reason="driver_error"}', values: 9x420}
      - {series: 'sharp_am_refusals_total{mode="enforced",reason="tenant_limit"}', values: 0+1x420}
      - {series: 'sharp_am_tenant_jobs{tenant="a"}', values: 1x420}
      - {series: 'sharp_am_tenant_max_jobs{tenant="a"}', values: 2x420}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 7h
        exp_samples: []
  - interval: 1m
    input_series:
      - {series: 'sharp_am_start_time_seconds', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="SharpWatcherSilent"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'sharp_am_scheduler_plugin_skipped{cluster="c"}', values: 0 1 0}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="SharpSchedulerPluginSkipped",cluster="c"}', value: 1}
      - expr: count by (alertname) (ALERTS)
        eval_time: 2m
        exp_samples: []
  - interval: 1m
    input_series:
      - {series: 'sharp_am_nodes_without_plugin', values: 0 1x7 0}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="SharpNodeWithoutPlugin"}', value: 1}
