{{- $v := .Values -}}
{{- if eq $v.mode "istio" }}
{{- $host := printf "%s.%s.svc.%s" (include "guardrails.name" .) .Release.Namespace $v.istio.clusterDomain }}
{{- $manager := "envoy.filters.network.http_connection_manager" }}
{{- $filters := (.Files.Get "files/filters.json" | fromJsonArray) }}
{{- $extProc := (last $filters).typed_config }}
{{- /* Istio's name for a cluster is not a valid authority. */}}
{{- $_ := set $extProc.grpc_service "envoy_grpc" (dict "cluster_name" (printf "outbound|%d||%s" (int $v.ports.grpc) $host) "authority" $host) }}
{{- with include "guardrails.metadataNamespaces" . | fromJsonArray }}
  {{- $_ := set $extProc.metadata_options "forwarding_namespaces" (dict "untyped" .) }}
{{- end }}
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
{{ include "guardrails.metadata" (dict "root" . "namespace" $v.istio.gateway.namespace) }}
spec:
  workloadSelector: {labels: {{ toJson $v.istio.gateway.selector }}}
  configPatches:
    {{- range $filters }}
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener: {filterChain: {filter: {name: {{ $manager }}, subFilter: {name: envoy.filters.http.router}}}}
      patch:
        operation: INSERT_BEFORE
        value: {{- toYaml . | nindent 10 }}
    {{- end }}
    # For the retraction trailer to reach HTTP/1.1 clients.
    - applyTo: NETWORK_FILTER
      match:
        context: GATEWAY
        listener: {filterChain: {filter: {name: {{ $manager }}}}}
      patch:
        operation: MERGE
        value:
          name: {{ $manager }}
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
            http_protocol_options: {enable_trailers: true}
{{- end }}
