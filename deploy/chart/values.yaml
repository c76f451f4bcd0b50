# envoy:         Envoy and the sidecar in one pod, before `upstreams`.
# envoy-gateway: the sidecar inside the pods of an Envoy Gateway that you run.
# istio:         the sidecar as a Service, called by an Istio gateway that you run.
mode: envoy

# Built from deploy/Dockerfile. An empty tag is the chart's appVersion.
image: {repository: extproc-guardrails, tag: "", digest: "", pullPolicy: IfNotPresent}
imagePullSecrets: []

# Each is URL or /PREFIX=URL. Clients send their own API keys.
upstreams:
  - https://api.openai.com

# A mapping, or a file's text: --set-file policy=policy.yaml. Left empty, the built-in set holds.
# A change is picked up without a restart.
policy:
# In place of `policy`: a ConfigMap of yours, with the key policy.yaml.
policyConfigMap: ""
# A minimum that no agent can loosen. A change restarts the pods.
floor: {}

# An OpenAI-compatible endpoint for `policy` controls. Its key is secrets.judgeApiKey.
judge: {url: "", model: ""}

# Each is {name: SECRET, key: KEY}, naming a Secret of yours.
secrets:
  # Left empty, the chart generates one.
  adminToken: {}
  # Keys the stand-ins and fingerprints. Left empty, it is generated once and kept in the store.
  key: {}
  judgeApiKey: {}

store:
  # {name: SECRET, key: KEY}, holding a postgresql:// URL. More than one replica needs it.
  postgres: {}
  # Without PostgreSQL, the store is SQLite on this volume, which `helm uninstall` leaves in place.
  persistence:
    enabled: true
    size: 5Gi
    storageClass: ""
    existingClaim: ""
  retentionDays: 30

replicas: 1
# Processes in each sidecar. Each can use one core.
workers: 1
# The memory limit covers one worker, and the 512 MiB of bodies that it may hold at once.
resources:
  requests: {cpu: 500m, memory: 384Mi}
  limits: {memory: 2Gi}

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Of the sidecar's CPU request.
  targetCPUUtilization: 70

# Made only where there can be more than one pod.
podDisruptionBudget: {enabled: true, maxUnavailable: 1}

shutdown:
  # How long a stopping pod still takes new connections, while the cluster learns that it is going.
  delaySeconds: 5
  # How long its open streams may then run on.
  drainSeconds: 600

envoy:
  # The pod's hooks need bash, so not the distroless variant.
  image: {repository: envoyproxy/envoy, tag: v1.40.2, digest: "", pullPolicy: IfNotPresent}
  concurrency: 2
  accessLog: true
  # {name: CONFIGMAP, key: KEY}: the roots for HTTPS upstreams, in place of the public ones.
  caBundle: {}
  resources:
    requests: {cpu: 200m, memory: 128Mi}
    limits: {memory: 1Gi}

service: {type: ClusterIP, port: 80, annotations: {}}
# "::" for a cluster that has only IPv6.
bindAddress: 0.0.0.0
ports: {http: 8080, grpc: 9002, admin: 9090, envoyAdmin: 9901}

# Gives the console a ClusterIP Service. Without one, use `kubectl port-forward`.
console:
  service: {enabled: false}

# Lists of NetworkPolicy peers. There is no policy in mode envoy-gateway, whose pods are not the chart's.
networkPolicy:
  enabled: true
  # Who may send traffic. Empty is anyone in mode envoy, and the gateway's pods in mode istio.
  clients: []
  # Who may reach the admin port, which serves the metrics and the console. Empty is no one.
  admin:
    - namespaceSelector: {}
      podSelector: {matchLabels: {app.kubernetes.io/name: prometheus}}

monitoring:
  # true, false, or auto: where the Prometheus Operator is installed.
  serviceMonitor: {enabled: auto, interval: 30s}
  prometheusRule: {enabled: auto}
  # Put on both. kube-prometheus-stack selects by {release: ITS_RELEASE}.
  labels: {}
  dashboards:
    enabled: true
    labels: {grafana_dashboard: "1"}

# The collector's OTLP/HTTP address, such as http://otel-collector.monitoring:4318.
tracing: {endpoint: ""}

# For the sidecar: further GUARDRAILS_* settings, webhooks' secrets, a folder of models.
env: []
envFrom: []
volumes: []
volumeMounts: []

podLabels: {}
podAnnotations: {}
# Both containers run as this user, since they share a socket.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# In the gateway modes: dynamic metadata for the sidecar, beside what `policy.identity` names.
metadataNamespaces: []

envoyGateway:
  # An empty namespace is the release's.
  gateway: {name: "", namespace: ""}
  # The HTTPRoutes to guard, in the Gateway's namespace. Empty is the whole Gateway.
  routes: []
  # The spec of the EnvoyProxy that the Gateway has now, if any. The sidecar is added to it.
  proxySpec: {}
  # Off, nothing is guarded yet: for adding the sidecar to a live gateway first.
  extensionPolicy: true
  # Turn off one that you already have, since a target takes only one of each kind.
  clientTrafficPolicy: true
  backendTrafficPolicy: true

istio:
  # The gateway's pods. Every HTTP route on them is guarded.
  gateway: {namespace: "", selector: {}}
  clusterDomain: cluster.local
