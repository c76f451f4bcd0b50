global: {scrape_interval: 5s, evaluation_interval: 30s}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: guardrails
    static_configs:
      - targets: ["guardrails:9090"]
