"""Starts at zero the series that a policy can give rise to.

Prometheus's `increase` does not see the event that creates a series, and the first halt is the one to see.
The supervisor does this once for all the workers, since their counts are added to its zeros.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product

from extproc import metrics
from extproc.dialects.names import DIALECT_NAMES
from extproc.engine.control import Control
from extproc.exchange import looping
from extproc.limits import trips
from extproc.policy import AgentPolicy, Policy
from extproc.vocabulary import Action, Caller, Outcome, Stage

#: An agent has about 50 series. Those of further agents appear with their first event.
MAX_AGENTS = 50

_LIMITS = (*trips.KINDS, "fan_out")
_FIXED = (
    (metrics.REQUESTS, (DIALECT_NAMES, Outcome)),
    (metrics.VERDICT_CACHE, (("hit", "miss"),)),
    (metrics.JUDGE_TOKENS, (("prompt", "completion"),)),
    (metrics.WEBHOOKS, (("delivered", "retried", "failed", "dropped", "duplicate"),)),
)


def _outcomes(control: Control) -> Iterator[Outcome]:
    yield Outcome.NOT_EVALUATED
    if control.action is Action.FLAG:
        yield Outcome.FLAGGED
        return
    yield Outcome.REDACTED
    if control.action is Action.BLOCK:
        yield Outcome.BLOCKED
        if control.stage is Stage.OUTPUT:
            yield Outcome.RETRACTED


def _decisions(agent: AgentPolicy) -> Iterator[tuple[Stage, str, Outcome, bool]]:
    for controls in agent.controls.values():
        for control in controls:
            for outcome in _outcomes(control):
                yield control.stage, control.check.name, outcome, control.enforced
    enforced = not agent.monitor_only
    for stage in (Stage.INPUT, Stage.OUTPUT):
        yield stage, "body", Outcome.NOT_EVALUATED, enforced
    for outcome in (Outcome.NOT_EVALUATED, Outcome.FLAGGED, Outcome.BLOCKED, Outcome.HALTED):
        yield Stage.INPUT, trips.CHECK, outcome, enforced
    if agent.loop.mode != "off":
        yield Stage.INPUT, looping.CHECK, Outcome.HALTED, agent.loop.mode == "prod"


def _start_agent(name: str, agent: AgentPolicy) -> None:
    for stage, check, outcome, enforced in _decisions(agent):
        metrics.DECISIONS.labels(name, stage, check, outcome, str(enforced).lower())
    for limit in _LIMITS:
        metrics.LIMIT_TRIPS.labels(name, limit, str(not agent.monitor_only).lower())
    for controls in agent.controls.values():
        for control in controls:
            if any(check.remote for check in control.check.passes()):
                metrics.REMOTE_LATENCY.labels(control.check.name)


@lru_cache(maxsize=1)
def start_series(policy: Policy) -> None:
    """It returns at once if it has just been given this policy."""
    for metric, values in _FIXED:
        for labels in product(*values):
            metric.labels(*labels)
    for name, agent in [(Caller().label, policy.default), *islice(policy.agents.items(), MAX_AGENTS)]:
        if agent.enabled:
            _start_agent(name, agent)
