"""One OpenTelemetry span for each exchange, made from its report. Only a worker that traces imports this."""

import logging
import os
from importlib import metadata
from typing import Any

from extproc.journal.journal import Journal
from extproc.vocabulary import Decision, Notice, Report

log = logging.getLogger(__name__)

_DISTRIBUTION = "extproc-guardrails"
_PROTOCOL = "http/protobuf"


class TracedJournal:
    """Spans leave in batches from a thread, and are dropped if the collector falls behind."""

    def __init__(self, journal: Journal) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace import SpanKind
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        version = metadata.version(_DISTRIBUTION)
        ours = Resource.create({"service.name": _DISTRIBUTION, "service.version": version})
        self._provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("extproc", version)
        self._propagator = TraceContextTextMapPropagator()
        self._kind = SpanKind.SERVER
        self._journal = journal

    def record(self, report: Report) -> None:
        self._journal.record(report)
        # Not `tracestate`: a client can write any text there, and it would be exported.
        parent = self._propagator.extract({"traceparent": report.traceparent or ""})
        span = self._tracer.start_span("guardrails", parent, self._kind, start_time=report.started_ns or None)
        if span.is_recording():
            span.set_attributes(_of_exchange(report))
            for decision in report.decisions:
                span.add_event("guardrails.decision", _of_decision(decision))
        span.end()

    def notify(self, notice: Notice) -> None:
        self._journal.notify(notice)

    def close(self) -> None:
        # The rows come first, since a collector that hangs may use up the time that is left.
        self._journal.close()
        self._provider.shutdown()


def _of_exchange(report: Report) -> dict[str, str]:
    return {
        "guardrails.request_id": report.request_id,
        "guardrails.dialect": report.dialect,
        "guardrails.outcome": report.outcome.value,
        "guardrails.agent": report.caller.label,
        "guardrails.policy_version": report.policy_version,
    }


def _of_decision(decision: Decision) -> dict[str, Any]:
    values = {
        "stage": decision.stage.value,
        "check": decision.check,
        "control": decision.control,
        "action": decision.action.value,
        "outcome": decision.outcome.value,
        "enforced": decision.enforced,
        "categories": decision.categories,
        "match_count": decision.match_count,
        "score": decision.score,
    }
    return {f"guardrails.{name}": value for name, value in values.items() if value is not None}


def traced(journal: Journal) -> Journal | TracedJournal:
    """A platform may set the variables for every pod, so traffic is still guarded where spans can't be sent."""
    if (os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") or _PROTOCOL) != _PROTOCOL:
        log.error("no spans are sent: OTEL_EXPORTER_OTLP_PROTOCOL must be %s", _PROTOCOL)
        return journal
    try:
        return TracedJournal(journal)
    except ImportError:
        log.error("no spans are sent: OTEL_EXPORTER_OTLP_ENDPOINT is set, but the extra `otel` is not installed")
        return journal
