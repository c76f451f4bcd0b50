"""Spans, through an Envoy that traces, to an OTLP/HTTP receiver."""

import subprocess
import sys
import time

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from extproc.journal import Journal
from extproc.journal.spans import traced
from extproc.settings import Settings
from tests.support.client import post
from tests.support.play import chat, chat_answer, control, policy, user
from tests.support.stack import Sidecar, envoy_alone, eventually
from tests.support.upstream import Gate, Upstream, stream, whole

CHAT = "/v1/chat/completions"
POLICY = policy(control("pii", "input", "redact"), identity={"agent": {"header": "x-agent-id"}})


def spans(collector, service):
    batches = [ExportTraceServiceRequest.FromString(each.body) for each in collector.requests if each.complete]
    return [
        span
        for batch in batches
        for source in batch.resource_spans
        if attributes(source.resource)["service.name"] == service
        for scope in source.scope_spans
        for span in scope.spans
    ]


def attributes(thing):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in thing.attributes}


def tracing_to(collector):
    def edit(config):
        port = int(collector.url.rpartition(":")[2])
        endpoint = {"endpoint": {"address": {"socket_address": {"address": "127.0.0.1", "port_value": port}}}}
        assignment = {"cluster_name": "collector", "endpoints": [{"lb_endpoints": [endpoint]}]}
        config["static_resources"]["clusters"].append({"name": "collector", "load_assignment": assignment})
        tracer = {
            "@type": "type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig",
            "service_name": "envoy",
            "http_service": {
                "http_uri": {"uri": f"{collector.url}/v1/traces", "cluster": "collector", "timeout": "5s"}
            },
        }
        manager = config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
        manager["tracing"] = {"provider": {"name": "envoy.tracers.opentelemetry", "typed_config": tracer}}
        flush = {"name": "tests", "static_layer": {"tracing.opentelemetry.min_flush_spans": 1}}
        config["layered_runtime"] = {"layers": [flush]}

    return edit


@pytest.fixture(scope="module")
def traced_stack():
    with Upstream() as collector, Upstream() as upstream:
        collector.default = whole(b"")
        upstream.default = whole(chat_answer("Done."))
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": 50}
        with (
            Sidecar(POLICY, env=env) as sidecar,
            envoy_alone(upstream, sidecar.addresses, edit=tracing_to(collector)) as envoy,
        ):
            yield envoy.url + CHAT, collector, upstream


def our_span(collector, trace_id):
    def ours():
        return [each for each in spans(collector, "extproc-guardrails") if each.trace_id.hex() == trace_id]

    (span,) = eventually(ours)
    return span


@pytest.mark.parametrize("headers", [{}, {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}], ids=["envoy's", "client's"])
def test_the_span_is_a_child_of_envoys_whoever_began_the_trace(traced_stack, headers):
    url, collector, upstream = traced_stack
    started = time.time_ns()
    post(url, chat(user("I am kim@example.org")), headers=headers)
    span = our_span(collector, upstream.last.headers["traceparent"].split("-")[1])
    eventually(lambda: span.parent_span_id in {each.span_id for each in spans(collector, "envoy")})
    assert started < span.start_time_unix_nano < span.end_time_unix_nano
    assert {
        "guardrails.dialect": "openai_chat",
        "guardrails.outcome": "redacted",
        "guardrails.request_id": upstream.last.headers["x-request-id"],
    }.items() <= attributes(span).items()
    (decision,) = map(attributes, span.events)
    assert (decision["guardrails.check"], decision["guardrails.match_count"]) == ("pii", 1)


def test_a_span_holds_no_text_key_or_claimed_name_and_follows_the_traces_sampling(traced_stack):
    url, collector, _ = traced_stack
    unsampled, sampled = "12" * 16, "34" * 16
    headers = {"authorization": "Bearer canary", "x-agent-id": "canary", "tracestate": "vendor=canary"}
    for trace, flags in ((unsampled, "00"), (sampled, "01")):
        parent = {"traceparent": f"00-{trace}-{'cd' * 8}-{flags}"}
        post(f"{url}?key=canary", chat(user("canary@example.org")), headers=headers | parent)
    assert b"canary" not in our_span(collector, sampled).SerializeToString()
    assert unsampled not in {each.trace_id.hex() for each in spans(collector, "extproc-guardrails")}


def test_a_collector_that_hangs_holds_up_neither_traffic_nor_the_journal():
    gate = Gate()
    with Upstream() as collector, Upstream() as upstream:
        collector.default = stream(before=[gate])
        upstream.default = whole(chat_answer("Done."))
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": 1}
        with Sidecar(POLICY, env=env) as sidecar, envoy_alone(upstream, sidecar.addresses) as envoy:
            assert post(envoy.url + CHAT, chat(user("a@example.org"))).status == 200
            eventually(lambda: collector.requests)
            assert post(envoy.url + CHAT, chat(user("b@example.org")), timeout=5).status == 200
            eventually(lambda: len(sidecar.api("events")["events"]) == 2, 5)
            gate.open()


@pytest.mark.parametrize("cause", ["`otel` is not installed", "must be http/protobuf"])
def test_where_spans_cannot_be_sent_it_says_why_and_goes_on(monkeypatch, caplog, cause):
    if "otel" in cause:
        monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    else:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    journal = Journal(None, Settings())
    assert traced(journal) is journal
    assert cause in caplog.text


def test_a_worker_does_not_import_opentelemetry_by_itself():
    code = "import sys, extproc.cli.worker; print('opentelemetry' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
