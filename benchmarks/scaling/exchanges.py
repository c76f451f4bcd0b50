"""Dialects and checks, on requests and answers of 10 KB and 100 KB, and streams of 1 KB and 10 KB of text."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from benchmarks.corpus import Corpus
from benchmarks.hostile import TEXTS, TINY_MESSAGES, tiny_messages
from benchmarks.playing import Script, answering, asking, play, runtime_with, streaming
from benchmarks.scaling.growth import Case, Subject, Work
from benchmarks.wires import WIRES, Wire
from extproc.checks.http import close_sessions
from extproc.exchange.runtime import Runtime
from tests.support.judge import ScriptedJudge
from tests.support.play import control

SMALL = 10_000
SMALL_STREAM = 1_000
_TERMS = [Corpus(seed).word() for seed in range(1000)]
_ALL_PII = ["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IBAN", "IPV4", "IPV6"]
_BOTH = ["input", "output"]


def _controls(judge: ScriptedJudge) -> list[dict[str, Any]]:
    return [
        control("pii", _BOTH, "redact", entities=_ALL_PII),
        control("secrets", _BOTH, "redact"),
        control("denylist", _BOTH, "redact", terms=[*_TERMS, "SSN"]),
        control("pattern", _BOTH, "redact", pattern=r"\d{3}-\d{2}|EMP-\d+"),
        control("url", _BOTH, "redact", allow_hosts=["example.org"]),
        control("max_messages", "input", "flag", limit=10),
        control("injection", ["input", "retrieval"], "flag"),
        control("groundedness", "output", "flag", require_retrieval=False),
        control("policy", _BOTH, "flag", policy="No advice about money."),
        control("hook", _BOTH, "flag", url=judge.hook_url),
    ]


def _cases(runner: asyncio.Runner, runtime: Runtime, wire: Wire, scale: float) -> Mapping[str, Case]:
    corpus = Corpus()

    def case(script: Callable[[Any], Script], text: Callable[[Corpus, int], Any], small: int, factor: int) -> Work:
        ready = script(text(corpus, round(small * scale) * factor))
        return lambda: runner.run(play(runtime, ready))

    def grounded(text: str) -> Script:
        return answering(wire, text)._replace(request=asking(wire, [f"<document>{text[::-1]}</document>"]).request)

    places = {
        "a request": (lambda text: asking(wire, [text]), SMALL),
        "an answer": wire.answer and (grounded, SMALL),
        "a stream": wire.stream and (partial(streaming, wire), SMALL_STREAM),
    }
    return {
        f"{name} in {place}": partial(case, how[0], text, how[1])
        for place, how in places.items()
        if how
        for name, text in TEXTS.items()
    } | {TINY_MESSAGES: partial(case, partial(asking, wire), tiny_messages, SMALL)}


def dialects(scale: float) -> Iterator[Subject]:
    with asyncio.Runner() as runner:
        for name, wire in WIRES.items():
            yield Subject(f"`{name}`", _cases(runner, runtime_with(), wire, scale))


def checks(scale: float) -> Iterator[Subject]:
    with asyncio.Runner() as runner, ScriptedJudge() as judge:
        for each in _controls(judge):
            runtime = runtime_with({"controls": [each]}, judge_url=judge.url)
            yield Subject(f"`{each['check']}`", _cases(runner, runtime, WIRES["openai_chat"], scale))
        runner.run(close_sessions())
