# Several replicas on PostgreSQL, with a judge. Make the Secret first:
#   kubectl create secret generic guardrails-settings --from-file=store-url --from-file=admin-token \
#     --from-file=key --from-file=judge-api-key --from-file=hook-secret
store:
  postgres: {name: guardrails-settings, key: store-url}
secrets:
  adminToken: {name: guardrails-settings, key: admin-token}
  key: {name: guardrails-settings, key: key}
  judgeApiKey: {name: guardrails-settings, key: judge-api-key}
judge: {url: "http://judge.models.svc:8000/v1", model: judge}
env:
  - name: HOOK_SECRET
    valueFrom: {secretKeyRef: {name: guardrails-settings, key: hook-secret}}

workers: 2
resources:
  requests: {cpu: "2", memory: 512Mi}
  limits: {memory: 4Gi}
autoscaling: {enabled: true, minReplicas: 3, maxReplicas: 20}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {matchLabels: {app.kubernetes.io/name: extproc-guardrails}}

floor:
  controls:
    - {check: secrets, stage: output, action: redact, parts: [prose, reasoning], settings: {generic: false}}
policy:
  identity:
    agent: {header: x-agent-id}
  webhooks:
    - {url: "https://ops.example/hooks/guardrails", secret_env: HOOK_SECRET}
  agents:
    support:
      controls:
        - {check: pii, stage: [input, output], action: redact}
        - {check: policy, stage: output, action: block, settings: {policy: Never promise a refund or a delivery date.}}

networkPolicy:
  clients:
    - namespaceSelector: {matchLabels: {guardrails-client: "true"}}
monitoring:
  serviceMonitor: {enabled: true}
  prometheusRule: {enabled: true}
  labels: {release: kube-prometheus-stack}
