# yaml-language-server: $schema=../../docs/policy.schema.json
# Several teams behind one gateway. Those not listed get the built-in set.
identity:
  agent: {header: x-agent-id}
  user: {metadata: "envoy.filters.http.jwt_authn:payload.sub"}
  conversation: {header: x-conversation-id}

floor:
  mode: scan_all
  controls:
    - {check: secrets, stage: output, action: redact, parts: [prose, reasoning], settings: {generic: false}}
  loop: {mode: prod, max_depth: 1000}

webhooks:
  - {url: "https://ops.example/hooks/guardrails", secret_env: OPS_HOOK_SECRET}

agents:
  coder:
    owner: developer-tools
    loop: {max_depth: 800, polling: ["*status*", tail_build_log]}

  billing:
    owner: finance
    # Replace it with the output of: printf %s "$API_KEY" | sha256sum
    keys: ["sha256:0000000000000000000000000000000000000000000000000000000000000000"]
    fail_open: false
    controls:
      - {check: pii, stage: [input, output], action: redact, settings: {entities: [CREDIT_CARD, IBAN]}}
    limits: {model_calls: true, daily_tokens: 2000000}

routes:
  - {path: /chat/messages, dialect: messages, fields: {text: body}}
  - {path: /oauth/*, dialect: none}
