# yaml-language-server: $schema=../../docs/policy.schema.json
# A first rollout. The built-in set and the loop guard record what they would do, and change nothing.
mode: monitor_only
