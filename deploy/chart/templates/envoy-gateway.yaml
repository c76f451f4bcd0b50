{{- define "guardrails.gatewayProxy" -}}
{{- $v := .Values -}}
{{- $theirs := dig "provider" "kubernetes" "envoyDeployment" dict $v.envoyGateway.proxySpec -}}
{{- $patch := dig "patch" "value" "spec" "template" "spec" dict $theirs -}}
{{- $sidecar := include "guardrails.sidecar" . | fromYaml -}}
{{- /* The pod's own security context is Envoy Gateway's to set, but for the volume's group. */}}
{{- $_ := merge $sidecar.securityContext (pick $v.podSecurityContext "runAsNonRoot" "runAsUser" "runAsGroup" "seccompProfile") -}}
shutdown:
  minDrainDuration: {{ int $v.shutdown.delaySeconds }}s
  drainTimeout: {{ add $v.shutdown.delaySeconds $v.shutdown.drainSeconds }}s
provider:
  type: Kubernetes
  kubernetes:
    {{- if $v.autoscaling.enabled }}
    envoyHpa: {{- include "guardrails.autoscaling" . | nindent 6 }}
    {{- end }}
    {{- if and $v.podDisruptionBudget.enabled (include "guardrails.severalPods" .) (not (dig "provider" "kubernetes" "envoyPDB" dict $v.envoyGateway.proxySpec)) }}
    envoyPDB: {maxUnavailable: {{ $v.podDisruptionBudget.maxUnavailable }}}
    {{- end }}
    envoyDeployment:
      {{- if not $v.autoscaling.enabled }}
      replicas: {{ int $v.replicas }}
      {{- end }}
      strategy: {{ include "guardrails.strategy" . }}
      pod:
        labels: {{- include "guardrails.selector" . | nindent 10 }}
        affinity: {{ include "guardrails.affinity" (list . (dig "pod" "affinity" dict $theirs)) }}
        volumes: {{- concat (dig "pod" "volumes" list $theirs) (include "guardrails.volumes" . | fromYamlArray) | toYaml | nindent 10 }}
        {{- with concat (dig "pod" "imagePullSecrets" list $theirs) $v.imagePullSecrets }}
        imagePullSecrets: {{ toJson . }}
        {{- end }}
      container:
        volumeMounts: {{ append (dig "container" "volumeMounts" list $theirs) (dict "name" "guardrails-run" "mountPath" "/run/extproc" "readOnly" true) | toJson }}
      patch:
        type: StrategicMerge
        value:
          spec:
            template:
              spec:
                enableServiceLinks: false
                securityContext: {{ pick $v.podSecurityContext "fsGroup" "fsGroupChangePolicy" | toJson }}
                initContainers: {{- append ($patch.initContainers | default list) $sidecar | toYaml | nindent 18 }}
{{- end }}

{{- $v := .Values -}}
{{- if eq $v.mode "envoy-gateway" }}
{{- $metadata := include "guardrails.metadata" (dict "root" . "namespace" $v.envoyGateway.gateway.namespace) }}
{{- $gateway := list (dict "group" "gateway.networking.k8s.io" "kind" "Gateway" "name" $v.envoyGateway.gateway.name) }}
{{- $routes := list }}
{{- range $v.envoyGateway.routes }}
  {{- $routes = append $routes (dict "group" "gateway.networking.k8s.io" "kind" "HTTPRoute" "name" .) }}
{{- end }}
{{- /* Each open response holds a request on the upstream and on the sidecar, and the default allows 1,024. */}}
{{- $breaker := toJson (dict "maxConnections" 50000 "maxPendingRequests" 50000 "maxParallelRequests" 50000) }}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
{{ $metadata }}
spec: {{- mergeOverwrite (deepCopy $v.envoyGateway.proxySpec) (include "guardrails.gatewayProxy" . | fromYaml) | toYaml | nindent 2 }}
---
# Envoy Gateway refuses loopback addresses, but takes sockets.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: Backend
{{ $metadata }}
spec:
  endpoints:
    {{- range until (int $v.workers) }}
    - unix: {path: {{ include "guardrails.socket" $ }}{{ if . }}.{{ . }}{{ end }}}
    {{- end }}
{{- if $v.envoyGateway.extensionPolicy }}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
{{ $metadata }}
spec:
  targetRefs: {{ toJson ($routes | default $gateway) }}
  extProc:
    - backendRefs: [{group: gateway.envoyproxy.io, kind: Backend, name: {{ include "guardrails.name" . }}}]
      backendSettings:
        circuitBreaker: {{ $breaker }}
        http2: {initialStreamWindowSize: 1Mi, initialConnectionWindowSize: 1Gi}
      failOpen: false
      messageTimeout: 1h
      processingMode:
        request: {body: FullDuplexStreamed}
        response: {body: FullDuplexStreamed}
      metadata:
        writableNamespaces: [guardrails]
        {{- with include "guardrails.metadataNamespaces" . | fromJsonArray }}
        accessibleNamespaces: {{ toJson . }}
        {{- end }}
{{- end }}
{{- if $v.envoyGateway.backendTrafficPolicy }}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
{{ $metadata }}
spec:
  targetRefs: {{ toJson ($routes | default $gateway) }}
  # The default of 15 seconds cuts off long answers.
  timeout: {http: {requestTimeout: 0s}}
  connection: {bufferLimit: 1Mi}
  circuitBreaker: {{ $breaker }}
{{- end }}
{{- if $v.envoyGateway.clientTrafficPolicy }}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
{{ $metadata }}
spec:
  targetRefs: {{ toJson $gateway }}
  connection: {bufferLimit: 1Mi}
  # A reasoning model can be silent for longer than the default of five minutes.
  timeout: {http: {streamIdleTimeout: 1h}}
  # Bedrock's paths hold ARNs with %2F in them.
  path: {escapedSlashesAction: KeepUnchanged}
{{- end }}
{{- end }}
