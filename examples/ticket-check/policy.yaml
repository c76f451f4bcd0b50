controls:
  - {check: ticket, stage: [input, output], action: redact, settings: {projects: [SEC, HR]}}
