{{- if not .Values.policyConfigMap }}
apiVersion: v1
kind: ConfigMap
{{ include "guardrails.metadata" (dict "root" .) }}
data: {{- dict "policy.yaml" (include "guardrails.document" .Values.policy) | toYaml | nindent 2 }}
{{- end }}
