# Three providers behind one address, with a policy that starts by only watching.
upstreams:
  - https://api.openai.com
  - /anthropic=https://api.anthropic.com
  - /gemini=https://generativelanguage.googleapis.com
policy:
  mode: monitor_only
