block_message: Sorry, I can't help with that request.
controls:
  - {check: pii, stage: [input, output], action: redact, settings: {entities: [EMAIL, PHONE]}}
  - {check: pii, stage: input, action: pseudonymize, name: cards, settings: {entities: [CREDIT_CARD]}}
  - {check: denylist, stage: input, action: block, name: code-names, settings: {terms: [Project Nightjar]}}
  - {check: secrets, stage: output, action: block}
  - {check: injection, stage: tool_result, action: block}
limits: {root_messages: 6}
identity:
  agent: {header: x-agent-id}
  user: {header: x-user-id}
routes:
  - {path: /messages, dialect: messages}
agents:
  assistant: {}
  planner: {}
  critic: {}
