# Compose loads this file as it is. The chart puts its own job in place of the matcher that takes any.
groups:
  - name: extproc-guardrails
    rules:
      # A remote check is compared with its own calls, so that a broken judge shows even if few requests use it.
      - alert: GuardrailsCheckNotEvaluating
        expr: |
          (
            sum by (namespace, job, check) (rate(guardrails_decisions_total{job!="", outcome="not_evaluated"}[5m]))
            / sum by (namespace, job, check) (rate(guardrails_remote_check_seconds_count{job!=""}[5m]))
            or
            sum by (namespace, job, check) (rate(guardrails_decisions_total{job!="", outcome="not_evaluated"}[5m]))
            / ignoring (check) group_left sum by (namespace, job) (rate(guardrails_requests_total{job!=""}[5m]))
          ) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.check }} check is not evaluating some of its traffic.
          description: With fail_open that text passes unchecked; without it, it is refused. The journal has the reason.

      - alert: GuardrailsPolicyReloadFailed
        expr: max by (namespace, job) (guardrails_policy_reload_failed{job!=""}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The policy file is invalid.
          description: The last good policy still holds, but no new pod can start. The sidecar's log names the key.

      - alert: GuardrailsControlsDropped
        expr: max by (namespace, job) (guardrails_policy_dropped_controls{job!=""}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Saved controls no longer validate, and are not running.
          description: The console's Policy page and the sidecar's log name them.

      - alert: GuardrailsJournalLoss
        expr: sum by (namespace, job) (increase(guardrails_journal_lost_total{job!=""}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Decisions were dropped before they reached the journal.
          description: Traffic is still guarded. The store is down, full or too slow.

      - alert: GuardrailsJournalStalled
        expr: |
          sum by (namespace, job) (guardrails_journal_backlog{job!=""}) > 0
          and sum by (namespace, job) (increase(guardrails_journal_written_total{job!=""}[3m])) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Decisions are waiting, and none is being written.
          description: They are lost when the queue fills or the pod stops. Check the store.

      # At least 10 halts in 5 minutes, and over three times the rate of the hour before.
      - alert: GuardrailsHaltSurge
        expr: |
          sum by (namespace, job) (increase(guardrails_requests_total{job!="", outcome="halted"}[5m])) >= 10
          unless
          sum by (namespace, job) (rate(guardrails_requests_total{job!="", outcome="halted"}[5m]))
          <= 3 * sum by (namespace, job) (rate(guardrails_requests_total{job!="", outcome="halted"}[1h] offset 5m))
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Far more agent calls are being halted than usual.
          description: Agents are looping, or a limit is too tight. The overview dashboard shows which.

      - alert: GuardrailsExchangesFailing
        expr: sum by (namespace, job) (increase(guardrails_errors_total{job!=""}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The sidecar has broken off exchanges that it could not guard.
          description: Its log says whether Envoy's configuration or a fault of its own is the cause.

      - alert: GuardrailsWorkerRestarted
        expr: sum by (namespace, job) (increase(guardrails_worker_restarts_total{job!=""}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A worker died, and its open streams were cut.
          description: Compare the sidecar's memory with its limit.

      - alert: GuardrailsWebhooksFailing
        expr: sum by (namespace, job) (increase(guardrails_webhooks_total{job!="", result=~"failed|dropped"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Notices did not reach their webhook.
          description: An owner may not have heard of a halt or an open breaker.

      - alert: GuardrailsSidecarDown
        expr: up{job!=""} == 0 and on (job, instance) present_over_time(guardrails_open_streams{job!=""}[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The sidecar at {{ $labels.instance }} does not answer.
          description: Envoy answers 500 while it has no sidecar.
