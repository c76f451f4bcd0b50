{{- $v := .Values -}}
{{- if and $v.networkPolicy.enabled (ne $v.mode "envoy-gateway") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "guardrails.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "guardrails.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ int (ternary $v.ports.http $v.ports.grpc (eq $v.mode "envoy")) }}}]
      {{- if $v.networkPolicy.clients }}
      from: {{- toYaml $v.networkPolicy.clients | nindent 8 }}
      {{- else if eq $v.mode "istio" }}
      from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $v.istio.gateway.namespace }}}}
          podSelector: {matchLabels: {{ toJson $v.istio.gateway.selector }}}
      {{- end }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with $v.networkPolicy.admin }}
    - ports: [{port: {{ int $v.ports.admin }}}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
