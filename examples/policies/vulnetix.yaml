apiVersion: vulnetix.com/v1
kind: AiFirewallPolicy
spec:
  guardrails:
    - name: no-internal-hosts
      ruleType: blocked_pattern
      action: block
      pattern: '[a-z0-9-]+\.corp\.example'
      priority: 10
    - name: mask-personal-data
      ruleType: pii_redact
      action: redact
      priority: 20
    - name: cap-conversation
      ruleType: max_messages
      action: block
      pattern: "300"
      priority: 90
      enabled: true
