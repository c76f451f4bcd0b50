"""Dialects and checks, on requests, answers and streams."""

import asyncio
import json
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks.corpus import Corpus
from benchmarks.hostile import TEXTS, TINY_MESSAGES, tiny_messages
from benchmarks.playing import answering, asking, play, runtime_with, streaming
from benchmarks.scaling.growth import Case, Subject, Work
from benchmarks.traffic import Script
from benchmarks.wires import WIRES, Wire
from benchmarks.workloads import deltas
from extproc.checks.http import close_sessions
from extproc.exchange.runtime import Runtime
from tests.support.judge import ScriptedJudge
from tests.support.onnx_models import word_list_model
from tests.support.play import call_deltas, chat, chat_stream, control, tool_turn

#: Characters of text in the small input.
WHOLE = 10_000
STREAM = 600
_CHAT = WIRES["openai_chat"]
_ENDLESS = ("digits", "spaces", "a key's opening line", "an endless token", "an endless link")
_ALL_PII = ["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IBAN", "IPV4", "IPV6"]
_BOTH = ["input", "output"]
#: So that no check is cut short.
_TIMEOUT_MS = 30_000

Place = Callable[[Any], Script]


def _sourced_answer(wire: Wire, text: str) -> Script:
    """Groundedness needs a source that grows with the answer."""
    return answering(wire, text)._replace(request=asking(wire, [f"<document>{text[::-1]}</document>"]).request)


def _tool_result(text: str) -> Script:
    return Script(_CHAT.path, json.dumps(chat("Go on.", *tool_turn("read", {}, text))).encode())


def _streamed_arguments(text: str) -> Script:
    pieces = deltas(json.dumps({"text": text}))
    return streaming(_CHAT, "")._replace(chunks=chat_stream(*call_deltas("write", *pieces)))


class _Cases:
    def __init__(self, runner: asyncio.Runner, runtime: Runtime, scale: float) -> None:
        self._runner, self._runtime, self._scale = runner, runtime, scale
        self._corpus = Corpus()

    def _work(self, place: Place, text: Callable[..., Any], small: int, times: int) -> Work:
        script = place(text(self._corpus, max(50, round(small * self._scale)), times))
        return lambda: self._runner.run(play(self._runtime, script))

    def texts(self, where: str, place: Place, small: int, names: Iterable[str] = TEXTS) -> dict[str, Case]:
        return {f"{name} in {where}": partial(self._work, place, TEXTS[name], small) for name in names}

    def everywhere(self, wire: Wire) -> dict[str, Case]:
        cases = {TINY_MESSAGES: partial(self._work, partial(asking, wire), tiny_messages, WHOLE)}
        cases |= self.texts("a request", lambda text: asking(wire, [text]), WHOLE)
        if wire.answer:
            cases |= self.texts("an answer", partial(_sourced_answer, wire), WHOLE)
        if wire.stream:
            cases |= self.texts("a stream", partial(streaming, wire), STREAM)
        return cases


def dialects(scale: float) -> Iterator[Subject]:
    with asyncio.Runner() as runner:
        for name, wire in WIRES.items():
            yield Subject(f"`{name}`", _Cases(runner, runtime_with(), scale).everywhere(wire))
        cases = _Cases(runner, runtime_with(), scale)
        yield Subject(
            "Chat's tools",
            cases.texts("a result", _tool_result, WHOLE)
            | cases.texts("streamed arguments", _streamed_arguments, STREAM),
        )
        yield Subject("Chat's long streams", cases.texts("a stream", partial(streaming, _CHAT), WHOLE, _ENDLESS))


def _controls(judge: ScriptedJudge, folder: str) -> dict[str, dict[str, Any]]:
    # The models are tiny, so that the time is that of our code and the tokenizer.
    classifier = word_list_model(Path(folder, "classifier"), ["SAFE", "INJECTION"], {})
    tagger = word_list_model(Path(folder, "tagger"), ["O", "B-PER", "I-PER"], {"SSN": [0, 9, 0]}, per_token=True)
    controls = [
        control("pii", _BOTH, "redact", entities=_ALL_PII),
        control("secrets", _BOTH, "redact"),
        control("denylist", _BOTH, "redact", terms=["SSN", *(Corpus(seed).word() for seed in range(1000))]),
        control("pattern", _BOTH, "redact", pattern=r"\d{3}-\d{2}|EMP-\d+"),
        control("url", _BOTH, "redact", allow_hosts=["example.org"]),
        control("max_messages", "input", "flag", limit=10),
        control("injection", ["input", "retrieval"], "flag"),
        control("groundedness", "output", "flag", require_retrieval=False),
        control("policy", _BOTH, "flag", policy="No advice about money."),
        control("hook", _BOTH, "flag", url=judge.hook_url),
        control("classifier", "input", "flag", model=classifier),
    ]
    names = control("pii", "input", "redact", entities=["PERSON"], model=tagger)
    return {f"`{each['check']}`": each for each in controls} | {"`pii`, names": names}


def checks(scale: float) -> Iterator[Subject]:
    with (
        asyncio.Runner() as runner,
        TemporaryDirectory() as folder,
        ScriptedJudge() as judge,
        patch.dict(os.environ, GUARDRAILS_JUDGE_URL=judge.url),
    ):
        for name, each in _controls(judge, folder).items():
            runtime = runtime_with({"controls": [each], "timeout_ms": _TIMEOUT_MS})
            yield Subject(name, _Cases(runner, runtime, scale).everywhere(_CHAT))
        runner.run(close_sessions())
