# Printed by `extproc envoy-config --part filters`, for an Envoy that you already run.
# Put these filters, in this order, just before the router, and add the cluster.
http_filters:
- name: envoy.filters.http.header_mutation
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
    mutations:
      response_trailers_mutations:
      - append:
          header:
            key: x-guardrails-retract
            value: '%DYNAMIC_METADATA(guardrails:retract)%'
          append_action: OVERWRITE_IF_EXISTS_OR_ADD
      - remove: bandwidth-response-delay-ms
      - remove: bandwidth-response-filter-delay-ms
- name: envoy.filters.http.bandwidth_limit
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.filters.http.bandwidth_limit.v3.BandwidthLimit
    stat_prefix: guardrails_trailer
    enable_mode: RESPONSE
    limit_kbps: 4000000000
    enable_response_trailers: true
- name: envoy.filters.http.ext_proc
  typed_config:
    '@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
    grpc_service:
      envoy_grpc:
        cluster_name: extproc
        authority: extproc
    failure_mode_allow: false
    processing_mode:
      request_header_mode: SEND
      request_body_mode: FULL_DUPLEX_STREAMED
      request_trailer_mode: SEND
      response_header_mode: SEND
      response_body_mode: FULL_DUPLEX_STREAMED
      response_trailer_mode: SEND
    message_timeout: 3600s
    allow_content_length_header: true
    metadata_options:
      receiving_namespaces:
        untyped:
        - guardrails
clusters:
- name: extproc
  type: STATIC
  connect_timeout: 10s
  load_assignment:
    cluster_name: extproc
    endpoints:
    - lb_endpoints:
      - endpoint:
          address:
            socket_address:
              address: 127.0.0.1
              port_value: 9002
  circuit_breakers:
    thresholds:
    - max_connections: 50000
      max_pending_requests: 50000
      max_requests: 50000
      max_retries: 50000
  typed_extension_protocol_options:
    envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
      '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
      explicit_http_config:
        http2_protocol_options:
          initial_stream_window_size: 1048576
          initial_connection_window_size: 1073741824
