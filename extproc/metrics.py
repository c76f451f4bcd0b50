"""Every Prometheus metric. No label takes a value that a client chooses.

Workers are processes, so `serve` sets PROMETHEUS_MULTIPROC_DIR before this module is imported.
cli/series.py starts the labelled series at zero. docs/observability.md lists every metric.
"""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
#: A judge may be given a minute, and a person who approves longer.
_REMOTE_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30, 60, 120)

REQUESTS = Counter("guardrails_requests", "Exchanges, by what happened to them.", ["dialect", "outcome"])
DECISIONS = Counter(
    "guardrails_decisions",
    "Controls that triggered or could not run.",
    ["agent", "stage", "check", "outcome", "enforced"],
)
ADDED_LATENCY = Histogram(
    "guardrails_added_latency_seconds",
    "Time from the end of a whole body to its release.",
    ["direction"],
    buckets=_SECONDS,
)
HOLD_BACK = Histogram(
    "guardrails_hold_back_chars",
    "The most characters that a stream had held at once.",
    buckets=(0, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 16384),
)
OPEN_STREAMS = Gauge("guardrails_open_streams", "Exchanges in progress.", multiprocess_mode="livesum")
BUFFERED_BYTES = Gauge("guardrails_buffered_bytes", "Body bytes in memory.", multiprocess_mode="livesum")
ERRORS = Counter("guardrails_errors", "Exchanges that were ended by a fault in the sidecar.")

REMOTE_LATENCY = Histogram(
    "guardrails_remote_check_seconds", "Time that a remote or model check took.", ["check"], buckets=_REMOTE_SECONDS
)
VERDICT_CACHE = Counter("guardrails_verdict_cache", "Look-ups of remote and model verdicts.", ["result"])
JUDGE_TOKENS = Counter("guardrails_judge_tokens", "Tokens that judges used.", ["kind"])

LIMIT_TRIPS = Counter("guardrails_limit_trips", "Agent limits that tripped.", ["agent", "limit", "enforced"])

JOURNAL_BACKLOG = Gauge("guardrails_journal_backlog", "Rows not yet written.", multiprocess_mode="livesum")
JOURNAL_WRITTEN = Counter("guardrails_journal_written", "Rows written to the store.")
JOURNAL_LOST = Counter("guardrails_journal_lost", "Rows that were dropped unwritten.")
WEBHOOKS = Counter("guardrails_webhooks", "Webhook deliveries.", ["result"])

POLICY_INFO = Gauge(
    "guardrails_policy_info", "Processes that run each policy version.", ["version"], multiprocess_mode="livesum"
)
POLICY_RELOAD_FAILED = Gauge(
    "guardrails_policy_reload_failed", "1 while the policy file is invalid.", multiprocess_mode="livemax"
)
POLICY_DROPPED_CONTROLS = Gauge(
    "guardrails_policy_dropped_controls",
    "Saved controls that no longer validate.",
    multiprocess_mode="livemax",
)
WORKER_RESTARTS = Counter("guardrails_worker_restarts", "Workers that died and were replaced.")
