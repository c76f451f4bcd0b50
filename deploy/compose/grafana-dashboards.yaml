apiVersion: 1
providers:
  - {name: guardrails, type: file, options: {path: /etc/dashboards}}
