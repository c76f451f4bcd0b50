{{/* What the three modes share: the sidecar's container, and the settings of the pod that holds it. */}}

{{- define "guardrails.securityContext" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The Secret's keys that the chart must make. A store that lasts keeps the stand-ins' key itself. */}}
{{- define "guardrails.generatedKeys" -}}
{{- $keys := list -}}
{{- if not .Values.secrets.adminToken }}{{ $keys = append $keys "admin-token" }}{{ end -}}
{{- if not (or .Values.secrets.key .Values.store.postgres .Values.store.persistence.enabled) }}{{ $keys = append $keys "key" }}{{ end -}}
{{- toJson $keys -}}
{{- end }}

{{- define "guardrails.env" -}}
{{- $v := .Values -}}
{{- $plain := dict
  "GUARDRAILS_STORE" (ternary "/var/lib/extproc/store.db" "" (empty $v.store.postgres))
  "GUARDRAILS_EVENTS_RETENTION_DAYS" (int $v.store.retentionDays)
  "GUARDRAILS_FLOOR" (ternary "" (include "guardrails.document" $v.floor) (empty $v.floor))
  "GUARDRAILS_JUDGE_URL" $v.judge.url
  "GUARDRAILS_JUDGE_MODEL" $v.judge.model
  "OTEL_EXPORTER_OTLP_ENDPOINT" $v.tracing.endpoint
-}}
{{- $secret := dict
  "GUARDRAILS_STORE" $v.store.postgres
  "GUARDRAILS_ADMIN_TOKEN" $v.secrets.adminToken
  "GUARDRAILS_KEY" $v.secrets.key
  "GUARDRAILS_JUDGE_API_KEY" $v.secrets.judgeApiKey
-}}
{{- range include "guardrails.generatedKeys" . | fromJsonArray -}}
  {{- $_ := set $secret (printf "GUARDRAILS_%s" (upper . | replace "-" "_")) (dict "name" (include "guardrails.name" $) "key" .) -}}
{{- end -}}
env:
  {{- range $name, $value := $plain }}{{ if $value }}
  - name: {{ $name }}
    value: {{ include "guardrails.literal" $value }}
  {{- end }}{{ end }}
  {{- range $name, $reference := $secret }}{{ if $reference }}
  - name: {{ $name }}
    valueFrom: {secretKeyRef: {{ toJson $reference }}}
  {{- end }}{{ end }}
  {{- with $v.env }}{{ toYaml . | nindent 2 }}{{ end }}
{{- with $v.envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes the root and a name in `ports`. */}}
{{- define "guardrails.address" -}}
{{- $v := (first .).Values -}}
{{- printf (ternary "[%s]:%d" "%s:%d" (contains ":" $v.bindAddress)) $v.bindAddress (int (get $v.ports (last .))) -}}
{{- end }}

{{- define "guardrails.sidecar" -}}
{{- $v := .Values -}}
{{- $alone := eq $v.mode "istio" -}}
name: guardrails
{{ include "guardrails.image" (list $v.image .Chart.AppVersion) }}
args:
  - serve
  - --listen={{ ternary (include "guardrails.address" (list . "grpc")) (printf "unix:%s" (include "guardrails.socket" .)) $alone }}
  - --admin={{ include "guardrails.address" (list . "admin") }}
  - --policy=/etc/extproc/policy.yaml
  - --workers={{ int $v.workers }}
  - --grace={{ int $v.shutdown.drainSeconds }}
{{ include "guardrails.env" . }}
ports:
  - {name: guard-admin, containerPort: {{ int $v.ports.admin }}}
{{- if $alone }}
  - {name: grpc, containerPort: {{ int $v.ports.grpc }}}
lifecycle:
  preStop: {sleep: {seconds: {{ int $v.shutdown.delaySeconds }}}}
{{- else }}
# Among the init containers, this starts it before Envoy and stops it after.
restartPolicy: Always
{{- end }}
# Ten minutes, in case a model must be downloaded.
startupProbe: {httpGet: {path: /readyz, port: guard-admin}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 300}
readinessProbe: {httpGet: {path: /readyz, port: guard-admin}, periodSeconds: 5, timeoutSeconds: 5}
livenessProbe: {httpGet: {path: /healthz, port: guard-admin}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
resources: {{ toJson ($v.resources | default dict) }}
{{ include "guardrails.securityContext" . }}
volumeMounts:
  - {name: guardrails-run, mountPath: /run/extproc}
  - {name: guardrails-policy, mountPath: /etc/extproc, readOnly: true}
  - {name: guardrails-state, mountPath: /var/lib/extproc}
  - {name: guardrails-tmp, mountPath: /tmp}
  {{- with $v.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- define "guardrails.volumes" -}}
- {name: guardrails-run, emptyDir: {}}
- {name: guardrails-tmp, emptyDir: {}}
- name: guardrails-policy
  configMap: {name: {{ .Values.policyConfigMap | default (include "guardrails.name" .) | quote }}}
- name: guardrails-state
{{- if include "guardrails.onVolume" . }}
  persistentVolumeClaim: {claimName: {{ .Values.store.persistence.existingClaim | default (include "guardrails.name" .) | quote }}}
{{- else }}
  emptyDir: {}
{{- end }}
{{- with .Values.volumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/*
Takes the root and an affinity. In a rollout the new pod starts before the old one stops, and both can
use one ReadWriteOnce volume, and SQLite's locks, only on one node.
*/}}
{{- define "guardrails.affinity" -}}
{{- $root := first . -}}
{{- $affinity := deepCopy (last .) -}}
{{- if include "guardrails.onVolume" $root -}}
  {{- $key := "requiredDuringSchedulingIgnoredDuringExecution" -}}
  {{- $ours := dict "matchLabels" (include "guardrails.selector" $root | fromYaml) -}}
  {{- $terms := append (dig "podAffinity" $key list $affinity) (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $ours) -}}
  {{- $_ := mergeOverwrite $affinity (dict "podAffinity" (dict $key $terms)) -}}
{{- end -}}
{{- toJson $affinity -}}
{{- end }}

{{- define "guardrails.strategy" -}}
{type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}}
{{- end }}

{{- define "guardrails.autoscaling" -}}
minReplicas: {{ int .Values.autoscaling.minReplicas }}
maxReplicas: {{ int .Values.autoscaling.maxReplicas }}
metrics:
  - type: ContainerResource
    containerResource:
      container: guardrails
      name: cpu
      target: {type: Utilization, averageUtilization: {{ int .Values.autoscaling.targetCPUUtilization }}}
{{- end }}
