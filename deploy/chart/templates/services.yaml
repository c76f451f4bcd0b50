{{- $v := .Values -}}
{{- if ne $v.mode "envoy-gateway" }}
apiVersion: v1
kind: Service
{{ include "guardrails.metadata" (dict "root" . "annotations" $v.service.annotations) }}
spec:
  selector: {{- include "guardrails.selector" . | nindent 4 }}
  {{- if eq $v.mode "envoy" }}
  type: {{ $v.service.type }}
  ports: [{name: http, port: {{ int $v.service.port }}, targetPort: http}]
  {{- else }}
  ports: [{name: grpc, appProtocol: grpc, port: {{ int $v.ports.grpc }}, targetPort: grpc}]
  {{- end }}
{{- end }}
{{- if $v.console.service.enabled }}
---
apiVersion: v1
kind: Service
{{ include "guardrails.metadata" (dict "root" . "suffix" "console") }}
spec:
  selector: {{- include "guardrails.selector" . | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: {{ int $v.ports.admin }}}]
{{- end }}
