"""Exchanges without a proxy, and the bodies that tests send through them."""

import asyncio
import json
from dataclasses import dataclass, field

from extproc.checks.http import close_sessions
from extproc.exchange.playback import Playback
from extproc.exchange.runtime import Runtime
from extproc.keyring import Keyring
from extproc.policy import policy_from
from extproc.settings import Settings
from tests.support.upstream import sse

CHAT = "/v1/chat/completions"
MESSAGES = "/v1/messages"
KEYRING = Keyring("a key for tests")
AWS_KEY = "AKIA" + "QZ4T7MNB2XC6VRP3"
SSN = "536-22-8471"
CARD = "4539148803436467"
SSE = {"content-type": "text/event-stream"}
DONE = sse("[DONE]")


@dataclass
class Notebook:
    reports: list = field(default_factory=list)
    notices: list = field(default_factory=list)

    def record(self, report):
        self.reports.append(report)

    def notify(self, notice):
        self.notices.append(notice)


def runtime_for(policy=None, **settings):
    settings = Settings(**settings)
    compiled = policy_from(policy or {}, settings)
    return Runtime(lambda: compiled, settings, KEYRING, Notebook())


def _chunks(body):
    if body is None or isinstance(body, tuple):
        return body or ()
    return (body if isinstance(body, bytes) else json.dumps(body).encode(),)


def play(policy, request, response=None, *, path=CHAT, headers=None, response_headers=None):
    """Run one exchange. A body is JSON, bytes, or a tuple of chunks; a response in chunks is an event stream.

    `policy` is a mapping or a Runtime. The result has `upstream`, `client`, `refusal` and `report`.
    """
    runtime = policy if isinstance(policy, Runtime) else runtime_for(policy)
    as_json = {"content-type": "application/json"}

    async def run():
        playback = Playback(runtime, {":method": "POST", ":path": path} | as_json | (headers or {}))
        await playback.request(_chunks(request))
        if not playback.done:
            usual = SSE if isinstance(response, tuple) else as_json
            await playback.response({":status": "200"} | usual | (response_headers or {}), _chunks(response))
        playback.report = playback.finish()
        await close_sessions()
        return playback

    return asyncio.run(run())


def control(check, stage, action, **settings):
    return {"check": check, "stage": stage, "action": action, "settings": settings}


def policy(*controls, **keys):
    return {"controls": list(controls), **keys}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def tool_turn(name, arguments, result, call_id="c1"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def chat(*messages, **more):
    return {"model": "m", "messages": [user(m) if isinstance(m, str) else m for m in messages], **more}


def chat_answer(text=None, **message):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text, **message},
    }
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def chat_chunk(delta, finish=None, index=0, **more):
    choice = {
        "index": index,
        "delta": {"content": delta} if isinstance(delta, str) else delta,
        "finish_reason": finish,
    }
    chunk = {
        "id": "c",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
        "choices": [choice | more],
    }
    return b"data: %b\n\n" % json.dumps(chunk, ensure_ascii=False).encode("utf-8", "backslashreplace")


def chat_stream(*deltas):
    return (chat_chunk({"role": "assistant"}), *map(chat_chunk, deltas), chat_chunk({}, "stop"), DONE)


def call_deltas(name, *pieces, index=0):
    first = {
        "index": index,
        "id": f"call{index}",
        "type": "function",
        "function": {"name": name, "arguments": ""},
    }
    rest = [{"index": index, "function": {"arguments": piece}} for piece in pieces]
    return [{"tool_calls": [call]} for call in (first, *rest)]


def anthropic_event(name, **fields):
    return sse({"type": name, **fields}, name)


def anthropic_block(index, block, key, *pieces):
    shape = {"partial_json": "input_json_delta"}.get(key, f"{key}_delta")
    return (
        anthropic_event("content_block_start", index=index, content_block=block),
        *(anthropic_event("content_block_delta", index=index, delta={"type": shape, key: p}) for p in pieces),
        anthropic_event("content_block_stop", index=index),
    )


def anthropic_answer(*blocks):
    usage = {"input_tokens": 3, "output_tokens": 1}
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": list(blocks),
        "usage": usage,
    }


def anthropic_stream(*blocks):
    return (
        anthropic_event("message_start", message=anthropic_answer()),
        *(event for block in blocks for event in block),
        anthropic_event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 9}),
        anthropic_event("message_stop"),
    )


def anthropic_text(*pieces):
    return anthropic_stream(anthropic_block(0, {"type": "text", "text": ""}, "text", *pieces))


def events(body):
    return [json.loads(line[5:]) for line in body.splitlines() if line.startswith(b"data: {")]


def deltas(body, index=0):
    return [c["delta"] for event in events(body) for c in event.get("choices", ()) if c["index"] == index]


def streamed_text(body, key="content", index=0):
    return "".join(delta.get(key) or "" for delta in deltas(body, index))


def streamed_arguments(body, index=0):
    calls = [call for delta in deltas(body) for call in delta.get("tool_calls", ()) if call["index"] == index]
    return "".join(call["function"]["arguments"] for call in calls)


def every(size, text):
    return [text[start : start + size] for start in range(0, len(text), size)]
