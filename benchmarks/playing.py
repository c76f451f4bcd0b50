"""Exchanges in this process, with no Envoy and no gRPC."""

import json
from collections.abc import Mapping
from typing import Any

from benchmarks.traffic import Script, WrongResult
from benchmarks.wires import MESSAGES_ROUTE, Wire
from benchmarks.workloads import HEADERS
from extproc.exchange.playback import Playback
from extproc.exchange.runtime import Runtime
from extproc.vocabulary import Report
from tests.support.play import runtime_for


def _encoded(body: Any) -> bytes:
    return body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()


def asking(wire: Wire, texts: list[str]) -> Script:
    return Script(wire.path, _encoded(wire.request(texts)))


def answering(wire: Wire, text: str) -> Script:
    return asking(wire, ["Go on."])._replace(chunks=(_encoded(wire.answer(text)),))


def streaming(wire: Wire, text: str) -> Script:
    request = _encoded(wire.request(["Go on."]))
    return Script(wire.stream_path or wire.path, request, wire.stream_type, tuple(wire.stream(text)))


def runtime_with(policy: Mapping[str, Any] | None = None) -> Runtime:
    return runtime_for({"routes": [MESSAGES_ROUTE], **(policy or {})})


async def play(runtime: Runtime, script: Script) -> Report:
    playback = Playback(runtime, {":method": "POST", ":path": script.path} | HEADERS)
    await playback.request([script.request])
    if script.chunks and not playback.done:
        await playback.response({":status": "200", "content-type": script.content_type}, script.chunks)
    report = playback.finish()
    runtime.journal.reports.clear()
    if playback.refusal:
        raise WrongResult(f"{script.path} was refused: {playback.refusal}")
    return report
