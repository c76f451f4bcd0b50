"""The Grafana dashboards, as tables of panels. `python -m deploy.generate` writes their JSON."""

import re
from typing import Any, NamedTuple

Json = dict[str, Any]

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID = 24
_COLOURS = {
    "passed": "green",
    "not_evaluated": "#8e8e8e",
    "flagged": "yellow",
    "redacted": "blue",
    "blocked": "red",
    "retracted": "orange",
    "halted": "purple",
}
_REDUCE = {"reduceOptions": {"calcs": ["lastNotNull"], "fields": "", "values": False}}
_OPTIONS: dict[str, Json] = {
    "stat": _REDUCE | {"colorMode": "value", "graphMode": "none"},
    "bargauge": _REDUCE | {"orientation": "horizontal", "displayMode": "basic", "text": {"titleSize": 13}},
    "timeseries": {"legend": {"showLegend": True, "placement": "bottom"}, "tooltip": {"mode": "multi"}},
}


class Panel(NamedTuple):
    kind: str
    title: str
    description: str
    #: Each query, by its legend.
    queries: dict[str, str]
    unit: str = "short"
    stacked: bool = False
    #: Any value above zero is trouble.
    alarming: bool = False


def _series(metric: str, *matchers: str) -> str:
    per_agent = ['agent=~"$agent"'] if metric in ("decisions_total", "limit_trips_total") else []
    return f"""guardrails_{metric}{{{", ".join(['namespace=~"$namespace", job=~"$job"', *per_agent, *matchers])}}}"""


def _sum(expression: str, by: str) -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def rate(metric: str, *matchers: str, by: str = "") -> str:
    return _sum(f"rate({_series(metric, *matchers)}[$__rate_interval])", by)


def total(metric: str, *matchers: str, by: str = "") -> str:
    return f"round({_sum(f'increase({_series(metric, *matchers)}[$__range])', by)})"


def quantiles(histogram: str, by: str = "") -> dict[str, str]:
    buckets = rate(f"{histogram}_bucket", by=f"le, {by}" if by else "le")
    prefix = f"{{{{{by}}}}} " if by else ""
    return {f"{prefix}p{share}": f"histogram_quantile({share / 100}, {buckets})" for share in (50, 99)}


def stat(title: str, description: str, query: str, *, alarming: bool = False) -> Panel:
    return Panel("stat", title, description, {title: query}, alarming=alarming)


def ranking(title: str, description: str, legend: str, query: str) -> Panel:
    return Panel("bargauge", title, description, {legend: f"sort_desc(topk(10, {query} > 0))"})


def graph(title: str, description: str, queries: dict[str, str], unit: str, *, stacked: bool = False) -> Panel:
    return Panel("timeseries", title, description, queries, unit, stacked)


_ENFORCED, _WATCHED = 'enforced="true"', 'enforced="false"'
_FIRED, _UNCHECKED = 'outcome!="not_evaluated"', 'outcome="not_evaluated"'
_WOULD_ACT = 'outcome=~"redacted|blocked|retracted|halted"'

OVERVIEW = [
    [
        stat("Exchanges", "Requests with their responses, of all agents.", total("requests_total")),
        stat("Redacted", "Exchanges with a mask or a stand-in.", total("requests_total", 'outcome="redacted"')),
        stat("Blocked", "Refused, withheld or retracted.", total("requests_total", 'outcome=~"blocked|retracted"')),
        stat("Halted", "Stopped by the loop guard or an agent limit.", total("requests_total", 'outcome="halted"')),
        stat("Would have acted", "Decisions only recorded.", total("decisions_total", _WATCHED, _WOULD_ACT)),
        stat("Not evaluated", "Controls that could not run.", total("decisions_total", _UNCHECKED), alarming=True),
    ],
    [
        graph(
            "Traffic by outcome",
            "Each exchange counts once, under its strongest outcome. All agents.",
            {"{{outcome}}": rate("requests_total", by="outcome")},
            "reqps",
            stacked=True,
        ),
        graph(
            "Traffic by API",
            "The dialect that each exchange was read as. All agents.",
            {"{{dialect}}": rate("requests_total", by="dialect") + " > 0"},
            "reqps",
            stacked=True,
        ),
    ],
    [
        graph(
            "What monitor mode would have done",
            "Decisions of monitor_only agents, shadowed controls and a shadow loop guard.",
            {"{{check}} {{outcome}}": rate("decisions_total", _WATCHED, _WOULD_ACT, by="check, outcome") + " > 0"},
            "ops",
            stacked=True,
        ),
        ranking(
            "Top checks",
            "Enforced decisions in the chosen time.",
            "{{check}} at {{stage}}, {{outcome}}",
            total("decisions_total", _ENFORCED, _FIRED, by="check, stage, outcome"),
        ),
        ranking(
            "Top agents",
            "All decisions in the chosen time. Agents that the policy does not name are `other`.",
            "{{agent}}",
            total("decisions_total", _FIRED, by="agent"),
        ),
    ],
    [
        graph(
            "Halts",
            "multi_agent_guard is the loop guard.",
            {"{{agent}} {{check}}": rate("decisions_total", _ENFORCED, 'outcome="halted"', by="agent, check") + " > 0"},
            "ops",
        ),
        graph(
            "Agent limits",
            "Budgets, rates and breakers that tripped.",
            {"{{agent}} {{limit}}": rate("limit_trips_total", _ENFORCED, by="agent, limit") + " > 0"},
            "ops",
        ),
        graph(
            "Not evaluated",
            "A judge that timed out, a check that failed, or a body that could not be read.",
            {"{{check}}": rate("decisions_total", _UNCHECKED, by="check")},
            "ops",
        ),
    ],
]

HEALTH = [
    [
        stat("Sidecars", "Those that Prometheus reaches.", f"count({_series('open_streams')})"),
        stat("Errors", "Exchanges that the sidecar broke off.", total("errors_total"), alarming=True),
        stat("Worker restarts", "Each cuts that worker's streams.", total("worker_restarts_total"), alarming=True),
        stat("Rows lost", "Decisions that the journal lacks.", total("journal_lost_total"), alarming=True),
        stat("Reload failed", "1 while the file is invalid.", f"max({_series('policy_reload_failed')})", alarming=True),
        stat("Dropped controls", "Saved but invalid.", f"max({_series('policy_dropped_controls')})", alarming=True),
    ],
    [
        graph(
            "Added latency",
            "From the end of a whole body to its release, judges included.",
            quantiles("added_latency_seconds", "direction"),
            "s",
        ),
        graph("Hold-back", "The most characters that a stream held at once.", quantiles("hold_back_chars"), "short"),
    ],
    [
        graph(
            "Judges' latency", "One call to a judge, hook or model.", quantiles("remote_check_seconds", "check"), "s"
        ),
        graph("Judges' tokens", "Each second.", {"{{kind}}": rate("judge_tokens_total", by="kind")}, "short"),
        graph(
            "Verdict cache",
            "A hit saves a call.",
            {"{{result}}": rate("verdict_cache_total", by="result")},
            "ops",
            stacked=True,
        ),
    ],
    [
        graph("Open streams", "Exchanges in progress.", {"{{instance}}": _series("open_streams")}, "short"),
        graph("Bodies in memory", "Over a sidecar's workers.", {"{{instance}}": _series("buffered_bytes")}, "bytes"),
        graph(
            "Policy version",
            "Processes that run each. Two versions for long means that a reload has not reached them all.",
            {"{{version}}": _sum(_series("policy_info"), "version") + " > 0"},
            "short",
            stacked=True,
        ),
    ],
    [
        graph("Journal backlog", "Rows not yet written.", {"{{instance}}": _series("journal_backlog")}, "short"),
        graph(
            "Journal rows",
            "Written to the store, or dropped.",
            {"written": rate("journal_written_total"), "lost": rate("journal_lost_total")},
            "ops",
        ),
        graph("Webhooks", "Deliveries, by result.", {"{{result}}": rate("webhooks_total", by="result")}, "ops"),
    ],
]


def _fields(panel: Panel) -> Json:
    defaults: Json = {"unit": panel.unit, "min": 0}
    if panel.kind == "timeseries":
        stacking = {"mode": "normal" if panel.stacked else "none"}
        defaults["custom"] = {"fillOpacity": 40 if panel.stacked else 0, "stacking": stacking}
    else:
        steps: list[Json] = [{"color": "green" if panel.alarming else "blue", "value": None}]
        steps += [{"color": "red", "value": 1}] * panel.alarming
        defaults |= {"color": {"mode": "thresholds"}, "thresholds": {"mode": "absolute", "steps": steps}}
    if panel.kind == "bargauge":
        # Grafana hides the name of a lone bar unless it is set.
        (legend,) = panel.queries
        defaults |= {"displayName": re.sub(r"\{\{(\w+)}}", r"${__field.labels.\1}", legend), "noValue": "None"}
    overrides = [
        {
            "matcher": {"id": "byName", "options": outcome},
            "properties": [{"id": "color", "value": {"mode": "fixed", "fixedColor": colour}}],
        }
        for outcome, colour in _COLOURS.items()
        if "{{outcome}}" in panel.queries
    ]
    return {"defaults": defaults, "overrides": overrides}


def _panel(panel: Panel, number: int, place: Json) -> Json:
    over_time = panel.kind == "timeseries"
    # Grafana's rate window is at least four of these steps, and must hold two scrapes.
    timing = {"interval": "30s", "range": over_time, "instant": not over_time}
    targets = [
        {"refId": name, "expr": query, "legendFormat": legend, **timing}
        for name, (legend, query) in zip("ABCD", panel.queries.items(), strict=False)
    ]
    return {
        "id": number,
        "type": panel.kind,
        "title": panel.title,
        "description": panel.description,
        "gridPos": place,
        "datasource": _SOURCE,
        "targets": targets,
        "fieldConfig": _fields(panel),
        "options": _OPTIONS[panel.kind],
    }


def _variable(label: str, series: str) -> Json:
    return {
        "name": label,
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({series}, {label})",
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        # This also matches series that lack the label, as all do `namespace` outside Kubernetes.
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def _dashboard(name: str, rows: list[list[Panel]], **variables: str) -> Json:
    panels: list[Json] = []
    top = 0
    for row in rows:
        width, height = _GRID // len(row), 4 if row[0].kind == "stat" else 8
        for column, panel in enumerate(row):
            panels.append(_panel(panel, len(panels) + 1, {"x": column * width, "y": top, "w": width, "h": height}))
        top += height
    variables = dict.fromkeys(("namespace", "job"), "guardrails_open_streams") | variables
    source = {"name": "datasource", "type": "datasource", "query": "prometheus"}
    return {
        "uid": f"guardrails-{name}",
        "title": f"Guardrails {name}",
        "tags": ["guardrails"],
        "schemaVersion": 39,
        "time": {"from": "now-1h", "to": "now"},
        "refresh": "30s",
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "tags": ["guardrails"], "keepTime": True, "includeVars": True}],
        "templating": {"list": [source, *(_variable(*each) for each in variables.items())]},
        "panels": panels,
    }


def dashboards() -> dict[str, Json]:
    """Each dashboard, by its uid."""
    both = _dashboard("overview", OVERVIEW, agent="guardrails_decisions_total"), _dashboard("health", HEALTH)
    return {each["uid"]: each for each in both}
