"""Both ends of the traffic, in one event loop: a scripted provider, and a client that checks what comes back."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import aiohttp
from aiohttp import web

from benchmarks.contenders import Contender
from benchmarks.workloads import HEADERS, MODEL, SSN_IN_ANSWER, SSN_IN_PROMPT, Call, deltas

PATH = "/v1/chat/completions"
_SCRIPT = "x-script"
_SCRIPT_PACE_S = 0.003
_SEED = re.compile(rb'"seed": ?(\d+)')
_ENVELOPE = {
    "id": "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT",
    "created": 1741569952,
    "model": f"{MODEL}-2024-07-18",
    "service_tier": "default",
    "system_fingerprint": "fp_06737a9306",
}


class WrongResult(Exception):
    """A contender did not do the work that it is timed on."""


class Script(NamedTuple):
    """An exchange in any dialect, as bytes."""

    path: str
    request: bytes
    content_type: str = "application/json"
    #: Empty where only the request is played.
    chunks: tuple[bytes, ...] = ()


class Timing(NamedTuple):
    """Seconds since the request was sent."""

    total: float
    #: When each piece of text came.
    texts: list[float]


def _json(kind: str, choice: dict[str, Any], **more: Any) -> bytes:
    document = _ENVELOPE | {"object": kind, "choices": [{"index": 0, "logprobs": None, **choice}], **more}
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def whole_answer(text: str) -> bytes:
    message = {"role": "assistant", "content": text, "refusal": None, "annotations": []}
    usage = {"prompt_tokens": 500, "completion_tokens": 150, "total_tokens": 650}
    return _json("chat.completion", {"message": message, "finish_reason": "stop"}, usage=usage)


def streamed_answer(text: str) -> list[bytes]:
    choices = [
        {"delta": {"role": "assistant", "content": "", "refusal": None}, "finish_reason": None},
        *({"delta": {"content": piece}, "finish_reason": None} for piece in deltas(text)),
        {"delta": {}, "finish_reason": "stop"},
    ]
    return [*(b"data: %b\n\n" % _json("chat.completion.chunk", choice) for choice in choices), b"data: [DONE]\n\n"]


class Traffic:
    #: The provider's.
    url: str

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._calls: dict[int, Call] = {}
        self._scripts: dict[str, Script] = {}
        #: While this is clear, every stream stays open just short of its end.
        self.may_finish = asyncio.Event()
        self.may_finish.set()
        self.unfinished = 0

    async def provide(self, request: web.Request) -> web.StreamResponse:
        body = await request.read()
        if name := request.headers.get(_SCRIPT):
            return await _recite(request, self._scripts.pop(name))
        call = self._calls[int(_SEED.search(body)[1])]
        call.arrived = body
        if not call.streamed:
            return web.Response(body=whole_answer(call.answer), content_type="application/json")
        opening, first, *middle, finish, done = streamed_answer(call.answer)
        response = web.StreamResponse(headers={"content-type": "text/event-stream; charset=utf-8"})
        await response.prepare(request)
        # LiteLLM hangs up as soon as it has read the last event.
        with suppress(ConnectionError):
            await response.write(opening + first)
            for event in middle:
                await asyncio.sleep(call.pace_s)
                await response.write(event)
            self.unfinished += 1
            await self.may_finish.wait()
            self.unfinished -= 1
            await response.write_eof(finish + done)
        return response

    async def send(self, contender: Contender, call: Call) -> Timing:
        """Make one call, and raise WrongResult unless both ends got what they should."""
        self._calls[call.number] = call
        call.arrived = None
        pieces, times = [], []
        start = time.perf_counter()
        async with self._session.post(contender.url + PATH, data=call.body) as response:
            if response.status != 200:
                raise WrongResult(f"{contender.name} answered {response.status}: {(await response.text())[:300]}")
            if call.streamed:
                async for line in response.content:
                    if line.startswith(b"data: {") and (
                        text := json.loads(line[6:])["choices"][0]["delta"].get("content")
                    ):
                        pieces.append(text)
                        times.append(time.perf_counter() - start)
            else:
                pieces.append((await response.json())["choices"][0]["message"]["content"])
        total = time.perf_counter() - start
        _verify(contender, self._calls.pop(call.number), "".join(pieces))
        return Timing(total, times)

    async def relay(self, contender: Contender, script: Script) -> None:
        name = str(id(script))
        self._scripts[name] = script
        url, headers = contender.url + script.path, {_SCRIPT: name}
        async with self._session.post(url, data=script.request, headers=headers) as response:
            body = await response.read()
        if response.status != 200 or len(body) < 0.5 * sum(map(len, script.chunks)):
            raise WrongResult(f"{script.path} answered {response.status}: {body[:300]!r}")

    async def send_all(self, contender: Contender, calls: Sequence[Call], at_once: int) -> list[Timing]:
        waiting, timings = iter(calls), []

        async def client(delay_s: float) -> None:
            await asyncio.sleep(delay_s)
            for call in waiting:
                timings.append(await self.send(contender, call))

        # Staggered, since real streams don't tick together.
        await asyncio.gather(*(client(calls[0].pace_s * place / at_once) for place in range(at_once)))
        return timings


async def _recite(request: web.Request, script: Script) -> web.StreamResponse:
    if not script.chunks:
        return web.json_response({})
    response = web.StreamResponse(headers={"content-type": script.content_type})
    await response.prepare(request)
    for chunk in script.chunks:
        await asyncio.sleep(_SCRIPT_PACE_S)
        await response.write(chunk)
    return response


def _verify(contender: Contender, call: Call, answer: str) -> None:
    if call.arrived is None or len(call.arrived) < 0.9 * len(call.body):
        raise WrongResult(f"{contender.name} did not pass the request on")
    if not (call.canary and contender.guards):
        intact = answer == call.answer
    elif SSN_IN_PROMPT.encode() in call.arrived or SSN_IN_ANSWER in answer:
        raise WrongResult(f"{contender.name} did not mask a social security number")
    else:
        before, _, after = call.answer.partition(SSN_IN_ANSWER)
        intact = answer.startswith(before) and answer.endswith(after)
    if not intact:
        raise WrongResult(f"{contender.name} changed an answer: {call.answer!r} became {answer!r}")


@asynccontextmanager
async def open_traffic() -> AsyncIterator[Traffic]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=HEADERS) as session:
        traffic = Traffic(session)
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post("/{path:.*}", traffic.provide)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        traffic.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield traffic
        finally:
            await runner.cleanup()
