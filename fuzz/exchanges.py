"""Whole exchanges: nothing raises or hangs, a canary never survives, and the rest passes as it came."""

import asyncio
import base64
import copy
import inspect
import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from benchmarks.wires import MESSAGES_ROUTE, WIRES
from extproc.dialects.catalog import DIALECTS
from extproc.exchange.playback import Playback
from extproc.exchange.runtime import Runtime
from fuzz.target import Target, cut
from tests.support import aws, play
from tests.support.play import AWS_KEY, CARD, CHAT, SSN, chat, control, policy, runtime_for
from tests.support.upstream import sse

_STAGES = ["input", "retrieval", "tool_result", "output"]
_GUARDS = [
    runtime_for(policy(control("pii", _STAGES, action, entities=["US_SSN"]), routes=[MESSAGES_ROUTE]))
    for action in ("redact", "block")
]
_ALL_DETECTORS = runtime_for(
    policy(
        control("pii", "output", "redact", entities=["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IBAN", "IPV4"]),
        control("secrets", "output", "redact"),
        control("denylist", "output", "redact", terms=["Acme", "Acme Corp", "机密"]),
        control("url", "output", "redact", allow_hosts=["example.com"]),
    )
)
#: One delta of a stream, which becomes the canary.
_SPOT = "@@@@"
_TEXT = f"Hi, {_SPOT} bye"
_JUNK = [None, True, 0, 1, -1, 10**30, 1.5, "", "x", "\ud83d", '{"a":', [], [[]], [{}], ["x"], [1], {}, {"x": None}]
#: Fields whose value says what the fields beside them are, and so may declare the canary to be no text.
_TAGS = ("type", "kind", "object", "role", "method")
_NAME = re.compile(r'"([A-Za-z_][\w./]*)"')
_CASES = [
    (name, part) for name, wire in WIRES.items() for part in ("request", "answer", "stream") if getattr(wire, part)
]
_LOOP = asyncio.new_event_loop()


def _play(runtime: Runtime, path: str, request: bytes, media: str, chunks: Sequence[bytes], ticks: bool) -> Playback:
    playback = Playback(runtime, {":method": "POST", ":path": path, "content-type": "application/json"})
    exchange = playback.exchange

    async def run() -> None:
        await playback.request([request])
        exchange.begin_response({":status": "200", "content-type": media}, not chunks)
        for place, chunk in enumerate(chunks if exchange.response else (), 1):
            exchange.response.body(chunk, place == len(chunks))
            for _ in range(2 * ticks):
                exchange.tick()
            await playback.settle()

    _LOOP.run_until_complete(run())
    assert playback.done, "the exchange hangs"
    playback.finish()
    runtime.journal.reports.clear()
    assert runtime.buffered_bytes == 0, "buffered bytes are miscounted"
    return playback


def _events(body: bytes, media: str) -> list[list[Any]]:
    """Each event's name and value."""
    if media == "application/json":
        return [["", json.loads(body)]]
    if media == "text/event-stream":
        found = re.findall(rb"(?:^event: (.*)\n)?^data: (.*)", body, re.MULTILINE)
        return [[name.decode(), "[DONE]" if data == b"[DONE]" else json.loads(data)] for name, data in found]
    return [
        [name, json.loads(base64.b64decode(value["bytes"])) if name == "chunk" else value]
        for name, value in aws.read_frames(body)
    ]


def _encode(name: str, value: Any, media: str) -> bytes:
    data = json.dumps(value).encode()
    if media == "application/json":
        return data
    if media == "text/event-stream":
        return sse(value if value == "[DONE]" else data.decode(), name)
    return aws.chunk(data) if name == "chunk" else aws.wrap(aws.header(":event-type", name), data)


def _places(holder: Any, key: Any) -> Iterator[tuple[Any, Any]]:
    yield holder, key
    if isinstance(node := holder[key], dict | list):
        for inner in node if isinstance(node, dict) else range(len(node)):
            yield from _places(node, inner)


@cache
def _names(dialect: str) -> list[str]:
    """The keys and types that mean something to a dialect: the quoted words of its source, and its tables'."""
    kind = DIALECTS[dialect]
    quoted = _NAME.findall(inspect.getsource(inspect.getmodule(kind)))
    return sorted({*quoted, *kind.layout.fields, *kind.layout.types})


def _mutate(events: list[list[Any]], program: bytes, names: list[str]) -> None:
    """Seven bytes are one change. The canary stays in its place, and is never copied to another."""
    for start in range(0, min(len(program), 70) - 6, 7):
        operation, which, where = program[start : start + 3]
        name, other = (names[int.from_bytes(program[at : at + 2]) % len(names)] for at in (start + 3, start + 5))
        event = events[which % len(events)]
        places = list(_places(event, 1))
        holder, key = places[where % len(places)]
        node, junk = holder[key], copy.deepcopy(_JUNK[program[start + 6] % len(_JUNK)])
        guarded = _SPOT in json.dumps(node)
        value = (junk, junk, other, {other: "x"}, [{"type": other}], {other: {}}, [{other: {}}], {})[operation >> 5]
        if operation % 8 == 0:
            events.insert(where % len(events), copy.deepcopy(event))
        elif operation % 8 < 4 and isinstance(node, dict):
            node.setdefault(name, junk if guarded and name in _TAGS else value)
        elif operation % 8 < 4 and isinstance(node, list):
            node.insert(where % (len(node) + 1), value)
        elif not guarded and operation % 8 == 4 and holder is not event:
            del holder[key]
        elif not guarded:
            holder[key] = junk if key in _TAGS and _SPOT in json.dumps(holder) else value


def check_dialects(data: bytes) -> None:
    if len(data) < 2:
        return
    (dialect, part), runtime, has_canary = _CASES[data[0] % len(_CASES)], _GUARDS[data[1] & 1], data[1] & 6
    wire, path, media = WIRES[dialect], WIRES[dialect].path, "application/json"
    if part == "stream":
        path, media, body = wire.stream_path or path, wire.stream_type, b"".join(wire.stream(_TEXT))
    else:
        body = wire.request(["a", _TEXT, _TEXT]) if part == "request" else wire.answer(_TEXT)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
    events = _events(body, media)
    _mutate(events, data[2:], _names(dialect))
    if media == "application/json":
        del events[1:]
    if has_canary:
        events = json.loads(json.dumps(events).replace(_SPOT, f" {SSN} "))
    chunks = [_encode(name, value, media) for name, value in events]
    body, about = b"".join(chunks), f"{dialect} {part}: {events}"

    def sent(pieces: list[bytes]) -> bytes | None:
        if part == "request":
            playback = _play(runtime, path, body, media, [], False)
        else:
            playback = _play(runtime, path, json.dumps(wire.request(["hi"])).encode(), media, pieces, False)
        if playback.refusal:
            assert SSN.encode() not in playback.refusal.body, f"a refusal quotes the canary, in {about}"
            return None
        return (playback.upstream if part == "request" else playback.client).body

    results = [sent(chunks), sent(cut(body, data))]
    if not has_canary and b"can't be guarded" not in (results[0] or b""):
        assert results == [body, body], f"clean bytes were changed, in {about}"
    read = [result and _events(result, media) for result in results]
    assert read[0] == read[1], f"the result depends on the cuts, in {about}"
    assert SSN not in json.dumps(read), f"the canary survives, in {about}"


def check_window(data: bytes) -> None:
    """Any text, in any deltas and with pauses between them, streams as it is masked whole."""
    text, request = data.decode("utf-8", "ignore"), json.dumps(chat("hi")).encode()
    whole = _play(
        _ALL_DETECTORS, CHAT, request, "application/json", [json.dumps(play.chat_answer(text)).encode()], False
    )
    expected = json.loads(whole.client.body)["choices"][0]["message"]["content"]
    deltas = cut(text, data)
    streamed = _play(_ALL_DETECTORS, CHAT, request, "text/event-stream", play.chat_stream(*deltas), len(data) % 2 == 1)
    got = play.streamed_text(streamed.client.body)
    assert got == expected, f"{deltas} became {got!r}, not {expected!r}"


_MATCHES = [SSN, CARD, AWS_KEY, "kim@example.org", "+1 202-555-0143", "https://a.example/x", "password=hunter2x9"]
_MATCHES += ["Acme Corp", "10.2.3.4", "DE89 3704 0044 0532 0130 00", "-----BEGIN " + "PRIVATE KEY-----\nMIIEvQIBADAN"]

TARGETS = {
    "dialects": Target(
        check_dialects, [bytes([case, mode, *range(7)]) for case in range(len(_CASES)) for mode in (0, 2, 3)]
    ),
    "window": Target(
        check_window,
        [f"see {match}, then".encode() for match in _MATCHES],
        [word.encode() for word in (*_MATCHES, "[EMAIL]", "\\u0040", "\\n", "\u200b", "＠", '{"a":"', "www.")],
    ),
}
