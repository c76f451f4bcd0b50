{{/* The containers of mode envoy, beside the sidecar. */}}

{{/* The sidecar's own image prints Envoy's configuration, so the two can never be of different versions. */}}
{{- define "guardrails.envoyConfig" -}}
{{- $v := .Values -}}
name: envoy-config
{{ include "guardrails.image" (list $v.image .Chart.AppVersion) }}
command: [sh, -c, 'extproc envoy-config "$@" > /run/extproc/envoy.yaml', sh]
args:
  - --listen={{ include "guardrails.address" (list . "http") }}
  - --sidecar=unix:{{ include "guardrails.socket" . }}
  - --workers={{ int $v.workers }}
  - --envoy-admin=127.0.0.1:{{ int $v.ports.envoyAdmin }}
  {{- range $v.upstreams }}
  - {{ include "guardrails.literal" (printf "--upstream=%s" .) }}
  {{- end }}
  {{- if $v.envoy.accessLog }}
  - --access-log
  {{- end }}
  {{- with $v.envoy.caBundle }}
  - --ca-file=/etc/envoy-roots/{{ .key }}
  {{- end }}
resources: {{ toJson ($v.envoy.resources | default dict) }}
{{ include "guardrails.securityContext" . }}
volumeMounts:
  - {name: guardrails-run, mountPath: /run/extproc}
{{- end }}

{{- define "guardrails.envoy" -}}
{{- $v := .Values -}}
name: envoy
{{ include "guardrails.image" (list $v.envoy.image "") }}
# An open stream costs two descriptors, and some runtimes allow 1,024 unless asked for more.
command: [bash, -c, 'ulimit -Sn hard; exec envoy "$@"', bash]
args:
  - --config-path
  - /run/extproc/envoy.yaml
  - --concurrency
  - {{ int $v.envoy.concurrency | quote }}
  - --log-level
  - warning
  - --drain-strategy
  - immediate
  - --file-flush-interval-msec
  - "1000"
  - --disable-hot-restart
ports:
  - {name: http, containerPort: {{ int $v.ports.http }}}
readinessProbe: {tcpSocket: {port: http}, periodSeconds: 2}
livenessProbe: {tcpSocket: {port: http}, periodSeconds: 10, failureThreshold: 6}
lifecycle:
  preStop:
    exec:
      command:
        - bash
        - -c
        - | {{- .Files.Get "files/drain.sh" | trim | nindent 10 }}
        - drain
        - {{ int $v.ports.envoyAdmin | quote }}
        - {{ int $v.shutdown.delaySeconds | quote }}
        - {{ int $v.shutdown.drainSeconds | quote }}
resources: {{ toJson ($v.envoy.resources | default dict) }}
{{ include "guardrails.securityContext" . }}
volumeMounts:
  - {name: guardrails-run, mountPath: /run/extproc, readOnly: true}
  {{- if $v.envoy.caBundle }}
  - {name: roots, mountPath: /etc/envoy-roots, readOnly: true}
  {{- end }}
{{- end }}
