"""Envoy's configuration as plain data: the one source for `proxy`, `envoy-config` and the files in envoy/.

docs/envoy.md gives the reason for each setting that guarding depends on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from extproc.cli.addresses import Address, Upstream, is_ip
from extproc.cli.failure import CommandError

Config = dict[str, Any]

FULL_DUPLEX = "FULL_DUPLEX_STREAMED"
SIDECAR_CLUSTER = "extproc"
STAT_PREFIX = "guarded"
#: Where Envoy's own image keeps the system's roots.
IMAGE_CA_FILE = "/etc/ssl/certs/ca-certificates.crt"

_MIB = 1 << 20
_MAX_OPEN = 50_000
#: A reasoning model can be silent for many minutes, and so can a call that waits for approval.
_IDLE = "3600s"
_ACCESS_LOG = {
    "time": "%START_TIME%",
    "request_id": "%REQ(X-REQUEST-ID)%",
    "method": "%REQ(:METHOD)%",
    # Without the query, where Gemini's clients put their key.
    "path": "%PATH(NQ:PATH)%",
    "status": "%RESPONSE_CODE%",
    "flags": "%RESPONSE_FLAGS%",
    "duration_ms": "%DURATION%",
    "bytes_received": "%BYTES_RECEIVED%",
    "bytes_sent": "%BYTES_SENT%",
    "upstream": "%UPSTREAM_CLUSTER%",
    "guardrails": "%DYNAMIC_METADATA(guardrails)%",
}


@dataclass(frozen=True)
class EnvoyOptions:
    listen: Address
    upstreams: Sequence[Upstream]
    #: One for each worker. With none, Envoy is a plain proxy, which benchmarks compare against.
    sidecars: Sequence[Address]
    admin: Address | None = None
    request_body_mode: str = FULL_DUPLEX
    response_body_mode: str = FULL_DUPLEX
    #: Dynamic metadata that the policy's `identity` reads.
    metadata_namespaces: Sequence[str] = ()
    retraction_trailer: bool = True
    access_log: bool = False
    ca_file: str = IMAGE_CA_FILE
    max_body_bytes: int = 32 * _MIB


def _typed(message: str, /, **fields: Any) -> Config:
    return {"@type": f"type.googleapis.com/envoy.extensions.{message}", **fields}


def _extension(name: str, message: str, /, **fields: Any) -> Config:
    return {"name": f"envoy.{name}", "typed_config": _typed(message, **fields)}


def _http_filter(name: str, message: str, /, **fields: Any) -> Config:
    return _extension(f"filters.http.{name}", f"filters.http.{name}.v3.{message}", **fields)


def _address(address: Address) -> Config:
    if address.path:
        return {"pipe": {"path": address.path}}
    return {"socket_address": {"address": address.host, "port_value": address.port}}


def _trailer_filters() -> list[Config]:
    """ext_proc cannot create trailers. The limiter opens a block of them, and the mutation fills it."""
    mark = {"key": "x-guardrails-retract", "value": "%DYNAMIC_METADATA(guardrails:retract)%"}
    mutations = [
        {"append": {"header": mark, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"}},
        {"remove": "bandwidth-response-delay-ms"},
        {"remove": "bandwidth-response-filter-delay-ms"},
    ]
    return [
        _http_filter("header_mutation", "HeaderMutation", mutations={"response_trailers_mutations": mutations}),
        _http_filter(
            "bandwidth_limit",
            "BandwidthLimit",
            stat_prefix="guardrails_trailer",
            enable_mode="RESPONSE",
            limit_kbps=4_000_000_000,
            enable_response_trailers=True,
        ),
    ]


def _ext_proc(options: EnvoyOptions) -> Config:
    service: Config = {"envoy_grpc": {"cluster_name": SIDECAR_CLUSTER, "authority": SIDECAR_CLUSTER}}
    if len(options.sidecars) > 1:
        # Only a stream that no worker has seen is tried again.
        service["retry_policy"] = {
            "retry_on": "connect-failure,refused-stream",
            "num_retries": len(options.sidecars),
            "retry_back_off": {"base_interval": "0.005s"},
            "retry_host_predicate": [
                _extension(
                    "retry_host_predicates.previous_hosts",
                    "retry.host.previous_hosts.v3.PreviousHostsPredicate",
                )
            ],
            "host_selection_retry_max_attempts": len(options.sidecars),
        }
    metadata: Config = {"receiving_namespaces": {"untyped": ["guardrails"]}}
    if options.metadata_namespaces:
        metadata["forwarding_namespaces"] = {"untyped": sorted(options.metadata_namespaces)}
    return _http_filter(
        "ext_proc",
        "ExternalProcessor",
        grpc_service=service,
        failure_mode_allow=False,
        processing_mode={
            "request_header_mode": "SEND",
            "request_body_mode": options.request_body_mode,
            "request_trailer_mode": "SEND",
            "response_header_mode": "SEND",
            "response_body_mode": options.response_body_mode,
            "response_trailer_mode": "SEND",
        },
        message_timeout=_IDLE,
        allow_content_length_header=True,
        metadata_options=metadata,
    )


def guard_filters(options: EnvoyOptions) -> list[Config]:
    """The HTTP filters that go just before the router."""
    if not options.sidecars:
        return []
    return [*(_trailer_filters() if options.retraction_trailer else ()), _ext_proc(options)]


def _cluster(name: str, addresses: Sequence[Address], dns_type: str, **protocol: Any) -> Config:
    named = any(address.host and not is_ip(address.host) for address in addresses)
    endpoints = [{"endpoint": {"address": _address(address)}} for address in addresses]
    limits = ("max_connections", "max_pending_requests", "max_requests", "max_retries")
    options = "upstreams.http.v3.HttpProtocolOptions"
    return {
        "name": name,
        **({"type": dns_type, "dns_lookup_family": "V4_PREFERRED"} if named else {"type": "STATIC"}),
        "connect_timeout": "10s",
        "load_assignment": {"cluster_name": name, "endpoints": [{"lb_endpoints": endpoints}]},
        "circuit_breakers": {"thresholds": [dict.fromkeys(limits, _MAX_OPEN)]},
        "typed_extension_protocol_options": {f"envoy.extensions.{options}": _typed(options, **protocol)},
    }


def sidecar_cluster(sidecars: Sequence[Address]) -> Config:
    # A stalled stream keeps its window, so the connection's must be far larger or it would stall the rest.
    http2 = {"initial_stream_window_size": _MIB, "initial_connection_window_size": 1024 * _MIB}
    cluster = _cluster(SIDECAR_CLUSTER, sidecars, "STRICT_DNS", explicit_http_config={"http2_protocol_options": http2})
    if len(sidecars) > 1:
        cluster["health_checks"] = [
            {
                "grpc_health_check": {},
                "timeout": "5s",
                "interval": "1s",
                "no_traffic_interval": "1s",
                "unhealthy_interval": "0.25s",
                "unhealthy_threshold": 1,
                "healthy_threshold": 1,
            }
        ]
        # One broken connection takes a worker out until its next good health check.
        cluster["outlier_detection"] = {
            "split_external_local_origin_errors": True,
            "consecutive_local_origin_failure": 1,
            "enforcing_success_rate": 0,
            "enforcing_local_origin_success_rate": 0,
            "max_ejection_percent": 100,
            "base_ejection_time": "1s",
        }
        # By default Envoy ignores health once half the endpoints are down.
        cluster["common_lb_config"] = {"healthy_panic_threshold": {"value": 1}}
    return cluster


def _tls(host: str, ca_file: str) -> Config:
    name = {"san_type": "IP_ADDRESS" if is_ip(host) else "DNS", "matcher": {"exact": host}}
    return _extension(
        "transport_sockets.tls",
        "transport_sockets.tls.v3.UpstreamTlsContext",
        **({} if is_ip(host) else {"sni": host}),
        common_tls_context={
            "tls_params": {"tls_maximum_protocol_version": "TLSv1_3"},
            "validation_context": {
                "trusted_ca": {"filename": ca_file},
                "match_typed_subject_alt_names": [name],
            },
        },
    )


def _upstream_cluster(name: str, upstream: Upstream, ca_file: str) -> Config:
    cluster = _cluster(
        name,
        [upstream.address],
        "LOGICAL_DNS",
        # Under the minute after which load balancers commonly drop an idle connection.
        common_http_protocol_options={"idle_timeout": "50s"},
        explicit_http_config={"http_protocol_options": {"enable_trailers": True}},
    )
    cluster["upstream_connection_options"] = {"tcp_keepalive": {"keepalive_time": 60}}
    if upstream.tls:
        cluster["transport_socket"] = _tls(upstream.address.host, ca_file)
    return cluster


def _routes(cluster: str, upstream: Upstream) -> list[Config]:
    action = {"cluster": cluster, "timeout": "0s", "host_rewrite_literal": upstream.authority}
    if not upstream.prefix and not upstream.base.strip("/"):
        return [{"match": {"prefix": "/"}, "route": action}]
    rewrites = (
        ({"path": upstream.prefix or "/"}, upstream.base or "/"),
        ({"prefix": upstream.prefix + "/"}, upstream.base.rstrip("/") + "/"),
    )
    return [{"match": match, "route": action | {"prefix_rewrite": path}} for match, path in rewrites]


def _connection_manager(options: EnvoyOptions, routes: list[Config]) -> Config:
    host = {
        "name": "all",
        "domains": ["*"],
        # The first says `http`, which makes some HTTPS servers redirect. The second names the client.
        "request_headers_to_remove": ["x-forwarded-proto", "x-envoy-external-address"],
        "routes": routes,
    }
    log = _extension(
        "access_loggers.stdout",
        "access_loggers.stream.v3.StdoutAccessLog",
        log_format={"json_format": _ACCESS_LOG},
    )
    return _extension(
        "filters.network.http_connection_manager",
        "filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix=STAT_PREFIX,
        stream_idle_timeout=_IDLE,
        request_headers_timeout="60s",
        # The sidecar and the upstream must see one path. A Bedrock ARN keeps its escaped slash.
        normalize_path=True,
        merge_slashes=True,
        path_with_escaped_slashes_action="KEEP_UNCHANGED",
        # No client counts as internal, so none can steer Envoy with `x-envoy-*` headers.
        use_remote_address=True,
        skip_xff_append=True,
        preserve_external_request_id=True,
        server_header_transformation="PASS_THROUGH",
        http_protocol_options={
            "enable_trailers": True,
            "accept_http_10": True,
            # Apache HttpClient offers this upgrade on plain connections, and Envoy would answer 403.
            "ignore_http_11_upgrade": [{"prefix": "TLS/"}],
        },
        upgrade_configs=[{"upgrade_type": "websocket"}],
        **({"access_log": [log]} if options.access_log else {}),
        route_config={"virtual_hosts": [host]},
        http_filters=[
            *guard_filters(options),
            _http_filter("router", "Router", suppress_envoy_headers=True, dynamic_stats=False),
        ],
    )


def bootstrap(options: EnvoyOptions) -> Config:
    """A whole configuration, for `envoy --config-path`."""
    if len({upstream.prefix for upstream in options.upstreams}) < len(options.upstreams):
        raise CommandError("two upstreams have the same prefix; write each as /PREFIX=URL")
    if options.listen.host and not is_ip(options.listen.host):
        raise CommandError(f"cannot listen on {options.listen}: Envoy needs an IP address, not a name")
    longest_first = sorted(options.upstreams, key=lambda upstream: -len(upstream.prefix))
    upstreams = {f"upstream{upstream.prefix}": upstream for upstream in longest_first}
    routes = [route for name, upstream in upstreams.items() for route in _routes(name, upstream)]
    clusters = [_upstream_cluster(name, upstream, options.ca_file) for name, upstream in upstreams.items()]
    if options.sidecars:
        clusters.append(sidecar_cluster(options.sidecars))
    # In full duplex a body flows through, and this only says when to slow its sender down.
    buffered = "BUFFERED" in options.request_body_mode + options.response_body_mode
    listener = {
        "name": STAT_PREFIX,
        "address": _address(options.listen),
        # Or a second Envoy on this port would start, and take half the traffic.
        "enable_reuse_port": False,
        "connection_balance_config": {"exact_balance": {}},
        "per_connection_buffer_limit_bytes": _MIB + (options.max_body_bytes if buffered else 0),
        "filter_chains": [{"filters": [_connection_manager(options, routes)]}],
    }
    connections = _extension(
        "resource_monitors.global_downstream_max_connections",
        "resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig",
        max_active_downstream_connections=_MAX_OPEN,
    )
    return {
        **({"admin": {"address": _address(options.admin)}} if options.admin else {}),
        "static_resources": {"listeners": [listener], "clusters": clusters},
        "overload_manager": {"resource_monitors": [connections]},
        # Each second. Otherwise Envoy keeps for good whatever its largest burst took.
        "memory_allocator_manager": {"bytes_to_release": _MIB},
    }
