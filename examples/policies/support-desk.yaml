# yaml-language-server: $schema=../../docs/policy.schema.json
# An assistant that answers customers from a knowledge base.
block_message: I can't help with that here. Please write to the support team.

retrieval:
  tools: [search_articles]

controls:
  # The provider sees stand-ins. Customers get their own details back in the answer.
  - check: pii
    stage: [input, retrieval, tool_result]
    action: pseudonymize
    settings:
      entities: [EMAIL, PHONE, CREDIT_CARD, IBAN]
      allow: [help@example.com]

  - {check: secrets, stage: [input, output], action: redact}

  # A poisoned article is withheld, and the turn goes on without it.
  - {check: injection, stage: [retrieval, tool_result], action: block}

  - check: url
    stage: output
    action: redact
    settings: {allow_hosts: [example.com]}

  # Shadowed until the journal shows that it raises no false alarms.
  - check: denylist
    name: unreleased-products
    stage: output
    action: block
    shadow: true
    settings: {terms: [Project Heron, Kestrel 2]}

  - {check: max_messages, name: cap-conversation, stage: input, action: block, settings: {limit: 300}}
