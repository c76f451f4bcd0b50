# Every HTTP route of the selected gateway is guarded, so give model traffic a gateway of its own.
mode: istio
istio:
  gateway:
    namespace: istio-ingress
    selector: {istio: model-gateway}
store:
  postgres: {name: guardrails-settings, key: store-url}
replicas: 2
