{{- /* Values that would install, and then lose data or guard less than they seem to. It renders nothing. */ -}}
{{- $v := .Values -}}
{{- $split := "with SQLite each pod would keep a journal, saved policies and agent limits of its own. Set store.postgres to a Secret that holds a PostgreSQL URL, or raise `workers` instead." -}}

{{- if not $v.store.postgres -}}
  {{- if $v.autoscaling.enabled }}{{ fail (printf "autoscaling needs a shared store: %s" $split) }}{{ end -}}
  {{- if gt (int $v.replicas) 1 }}{{ fail (printf "replicas above 1 need a shared store: %s" $split) }}{{ end -}}
{{- end -}}
{{- if gt (int $v.autoscaling.minReplicas) (int $v.autoscaling.maxReplicas) -}}
  {{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas." -}}
{{- end -}}
{{- if and $v.autoscaling.enabled (not (dig "requests" "cpu" "" ($v.resources | default dict))) -}}
  {{- fail "autoscaling needs resources.requests.cpu, of which its target is a share." -}}
{{- end -}}
{{- if and $v.policy $v.policyConfigMap }}{{ fail "set policy or policyConfigMap, not both." }}{{ end -}}

{{- $owners := dict
  "GUARDRAILS_STORE" "store" "GUARDRAILS_KEY" "secrets.key" "GUARDRAILS_ADMIN_TOKEN" "secrets.adminToken"
  "GUARDRAILS_FLOOR" "floor" "GUARDRAILS_POLICY" "policy" "GUARDRAILS_WORKERS" "workers"
  "GUARDRAILS_EVENTS_RETENTION_DAYS" "store.retentionDays" "GUARDRAILS_GRACE" "shutdown.drainSeconds"
  "GUARDRAILS_LISTEN" "ports" "GUARDRAILS_ADMIN" "ports" "GUARDRAILS_JUDGE_URL" "judge.url"
  "GUARDRAILS_JUDGE_MODEL" "judge.model" "GUARDRAILS_JUDGE_API_KEY" "secrets.judgeApiKey"
-}}
{{- range $v.env -}}
  {{- if hasKey $owners (upper .name) -}}
    {{- fail (printf "env may not set %s: use `%s`, so that the rest of the chart agrees with it." .name (get $owners (upper .name))) -}}
  {{- end -}}
{{- end -}}

{{- if eq $v.mode "envoy" -}}
  {{- if not $v.upstreams }}{{ fail "upstreams is empty: name the API to guard." }}{{ end -}}
  {{- $prefixes := list -}}
  {{- range $v.upstreams }}{{ $prefixes = append $prefixes (regexFind "^/[^=]*" . | trimAll "/") }}{{ end -}}
  {{- if ne (len $prefixes) (len (uniq $prefixes)) -}}
    {{- fail "two upstreams have the same prefix: write each as /PREFIX=URL." -}}
  {{- end -}}
  {{- if include "guardrails.metadataNamespaces" . | fromJsonArray -}}
    {{- fail "the policy's identity reads dynamic metadata, but in mode envoy no filter writes any: use a header, or a gateway mode." -}}
  {{- end -}}
{{- end -}}

{{- if eq $v.mode "istio" -}}
  {{- if not (and $v.istio.gateway.namespace $v.istio.gateway.selector) -}}
    {{- fail "mode istio needs istio.gateway.namespace and istio.gateway.selector: an empty selector would reach every gateway." -}}
  {{- end -}}
  {{- if gt (int $v.workers) 1 -}}
    {{- fail "in mode istio a Service reaches one worker in each pod: raise replicas, not workers." -}}
  {{- end -}}
{{- end -}}

{{- if eq $v.mode "envoy-gateway" -}}
  {{- if not $v.envoyGateway.gateway.name }}{{ fail "mode envoy-gateway needs envoyGateway.gateway.name." }}{{ end -}}
  {{- $kubernetes := dig "provider" "kubernetes" dict $v.envoyGateway.proxySpec -}}
  {{- if or (hasKey $kubernetes "envoyHpa") (hasKey $kubernetes "envoyDaemonSet") (dig "envoyDeployment" "replicas" 0 $kubernetes) -}}
    {{- fail "envoyGateway.proxySpec may not say how many pods run: use replicas or autoscaling, which are checked against the store." -}}
  {{- end -}}
  {{- if ne (dig "envoyDeployment" "patch" "type" "StrategicMerge" $kubernetes) "StrategicMerge" -}}
    {{- fail "the patch in envoyGateway.proxySpec must be a StrategicMerge, for the sidecar to be added to it." -}}
  {{- end -}}
{{- end -}}
