# Install it in the namespace where the Gateway's pods run, which is envoy-gateway-system unless you changed that.
# Envoy Gateway needs config.envoyGateway.extensionApis.enableBackend=true in its own values.
mode: envoy-gateway
envoyGateway:
  gateway: {name: models, namespace: default}
  routes: [openai, anthropic]
workers: 2
resources:
  requests: {cpu: "1", memory: 512Mi}
  limits: {memory: 4Gi}
