"""What the exchanges of one worker share."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Protocol
from weakref import WeakKeyDictionary

import re2

from extproc import metrics
from extproc.dialects.segments import ANSWER, PERSON, RESULT
from extproc.engine.plan import Moment, Plan
from extproc.engine.window import gate_of
from extproc.exchange.commands import Side
from extproc.keyring import Keyring
from extproc.limits.limiter import Limiter
from extproc.policy import AgentPolicy, Policy
from extproc.settings import Settings
from extproc.vocabulary import Notice, Report, Traffic

_LATENCY = [metrics.ADDED_LATENCY.labels(side.name.lower()) for side in Side]


class Recorder(Protocol):
    """The journal. Only `close` may block."""

    def record(self, report: Report) -> None: ...

    def notify(self, notice: Notice) -> None: ...

    def close(self) -> None: ...


@dataclass(eq=False)
class Runtime:
    #: Returns the policy in force. An exchange keeps the one that it began with.
    policy: Callable[[], Policy]
    settings: Settings
    keyring: Keyring
    journal: Recorder
    #: None where there is no store, as in a replay.
    limiter: Limiter | None = None
    store_threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4, "limits"))
    #: Reports become spans, which need the trace that they join.
    traces: bool = False
    #: Body bytes that all exchanges hold.
    buffered_bytes: int = 0
    #: Seconds added to whole bodies, by side. A histogram is slow to update, so they wait here for `publish`.
    latencies: deque[tuple[Side, float]] = field(default_factory=lambda: deque(maxlen=50_000))
    _plans: WeakKeyDictionary[AgentPolicy, dict[Traffic, Plan]] = field(default_factory=WeakKeyDictionary)
    #: Kept until its successor is warm, so that the patterns that they share are not compiled again.
    _warm: Policy | None = None

    def plan(self, agent: AgentPolicy, traffic: Traffic) -> Plan:
        try:
            return self._plans[agent][traffic]
        except KeyError:
            plan = self._plans.setdefault(agent, {})[traffic] = plan_for(agent, traffic, self.keyring)
            return plan

    def publish(self) -> None:
        """Bring up to date the metrics that traffic does not wait for."""
        metrics.BUFFERED_BYTES.set(self.buffered_bytes)
        while self.latencies:
            side, seconds = self.latencies.popleft()
            _LATENCY[side].observe(seconds)

    def warm_up(self) -> None:
        """Compile the default policy's patterns, if it is new, so that no request pays for it."""
        if (policy := self.policy()) is self._warm:
            return
        retiring, self._warm = self._warm, policy
        plan = self.plan(policy.default, Traffic.MODEL)
        for kind in (PERSON, RESULT, ANSWER):
            plan.panel(kind, None, Moment.NEW).gate(b"")
        gate_of(plan.panel(ANSWER, None, Moment.DELTA))
        if retiring is not None:
            re2.purge()


def plan_for(agent: AgentPolicy, traffic: Traffic, keyring: Keyring) -> Plan:
    return Plan(
        agent.controls[traffic],
        keyring,
        fail_open=agent.fail_open,
        timeout_ms=agent.timeout_ms,
        retrieval_tools=agent.retrieval_tools,
        retrieval_tags=agent.retrieval_tags,
    )
