# Printed by `extproc envoy-config`. Run it with `envoy -c FILE`, beside `extproc serve`.
static_resources:
  listeners:
  - name: guarded
    address:
      socket_address:
        address: 127.0.0.1
        port_value: 8080
    enable_reuse_port: false
    connection_balance_config:
      exact_balance: {}
    per_connection_buffer_limit_bytes: 1048576
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: guarded
          stream_idle_timeout: 3600s
          request_headers_timeout: 60s
          normalize_path: true
          merge_slashes: true
          path_with_escaped_slashes_action: KEEP_UNCHANGED
          use_remote_address: true
          skip_xff_append: true
          preserve_external_request_id: true
          server_header_transformation: PASS_THROUGH
          http_protocol_options:
            enable_trailers: true
            accept_http_10: true
            ignore_http_11_upgrade:
            - prefix: TLS/
          upgrade_configs:
          - upgrade_type: websocket
          route_config:
            virtual_hosts:
            - name: all
              domains:
              - '*'
              request_headers_to_remove:
              - x-forwarded-proto
              - x-envoy-external-address
              routes:
              - match:
                  prefix: /
                route:
                  cluster: upstream
                  timeout: 0s
                  host_rewrite_literal: 127.0.0.1:8000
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
          - name: envoy.filters.http.router
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              suppress_envoy_headers: true
              dynamic_stats: false
  clusters:
  - name: upstream
    type: STATIC
    connect_timeout: 10s
    load_assignment:
      cluster_name: upstream
      endpoints:
      - lb_endpoints:
        - endpoint:
            address:
              socket_address:
                address: 127.0.0.1
                port_value: 8000
    circuit_breakers:
      thresholds:
      - max_connections: 50000
        max_pending_requests: 50000
        max_requests: 50000
        max_retries: 50000
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        common_http_protocol_options:
          idle_timeout: 50s
        explicit_http_config:
          http_protocol_options:
            enable_trailers: true
    upstream_connection_options:
      tcp_keepalive:
        keepalive_time: 60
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
overload_manager:
  resource_monitors:
  - name: envoy.resource_monitors.global_downstream_max_connections
    typed_config:
      '@type': type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
      max_active_downstream_connections: 50000
memory_allocator_manager:
  bytes_to_release: 1048576
