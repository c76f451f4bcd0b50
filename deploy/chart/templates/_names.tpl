{{/* Short enough for the longest suffix. A Service's name has no dot, and starts with a letter. */}}
{{- define "guardrails.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (contains "guardrails" $name) }}{{ $name = printf "%s-guardrails" $name }}{{ end -}}
{{- if regexMatch "^[0-9]" $name }}{{ $name = printf "r%s" $name }}{{ end -}}
{{- if gt (len $name) 52 }}{{ $name = printf "%s-%s" (trunc 43 $name) (sha256sum .Release.Name | trunc 8) }}{{ end -}}
{{- $name -}}
{{- end }}

{{/* A label of our own, since Envoy Gateway's pods use the standard ones for themselves. */}}
{{- define "guardrails.selector" -}}
extproc-guardrails/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "guardrails.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{ include "guardrails.selector" . }}
{{- end }}

{{/* Takes `root`, and optionally `suffix`, `namespace`, `labels` and `annotations`. */}}
{{- define "guardrails.metadata" -}}
metadata:
  name: {{ include "guardrails.name" .root }}{{ with .suffix }}-{{ . }}{{ end }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  labels: {{- merge dict (include "guardrails.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Takes an image's values and its default tag. */}}
{{- define "guardrails.image" -}}
{{- $image := first . -}}
image: "{{ $image.repository }}:{{ $image.tag | default (last .) }}{{ with $image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{- define "guardrails.socket" }}/run/extproc/sidecar.sock{{ end }}

{{/* Kubernetes expands $(NAME) in arguments and variables, and reads $$ as $. */}}
{{- define "guardrails.literal" }}{{ toString . | replace "$" "$$" | toJson }}{{ end }}

{{/* The next two give a word for true, and nothing for false. */}}
{{- define "guardrails.onVolume" -}}
{{- if and (not .Values.store.postgres) .Values.store.persistence.enabled }}yes{{ end -}}
{{- end }}

{{- define "guardrails.severalPods" -}}
{{- if or .Values.autoscaling.enabled (gt (int .Values.replicas) 1) }}yes{{ end -}}
{{- end }}
