"""Much text is guarded in a thread, which has its exchange to itself. A scan is held at a gate, never timed."""

import asyncio
import json
import threading

import grpc
import pytest

from extproc.checks.http import close_sessions
from extproc.checks.pii import Pii
from extproc.engine.jobs import HEAVY_CHARS
from extproc.transport import ext_proc_pb2 as pb
from extproc.transport.server import Servicer
from tests.support.envoy_messages import body, chunk, headers
from tests.support.judge import ScriptedJudge
from tests.support.play import (
    CHAT,
    SSN,
    assistant,
    chat,
    chat_answer,
    chat_chunk,
    chat_stream,
    control,
    every,
    policy,
    runtime_for,
    streamed_text,
)

MASK = control("pii", ["input", "output"], "redact")
PADDING = "plain words here " * (HEAVY_CHARS // 16)
LONG = f"{PADDING}{SSN} is it. "
MASKED = f"{PADDING}[US_SSN] is it. "


class Scans:
    """Notes where `pii` scans, and holds the scans in threads while the gate is shut."""

    def __init__(self, monkeypatch):
        self.on_the_loop = []
        self.held, self.gate = threading.Event(), threading.Event()
        self.gate.set()
        scan = Pii.scan

        def watched(check, text, *more):
            if threading.current_thread().name.startswith("heavy"):
                self.held.set()
                assert self.gate.wait(20)
            else:
                self.on_the_loop.append(text)
            return scan(check, text, *more)

        monkeypatch.setattr(Pii, "scan", watched)

    async def until_held(self):
        assert await asyncio.to_thread(self.held.wait, 20)


@pytest.fixture
def scans(monkeypatch):
    scans = Scans(monkeypatch)
    yield scans
    scans.gate.set()


class Rpc:
    """One exchange. The response is JSON, or the chunks of a stream."""

    def __init__(self, servicer, request, response):
        self.replies, self.aborted = [], None
        self._inbox = asyncio.Queue()
        self._response = response
        self._inbox.put_nowait(headers("request", {":path": CHAT}))
        self._inbox.put_nowait(body("request", json.dumps(request).encode(), True))
        self.task = asyncio.create_task(servicer.process(None, self))

    async def read(self):
        return await self._inbox.get()

    async def write(self, data):
        self.replies.append(reply := pb.ProcessingResponse.FromString(data))
        if reply.HasField("request_body"):
            whole = isinstance(self._response, dict)
            pieces = [json.dumps(self._response).encode()] if whole else self._response
            media = "application/json" if whole else "text/event-stream"
            self._inbox.put_nowait(headers("response", {":status": "200", "content-type": media}))
            for place, piece in enumerate(pieces, 1):
                self._inbox.put_nowait(body("response", piece, place == len(pieces)))
        elif reply.HasField("response_body") and chunk(reply)[1]:
            self._inbox.put_nowait(grpc.aio.EOF)

    async def abort(self, code, _details):
        self.aborted = code

    def sent(self, side):
        return b"".join(chunk(reply)[0] for reply in self.replies if reply.HasField(f"{side}_body"))

    async def finish(self):
        await asyncio.wait_for(self.task, 20)
        return self


def cut(chunks):
    return every(1000, b"".join(chunks))


@pytest.mark.parametrize(
    ("request_", "response"),
    [
        (chat(LONG), chat_answer("ok")),
        (chat("hi"), chat_answer(LONG)),
        (chat("hi"), chat_stream(LONG)),
        (chat("hi"), cut(chat_stream(LONG))),
    ],
    ids=["request", "answer", "event", "event in pieces"],
)
def test_other_exchanges_go_on_during_a_long_scan(scans, request_, response):
    async def scenario():
        servicer = Servicer(runtime_for(policy(MASK)))
        scans.gate.clear()
        large = Rpc(servicer, request_, response)
        await scans.until_held()
        small = await Rpc(servicer, chat("hi"), chat_stream(f"it is {SSN}")).finish()
        assert (streamed_text(small.sent("response")), large.task.done()) == ("it is [US_SSN]", False)
        scans.gate.set()
        await large.finish()
        sent = large.sent("request") + large.sent("response")
        assert (b"[US_SSN]" in sent, SSN.encode() in sent, large.aborted) == (True, False, None)

    asyncio.run(scenario())


def test_a_request_whose_scans_prove_slow_moves_to_a_thread(scans, monkeypatch):
    monkeypatch.setattr("extproc.engine.request.perf_counter", lambda: 0.01 * len(scans.on_the_loop))
    said = [f"{number}: {SSN}" for number in range(5)]

    async def scenario():
        return await Rpc(Servicer(runtime_for(policy(MASK))), chat(*said), chat_answer("ok")).finish()

    assert asyncio.run(scenario()).sent("request").count(b"[US_SSN]") == 5
    assert scans.on_the_loop == said[:2]


def test_history_that_is_known_needs_no_thread(scans, monkeypatch):
    monkeypatch.setattr("extproc.engine.request.perf_counter", lambda: 0)

    async def scenario():
        servicer, history = Servicer(runtime_for(policy(MASK))), [LONG, assistant("ok")]
        await Rpc(servicer, chat(*history, "go on"), chat_answer("ok")).finish()
        rpc = await Rpc(servicer, chat(*history, f"and {SSN}"), chat_answer("ok")).finish()
        assert json.loads(rpc.sent("request")) == chat(MASKED, assistant("ok"), "and [US_SSN]")

    asyncio.run(scenario())
    assert scans.on_the_loop == [f"and {SSN}"]


def test_a_match_may_run_from_a_large_event_into_small_ones():
    async def scenario():
        response = chat_stream(SSN[:4], f"{SSN[4:]} {LONG}{SSN[:6]}", SSN[6:], " end")
        return await Rpc(Servicer(runtime_for(policy(MASK))), chat("hi"), response).finish()

    assert streamed_text(asyncio.run(scenario()).sent("response")) == f"[US_SSN] {MASKED}[US_SSN] end"


def test_a_verdict_or_a_tick_waits_until_the_thread_is_done(scans, monkeypatch):
    opening = "A first sentence " + "that rambles on " * 40 + "and stops. "

    async def scenario(judge):
        rules = policy(MASK, control("policy", "output", "block", policy="Always be kind."), timeout_ms=20_000)
        servicer = Servicer(runtime_for(rules))
        scans.gate.clear()
        rpc = Rpc(servicer, chat("hi"), chat_stream(opening, "Then ", LONG))
        await scans.until_held()
        while not judge.calls:
            await asyncio.sleep(0.01)
        for _ in range(10):
            next(iter(servicer.sessions)).tick()
            await asyncio.sleep(0.02)
        assert streamed_text(rpc.sent("response")) == ""
        scans.gate.set()
        await rpc.finish()
        await close_sessions()
        return streamed_text(rpc.sent("response"))

    with ScriptedJudge() as judge:
        monkeypatch.setenv("GUARDRAILS_JUDGE_URL", judge.url)
        assert asyncio.run(scenario(judge)) == f"{opening}Then {MASKED}"


@pytest.mark.parametrize("turn", [(chat(LONG), {}), (chat("hi"), chat_stream(LONG))], ids=["request", "event"])
def test_a_client_that_leaves_is_reported_once_the_thread_is_done(scans, turn):
    async def scenario():
        runtime = runtime_for(policy(MASK))
        servicer = Servicer(runtime)
        scans.gate.clear()
        rpc = Rpc(servicer, *turn)
        await scans.until_held()
        rpc.task.cancel()
        await asyncio.wait([rpc.task])
        assert runtime.journal.reports == []
        scans.gate.set()
        await asyncio.wait(servicer.tasks)
        assert [report.outcome for report in runtime.journal.reports] == ["redacted"]
        assert (runtime.buffered_bytes, b"US_SSN" in rpc.sent("request") + rpc.sent("response")) == (0, False)

    asyncio.run(scenario())


def test_an_exception_in_the_thread_aborts_the_rpc(monkeypatch):
    async def scenario():
        response = [chat_chunk(LONG), chat_chunk("more")]
        return await Rpc(Servicer(runtime_for(policy(MASK))), chat("hi"), response).finish()

    monkeypatch.setattr("extproc.engine.channel.settle", lambda *_: 1 / 0)
    rpc = asyncio.run(scenario())
    assert (rpc.aborted, rpc.sent("response")) == (grpc.StatusCode.INTERNAL, b"")
