{{- if ne .Values.mode "envoy-gateway" }}
{{- if .Values.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "guardrails.metadata" (dict "root" .) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "guardrails.name" . }}}
  {{- include "guardrails.autoscaling" . | nindent 2 }}
{{- end }}
{{- if and .Values.podDisruptionBudget.enabled (include "guardrails.severalPods" .) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "guardrails.metadata" (dict "root" .) }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "guardrails.selector" . | nindent 6 }}
{{- end }}
{{- end }}
