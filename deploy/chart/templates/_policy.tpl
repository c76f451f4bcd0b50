{{/* Helm reads YAML 1.1, in which a bare `off` is false. This puts the word back, in place. */}}
{{- define "guardrails.restoreOff" -}}
{{- if kindIs "map" . -}}
  {{- if and (kindIs "map" .loop) (eq (toJson .loop.mode) "false") }}{{ $_ := set .loop "mode" "off" }}{{ end -}}
  {{- with .floor }}{{ include "guardrails.restoreOff" . }}{{ end -}}
  {{- if kindIs "map" .agents }}{{ range .agents }}{{ include "guardrails.restoreOff" . }}{{ end }}{{ end -}}
{{- end -}}
{{- end }}

{{/* A policy or a floor. A mapping becomes JSON, which every version of YAML reads alike. */}}
{{- define "guardrails.document" -}}
{{- if and . (kindIs "string" .) -}}
  {{- . -}}
{{- else -}}
  {{- $document := deepCopy (. | default dict) -}}
  {{- include "guardrails.restoreOff" $document -}}
  {{- toPrettyJson $document -}}
{{- end -}}
{{- end }}

{{/* As a JSON list, the namespaces of dynamic metadata that the policy's `identity` can mean. */}}
{{- define "guardrails.metadataNamespaces" -}}
{{- $found := .Values.metadataNamespaces -}}
{{- range (include "guardrails.document" .Values.policy | fromYaml).identity -}}
  {{- $source := "" }}{{ if kindIs "map" . }}{{ $source = .metadata | default "" | toString }}{{ end -}}
  {{- $words := splitList "." $source -}}
  {{- if contains ":" $source -}}
    {{- $found = append $found (splitList ":" $source | first) -}}
  {{- else -}}
    {{- range $cut := untilStep 1 (len $words) 1 -}}
      {{- if or (eq $cut 4) (not (hasPrefix "envoy.filters." $source)) -}}
        {{- $found = append $found (slice $words 0 $cut | join ".") -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $found | uniq | sortAlpha | toJson -}}
{{- end }}
