"""The faults that strike while the traffic flows. Each checks that it struck, and that it is over."""

import asyncio
import os
import signal
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import closing, suppress

import aiohttp

from benchmarks.soak.ends import FIREHOSE, JUDGED_AGENT, Ends
from benchmarks.soak.script import BANNED, BLOCK_MESSAGE, Wrong
from tests.support.disk import full_disk
from tests.support.judge import ScriptedJudge
from tests.support.play import CHAT, chat, control
from tests.support.stack import Stack, eventually

MAX_BUFFERED_BYTES = 2 << 20
_LASTS_S = 5
_MOST_TO_A_SLOW_READER = 64 << 20
_UNLIMITED = dict.fromkeys(("burst", "per_second", "root_messages", "daily_messages", "daily_chars"), 10**9)


def policy(revision: int = 0) -> dict:
    inbound = ["input", "retrieval", "tool_result"]
    controls = [
        control("pii", inbound, "pseudonymize"),
        control("secrets", inbound, "pseudonymize"),
        control("injection", inbound, "flag"),
        control("pii", "output", "redact"),
        control("secrets", "output", "redact"),
        control("denylist", "output", "block", terms=[BANNED, f"revision{revision}"]),
    ]
    judge = control("policy", ["input", "output"], "block", policy="Nothing forbidden may be said.", model="judge")
    return {
        "identity": {"agent": {"header": "x-agent-id"}},
        "block_message": BLOCK_MESSAGE,
        "controls": controls,
        "agents": {JUDGED_AGENT: {"controls": [*controls, judge]}},
        "limits": _UNLIMITED,
    }


class Faults:
    def __init__(self, stack: Stack, ends: Ends, judge: ScriptedJudge) -> None:
        self._stack, self._ends, self._judge = stack, ends, judge
        #: This worker is never stopped, so that its memory can be followed.
        self.survivor = stack.worker_pids[0]
        #: When a worker was killed, and with it the rows that it had not written.
        self.kills: list[float] = []
        self._revision = 0
        self.all: list[Callable[[], Awaitable[None]]] = [
            self.killed_worker,
            self.hung_judge,
            self.slow_reader,
            self.locked_store,
            self.bad_reload,
            self.terminated_worker,
            self.full_disk,
            self.too_much_buffered,
        ]

    async def _until(self, metric: str, holds: Callable[[float], bool], **labels: str) -> None:
        def condition() -> bool:
            time.sleep(0.3)
            return holds(self._stack.metric(metric, **labels))

        try:
            await asyncio.to_thread(eventually, condition, 60)
        except AssertionError:
            raise Wrong(f"{metric} did not reach the value that it should") from None

    async def _buffers_empty(self) -> None:
        await self._until("guardrails_buffered_bytes", lambda held: held < MAX_BUFFERED_BYTES // 2)

    async def _replace_worker(self, number: signal.Signals) -> None:
        restarts = await asyncio.to_thread(self._stack.metric, "guardrails_worker_restarts_total")
        os.kill(next(pid for pid in self._stack.worker_pids if pid != self.survivor), number)
        if number is signal.SIGKILL:
            self.kills.append(time.monotonic())
        await self._until("guardrails_worker_restarts_total", lambda now: now > restarts)
        # The supervisor and both workers.
        await self._until("guardrails_policy_info", lambda processes: processes == 3)
        await asyncio.sleep(_LASTS_S)

    async def killed_worker(self) -> None:
        with self._ends.excusing("broken"):
            await self._replace_worker(signal.SIGKILL)

    async def terminated_worker(self) -> None:
        with self._ends.excusing("broken"):
            await self._replace_worker(signal.SIGTERM)

    async def hung_judge(self) -> None:
        self._judge.calls.clear()
        self._judge.hang = True
        await asyncio.sleep(_LASTS_S)
        try:
            await asyncio.to_thread(eventually, lambda: any(call.cancelled for call in self._judge.calls))
        except AssertionError:
            raise Wrong("no call to the hung judge was cancelled") from None
        finally:
            self._judge.hang = False

    async def slow_reader(self) -> None:
        ends = self._ends
        ends.firehose_bytes = 0
        with ends.excusing("overloaded"):
            async with ends.session.post(self._stack.url + FIREHOSE, json=chat("go on")):
                await asyncio.sleep(_LASTS_S)
            await self._buffers_empty()
        if not 0 < ends.firehose_bytes < _MOST_TO_A_SLOW_READER:
            raise Wrong(f"{ends.firehose_bytes} bytes were taken for a client that reads nothing")

    async def _journal_waits(self) -> None:
        await asyncio.sleep(_LASTS_S)
        await self._until("guardrails_journal_backlog", lambda rows: rows > 50)

    async def locked_store(self) -> None:
        with closing(sqlite3.connect(self._stack.store, timeout=30, check_same_thread=False)) as connection:
            await asyncio.to_thread(connection.execute, "BEGIN EXCLUSIVE")
            await self._journal_waits()
        await self._until("guardrails_journal_backlog", lambda rows: rows < 20)

    async def full_disk(self) -> None:
        with full_disk(self._stack.worker_pids):
            await self._journal_waits()
        await self._until("guardrails_journal_backlog", lambda rows: rows < 20)

    async def bad_reload(self) -> None:
        self._stack.write_policy("controls: [{check: nonesuch")
        await self._until("guardrails_policy_reload_failed", bool)
        await asyncio.sleep(_LASTS_S)
        self._revision += 1
        await asyncio.to_thread(self._stack.set_policy, policy(self._revision))
        await self._until("guardrails_policy_reload_failed", lambda failed: not failed)

    async def too_much_buffered(self) -> None:
        ends = self._ends

        async def unending() -> AsyncIterator[bytes]:
            yield b" " * (MAX_BUFFERED_BYTES // 2)
            await asyncio.Event().wait()

        async def upload() -> None:
            with suppress(aiohttp.ClientError):
                async with ends.session.post(self._stack.url + CHAT, data=unending()):
                    pass

        refused = ends.outcomes["overloaded"]
        with ends.excusing("overloaded"):
            uploads = [asyncio.create_task(upload()) for _ in range(12)]
            await asyncio.sleep(_LASTS_S)
            for task in uploads:
                task.cancel()
            await self._buffers_empty()
        if ends.outcomes["overloaded"] == refused:
            raise Wrong("nothing was refused past the limit of buffered bytes")
