# For `promtool test rules`. Each alert is quiet, then fires, then clears.
rule_files: [../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a judge that few requests use stops answering
    interval: 1m
    input_series:
      - {series: 'guardrails_requests_total{job="g"}', values: 0+10000x60}
      - {series: 'guardrails_remote_check_seconds_count{job="g", check="policy"}', values: 0+2x60}
      - {series: 'guardrails_decisions_total{job="g", check="policy", outcome="not_evaluated"}', values: 0x9 2+2x19 40x30}
    promql_expr_test:
      - eval_time: 15m
        expr: &firing 'count by (alertname, check, instance) (ALERTS{alertstate="firing"})'
        exp_samples: []
      - {eval_time: 25m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsCheckNotEvaluating", check="policy"}', value: 1}]}
      - {eval_time: 40m, expr: *firing, exp_samples: []}

  - name: a local check fails on a tenth of the traffic, while a judge misses one call in a hundred
    interval: 1m
    input_series:
      - {series: 'guardrails_requests_total{job="g"}', values: 0+100x60}
      - {series: 'guardrails_decisions_total{job="g", check="pii", outcome="not_evaluated"}', values: 0x9 10+10x19 200x30}
      - {series: 'guardrails_remote_check_seconds_count{job="g", check="policy"}', values: 0+100x60}
      - {series: 'guardrails_decisions_total{job="g", check="policy", outcome="not_evaluated"}', values: 0+1x60}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - {eval_time: 25m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsCheckNotEvaluating", check="pii"}', value: 1}]}
      - {eval_time: 40m, expr: *firing, exp_samples: []}

  - name: a bad reload
    interval: 1m
    input_series:
      - {series: 'guardrails_policy_reload_failed{job="g"}', values: 0x9 1x9 0x9}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 13m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsPolicyReloadFailed"}', value: 1}]}
      - {eval_time: 21m, expr: *firing, exp_samples: []}

  - name: a saved control is dropped
    interval: 1m
    input_series:
      - {series: 'guardrails_policy_dropped_controls{job="g"}', values: 0x9 1x9 0x9}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 13m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsControlsDropped"}', value: 1}]}
      - {eval_time: 21m, expr: *firing, exp_samples: []}

  - name: one row is lost
    interval: 1m
    input_series:
      - {series: 'guardrails_journal_lost_total{job="g"}', values: 0x9 1x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 11m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsJournalLoss"}', value: 1}]}
      - {eval_time: 25m, expr: *firing, exp_samples: []}

  - name: a backlog is fine while rows are written
    interval: 1m
    input_series:
      - {series: 'guardrails_journal_backlog{job="g"}', values: 50x40}
      - {series: 'guardrails_journal_written_total{job="g"}', values: 0+100x9 900x9 1000+100x20}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 16m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsJournalStalled"}', value: 1}]}
      - {eval_time: 22m, expr: *firing, exp_samples: []}

  - name: halts rise from a steady five a minute
    interval: 1m
    input_series:
      - {series: 'guardrails_requests_total{job="g", outcome="halted"}', values: 0+5x79 445+50x4 650+5x20}
    promql_expr_test:
      - {eval_time: 79m, expr: *firing, exp_samples: []}
      - {eval_time: 84m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsHaltSurge"}', value: 1}]}
      - {eval_time: 95m, expr: *firing, exp_samples: []}

  - name: halts surge in a new deployment, but a few do not count
    interval: 1m
    input_series:
      - {series: 'guardrails_requests_total{job="g", outcome="halted"}', values: 0 1 2 22+20x2 62x20}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing, exp_samples: []}
      - {eval_time: 4m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsHaltSurge"}', value: 1}]}
      - {eval_time: 15m, expr: *firing, exp_samples: []}

  - name: one exchange fails
    interval: 1m
    input_series:
      - {series: 'guardrails_errors_total{job="g"}', values: 0x9 1x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 11m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsExchangesFailing"}', value: 1}]}
      - {eval_time: 25m, expr: *firing, exp_samples: []}

  - name: one worker dies
    interval: 1m
    input_series:
      - {series: 'guardrails_worker_restarts_total{job="g"}', values: 0x9 1x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 11m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsWorkerRestarted"}', value: 1}]}
      - {eval_time: 25m, expr: *firing, exp_samples: []}

  - name: one notice is not delivered, though retries are fine
    interval: 1m
    input_series:
      - {series: 'guardrails_webhooks_total{job="g", result="retried"}', values: 0+1x40}
      - {series: 'guardrails_webhooks_total{job="g", result="failed"}', values: 0x9 1x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 11m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsWebhooksFailing"}', value: 1}]}
      - {eval_time: 25m, expr: *firing, exp_samples: []}

  - name: a sidecar is down, and another job is not ours
    interval: 1m
    input_series:
      - {series: 'up{job="g", instance="a"}', values: 1x9 0x19 1x9}
      - {series: 'guardrails_open_streams{job="g", instance="a"}', values: 0x9 stale _x19 0x9}
      - {series: 'up{job="other", instance="b"}', values: 0x40}
    promql_expr_test:
      - {eval_time: 12m, expr: *firing, exp_samples: []}
      - {eval_time: 25m, expr: *firing, exp_samples: [{labels: '{alertname="GuardrailsSidecarDown", instance="a"}', value: 1}]}
      - {eval_time: 32m, expr: *firing, exp_samples: []}
