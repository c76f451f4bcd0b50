{{- $m := .Values.monitoring -}}
{{- $wanted := list "true" (ternary "auto" "true" (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1")) -}}
{{- if has (toString $m.serviceMonitor.enabled) $wanted }}
{{- $component := dict "app.kubernetes.io/component" "metrics" }}
# It has no address of its own, and only lists the pods for Prometheus.
apiVersion: v1
kind: Service
{{ include "guardrails.metadata" (dict "root" . "suffix" "metrics" "labels" $component) }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "guardrails.selector" . | nindent 4 }}
  ports: [{name: http-metrics, port: {{ int .Values.ports.admin }}}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "guardrails.metadata" (dict "root" . "labels" $m.labels) }}
spec:
  selector:
    matchLabels: {{- merge (include "guardrails.selector" . | fromYaml) $component | toYaml | nindent 6 }}
  endpoints: [{port: http-metrics, path: /metrics, interval: {{ $m.serviceMonitor.interval }}}]
{{- end }}
{{- if has (toString $m.prometheusRule.enabled) $wanted }}
{{- /* Narrowed to this release, or two releases would each raise the other's alerts. */}}
{{- $ours := printf "job=\"%s-metrics\", namespace=\"%s\"" (include "guardrails.name" .) .Release.Namespace }}
{{- $any := "job!=\"\"" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "guardrails.metadata" (dict "root" . "labels" $m.labels) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace $any (ternary $ours $any (has (toString $m.serviceMonitor.enabled) $wanted)) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $m.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "guardrails.metadata" (dict "root" . "suffix" "dashboards" "labels" $m.dashboards.labels) }}
data: {{- (.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
