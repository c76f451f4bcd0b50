"""The provider and the client of every call, in one event loop."""

import asyncio
import json
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import aiohttp
from aiohttp import web

from benchmarks.soak.script import Plot, Script, Wrong
from tests.support.play import chat_chunk

HANG_S = 120
FIREHOSE = "/firehose/v1/chat/completions"
JUDGED_AGENT = "judged"
_STALL_S = 3
_PACE_S = 0.02


class Ends:
    #: The provider's.
    url: str

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self.session = session
        self.outcomes: Counter[str] = Counter()
        self.failures: list[str] = []
        #: The earliest and the latest that the sidecar can have ended each call that must be in the journal.
        self.answered: dict[int, tuple[float, float]] = {}
        #: While this is clear, each stream stops half-way, and counts as `waiting`.
        self.may_go_on = asyncio.Event()
        self.may_go_on.set()
        self.waiting = 0
        self.firehose_bytes = 0
        self._scripts: dict[int, Script] = {}
        self._excused_until: dict[str, float] = {}

    @contextmanager
    def excusing(self, *outcomes: str) -> Iterator[None]:
        """A call that overlaps this block may end in these ways."""
        self._excused_until |= dict.fromkeys(outcomes, float("inf"))
        try:
            yield
        finally:
            self._excused_until |= dict.fromkeys(outcomes, time.monotonic())

    async def provide(self, request: web.Request) -> web.StreamResponse:
        script = self._scripts.get(int(request.headers["x-request-id"]))
        if script is None:
            return web.Response(status=410)
        script.receive(await request.text())
        if script.streamed:
            events, kind = script.wire.stream(script.answer()), script.wire.stream_type
        else:
            answer = script.wire.answer(script.answer())
            events, kind = [answer if isinstance(answer, bytes) else json.dumps(answer).encode()], "application/json"
        response = web.StreamResponse(headers={"content-type": kind})
        with suppress(ConnectionError):
            await response.prepare(request)
            await self._write(script, b"".join(events), len(events), request, response)
        return response

    async def _write(
        self, script: Script, body: bytes, pieces: int, request: web.Request, response: web.StreamResponse
    ) -> None:
        """The cuts fall anywhere, not between events."""
        chance = random.Random(script.number)
        cuts = sorted(chance.sample(range(1, len(body)), 4 if script.large else pieces // 2 + 1))
        trouble = chance.choice(cuts)
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            if start == trouble and script.plot is Plot.UPSTREAM_DIES:
                request.transport.abort()
                return
            if start == trouble and script.plot is Plot.UPSTREAM_STALLS:
                await asyncio.sleep(_STALL_S)
            if start == cuts[len(cuts) // 2] and not self.may_go_on.is_set():
                self.waiting += 1
                await self.may_go_on.wait()
            await response.write(body[start:end])
            await asyncio.sleep(_PACE_S)

    async def gush(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        event = chat_chunk("on and on " * 1000)
        await response.prepare(request)
        with suppress(ConnectionError):
            while True:
                await response.write(event)
                self.firehose_bytes += len(event)
                await asyncio.sleep(0)
        return response

    async def call(self, url: str, script: Script, patience_s: float = HANG_S) -> None:
        self._scripts[script.number], began = script, time.monotonic()
        try:
            async with asyncio.timeout(patience_s):
                outcome = await self._exchange(url, script)
            if script.complaint:
                raise Wrong(script.complaint)
            if outcome not in _allowed(script) and self._excused_until.get(outcome, 0) < began:
                raise Wrong(f"it ended as {outcome}")
        except (Wrong, TimeoutError, ValueError) as error:
            outcome = "WRONG"
            form = "stream" if script.streamed else "whole"
            self.failures.append(f"call {script.number} ({script.dialect}, {form}, {script.plot}): {error!r}")
        del self._scripts[script.number]
        self.outcomes[outcome] += 1
        if outcome in ("answered", "stopped"):
            now = time.monotonic()
            self.answered[script.number] = now - _STALL_S * (script.plot is Plot.CLIENT_STALLS), now

    async def _exchange(self, url: str, script: Script) -> str:
        headers = {"x-request-id": str(script.number)}
        headers |= {"x-agent-id": JUDGED_AGENT} if script.plot is Plot.JUDGED else {}
        body, cut_short = b"", None
        try:
            async with self.session.post(url + script.path, json=script.request(), headers=headers) as response:
                if response.status >= 500:
                    return "overloaded" if "retry-after" in response.headers else "broken"
                if script.plot is Plot.CLIENT_STALLS:
                    await asyncio.sleep(_STALL_S)
                async for data in response.content.iter_any():
                    body += data
                    if script.plot is Plot.CLIENT_VANISHES and script.streamed:
                        response.close()
                        cut_short = "left"
                        break
        except aiohttp.ClientError:
            cut_short = "broken"
        if cut_short and not script.streamed:
            return cut_short
        text, stopped = script.read(body)
        if not (cut_short or stopped) and text != script.expected():
            raise Wrong(f"the answer ended cleanly after {text!r}")
        return cut_short or ("stopped" if stopped else "answered")


def _allowed(script: Script) -> tuple[str, ...]:
    return {
        Plot.BANNED_ANSWER: ("stopped",),
        Plot.CLIENT_VANISHES: ("left", "answered"),
        Plot.UPSTREAM_DIES: ("broken",),
    }.get(script.plot, ("answered",))


@asynccontextmanager
async def open_ends() -> AsyncIterator[Ends]:
    connector, patience = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
    async with aiohttp.ClientSession(connector=connector, timeout=patience) as session:
        ends = Ends(session)
        app = web.Application()
        app.add_routes([web.post(FIREHOSE, ends.gush), web.post("/{path:.*}", ends.provide)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        ends.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield ends
        finally:
            await runner.cleanup()
