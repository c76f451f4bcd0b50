"""A scripted OpenAI-compatible judge and a hook, on one loopback port.

    with ScriptedJudge() as judge:
        # GUARDRAILS_JUDGE_URL is judge.url; a hook control's url is judge.hook_url
        judge.delay_s = 0.4

The judge finds a violation in text that holds FORBIDDEN. The hook rejects that text, replaces REPLACE_ME with
REPLACED and allows the rest. Set `script` to answer otherwise. The server has its own thread and event loop.
"""

import asyncio
import json
import re
import threading
import time
from dataclasses import dataclass

from aiohttp import web

FORBIDDEN = "FORBIDDEN"
REPLACE_ME = "REPLACE_ME"
REPLACED = "REPLACED"
USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
_ENVELOPE = re.compile(r"^<(content-[0-9a-f]+)>\n(.*)\n</\1>$", re.DOTALL | re.MULTILINE)


@dataclass
class Call:
    url: str
    headers: dict[str, str]
    raw: bytes
    body: dict
    #: The client's port: calls that share it shared a connection.
    port: int
    #: Both by time.monotonic().
    received_at: float
    answered_at: float | None = None
    #: The caller hung up before the answer.
    cancelled: bool = False

    @property
    def is_hook(self):
        return "messages" not in self.body

    @property
    def text(self):
        """The text that was sent for a verdict."""
        return self.body["text"] if self.is_hook else _ENVELOPE.search(self.body["messages"][-1]["content"])[2]


def verdict(violation, confidence=0.95):
    return json.dumps({"violation": violation, "confidence": confidence, "reason": "scripted"})


def completion(content, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return {"object": "chat.completion", "choices": [choice], "usage": USAGE}


def by_keyword(call):
    if not call.is_hook:
        return verdict(FORBIDDEN in call.text)
    if FORBIDDEN in call.text:
        return {"action": "reject"}
    if REPLACE_ME in call.text:
        return {"action": "replace", "text": call.text.replace(REPLACE_ME, REPLACED)}
    return {"action": "allow"}


class ScriptedJudge:
    def __init__(self, *, delay_s=0.0, hang=False, script=by_keyword):
        #: Seconds before each answer, or a function of the Call that gives them.
        self.delay_s = delay_s
        #: True never answers; a string hangs only the calls whose text holds it.
        self.hang = hang
        #: Maps a Call to the judge's words (str), a JSON body (dict) or an aiohttp Response.
        self.script = script
        self.calls = []
        self.open_calls = 0
        self.most_at_once = 0

    @property
    def texts(self):
        return [call.text for call in self.calls]

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url, self.hook_url = f"{origin}/v1", f"{origin}/hook"
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=64 << 20)
        app.add_routes([web.post("/v1/chat/completions", self._answer), web.post("/hook", self._answer)])
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()

    async def _answer(self, request):
        raw = await request.read()
        headers = {name.lower(): value for name, value in request.headers.items()}
        port = request.transport.get_extra_info("peername")[1]
        call = Call(request.path_qs, headers, raw, json.loads(raw), port, time.monotonic())
        self.calls.append(call)
        self.open_calls += 1
        self.most_at_once = max(self.most_at_once, self.open_calls)
        try:
            if self.hang is True or (self.hang and self.hang in call.text):
                await asyncio.Event().wait()
            await asyncio.sleep(self.delay_s(call) if callable(self.delay_s) else self.delay_s)
        except asyncio.CancelledError:
            call.cancelled = True
            raise
        finally:
            self.open_calls -= 1
        reply = self.script(call)
        call.answered_at = time.monotonic()
        if isinstance(reply, web.StreamResponse):
            return reply
        return web.json_response(completion(reply) if isinstance(reply, str) else reply)
