{{- /* What must outlast an upgrade, and an uninstall. */ -}}
{{- $kept := include "guardrails.metadata" (dict "root" . "annotations" (dict "helm.sh/resource-policy" "keep")) -}}
{{- with include "guardrails.generatedKeys" . | fromJsonArray }}
{{- $data := (lookup "v1" "Secret" $.Release.Namespace (include "guardrails.name" $)).data | default dict }}
{{- range . }}{{ $_ := merge $data (dict . (randAlphaNum 43 | b64enc)) }}{{ end }}
apiVersion: v1
kind: Secret
{{ $kept }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
{{- if and (include "guardrails.onVolume" .) (not .Values.store.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ $kept }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote .Values.store.persistence.size }}}}
  {{- with .Values.store.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
