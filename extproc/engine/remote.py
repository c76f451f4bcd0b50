"""Ask the remote checks about texts, side by side and under one deadline."""

import asyncio
import hashlib
import inspect
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import cast
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from extproc import metrics
from extproc.checks.base import Check, Context, Finding, NotEvaluated
from extproc.engine.control import Control
from extproc.engine.memory import Memory
from extproc.engine.panel import checked

log = logging.getLogger(__name__)

_CALLS_AT_ONCE = 16
_FAN_OUT = 4
_VERDICTS = Memory[Sequence[Finding]](20_000)
_SERIALS = WeakKeyDictionary[Check, int]()
_next_serial = itertools.count().__next__
# A pool for each check, so that one that hangs takes no thread from anything else.
_POOLS = WeakKeyDictionary[Check, ThreadPoolExecutor]()


@dataclass(slots=True, eq=False)
class Ask:
    control: Control
    text: str
    context: Context
    findings: Sequence[Finding] | None = None
    #: Why there are no findings, while there are none.
    failure: str = "no answer before the deadline"

    def _key(self) -> bytes:
        check, context = self.control.check, self.context
        serial = _SERIALS.get(check) or _SERIALS.setdefault(check, _next_serial() + 1)
        scope = (context.caller, context.tool_name, context.author, context.part) if check.reads_context else ()
        sources = hash((*context.sources, *map(len, context.sources))) if check.whole_text else 0
        about = repr((serial, self.control.stage.value, context.model, scope, sources))
        return hashlib.blake2b(f"{about}\0{self.text}".encode("utf-8", "surrogatepass"), digest_size=16).digest()

    def recall(self) -> bool:
        if self.control.check.cacheable:
            self.findings = _VERDICTS.get(self._key())
            metrics.VERDICT_CACHE.labels("miss" if self.findings is None else "hit").inc()
        return self.findings is not None

    def learn(self, findings: Sequence[Finding]) -> None:
        self.findings = findings
        if self.control.check.cacheable:
            _VERDICTS.put(self._key(), findings, 1 + sum(3 + len(finding.mask) // 64 for finding in findings))


class Deadline:
    """Starts when it is first needed, and is shared by the rounds of one consultation."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._at: float | None = None

    def left(self) -> float:
        if self._at is None:
            self._at = time.monotonic() + self._seconds
        return self._at - time.monotonic()


async def answer(asks: Sequence[Ask], deadline: Deadline) -> None:
    """Fill in the asks. What is late is cancelled, and stays without findings."""
    by_control = defaultdict[Control, list[Ask]](list)
    for ask in asks:
        by_control[ask.control].append(ask)
    await asyncio.gather(*(_answer_for(control, own, deadline) for control, own in by_control.items()))


async def _answer_for(control: Control, asks: list[Ask], deadline: Deadline) -> None:
    check = control.check
    seconds = check.timeout_s or deadline.left()
    if seconds <= 0:
        return
    groups = [[ask] for ask in asks]
    if not check.cacheable:
        # A person is asked about each tool call, and once about all the texts of a message.
        message = [ask for ask in asks if ask.context.tool_name is None]
        groups = [group for group in groups if group[0].context.tool_name is not None] + [message] * bool(message)
    elif not (check.reports_spans or check.reads_context or check.in_process or check.whole_text):
        groups = [asks]
    slots = asyncio.Semaphore(_CALLS_AT_ONCE)
    try:
        async with asyncio.timeout(seconds):
            await asyncio.gather(*(_narrow(group, slots) for group in groups))
    except TimeoutError:
        pass


async def _narrow(asks: list[Ask], slots: asyncio.Semaphore) -> None:
    """Ask about several texts in one call. Only if that finds something, learn which text it is in."""
    last = asks[-1]
    try:
        async with slots:
            findings = await _call(last.control, "\n\n".join(ask.text for ask in asks), last.context)
    except NotEvaluated as error:
        for ask in asks:
            ask.failure = str(error)
        return
    if len(asks) == 1 or not findings or not last.control.check.cacheable:
        for ask in asks:
            ask.learn(findings)
        return
    # Until a text is cleared by itself, the verdict on them all stands for it.
    for ask in asks:
        ask.findings = findings
    size = -(-len(asks) // _FAN_OUT)
    await asyncio.gather(*(_narrow(asks[start : start + size], slots) for start in range(0, len(asks), size)))
    if not any(ask.findings for ask in asks):
        last.learn(findings)


async def _call(control: Control, text: str, context: Context) -> list[Finding]:
    check = control.check
    context = context if check.whole_text else replace(context, sources=())
    started = time.monotonic()
    try:
        if inspect.iscoroutinefunction(check.scan):
            findings = await check.scan(text, control.stage, context)
        else:
            if check not in _POOLS:
                _POOLS[check] = ThreadPoolExecutor(2 if check.in_process else _CALLS_AT_ONCE, check.name)
            loop = asyncio.get_running_loop()
            findings = await loop.run_in_executor(_POOLS[check], check.scan, text, control.stage, context)
        return checked(cast(Sequence[Finding], findings), len(text))
    except NotEvaluated:
        raise
    except Exception as error:
        log.exception("check %s failed", check.name)
        raise NotEvaluated(f"the check raised {type(error).__name__}") from None
    finally:
        metrics.REMOTE_LATENCY.labels(check.name).observe(time.monotonic() - started)
