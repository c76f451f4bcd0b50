{{- $v := .Values -}}
{{- if ne $v.mode "envoy-gateway" }}
{{- $stopping := add $v.shutdown.delaySeconds $v.shutdown.drainSeconds }}
{{- $annotations := deepCopy $v.podAnnotations }}
{{- if eq $v.mode "istio" }}
  {{- /* Where the pod is in the mesh, its proxy would otherwise cut the open calls after 5 seconds. */}}
  {{- $_ := merge $annotations (dict "proxy.istio.io/config" (printf "terminationDrainDuration: %ds" $stopping)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "guardrails.metadata" (dict "root" .) }}
spec:
  {{- if not $v.autoscaling.enabled }}
  replicas: {{ int $v.replicas }}
  {{- end }}
  strategy: {{ include "guardrails.strategy" . }}
  selector:
    matchLabels: {{- include "guardrails.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict (include "guardrails.labels" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named guardrails would otherwise set GUARDRAILS_* variables.
      enableServiceLinks: false
      # The last 30 seconds are for the journal's last rows.
      terminationGracePeriodSeconds: {{ add $stopping 30 }}
      securityContext: {{- toYaml $v.podSecurityContext | nindent 8 }}
      affinity: {{ include "guardrails.affinity" (list . $v.affinity) }}
      {{- range $key, $value := pick $v "imagePullSecrets" "nodeSelector" "tolerations" "topologySpreadConstraints" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if eq $v.mode "envoy" }}
      initContainers:
        - {{ include "guardrails.envoyConfig" . | indent 10 | trim }}
        - {{ include "guardrails.sidecar" . | indent 10 | trim }}
      containers:
        - {{ include "guardrails.envoy" . | indent 10 | trim }}
      {{- else }}
      containers:
        - {{ include "guardrails.sidecar" . | indent 10 | trim }}
      {{- end }}
      volumes:
        {{- include "guardrails.volumes" . | nindent 8 }}
        {{- with $v.envoy.caBundle }}
        - {name: roots, configMap: {name: {{ quote .name }}}}
        {{- end }}
{{- end }}
