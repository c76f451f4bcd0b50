# yaml-language-server: $schema=../../../docs/policy.schema.json
# A change takes effect as you save it. With no `controls`, the built-in set holds.
mode: scan_all
