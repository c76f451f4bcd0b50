"""Ordinary text of three kinds, in seeded passages of which no two are the same."""

import json
import os
import random
import re
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

_KINDS = {"prompt": "prose", "answer": "prose", "code": "code", "tool_output": "output"}
_MODULES = ("argparse.py", "asyncio/base_events.py", "http/server.py", "logging/handlers.py", "tarfile.py")
_OUTPUT_LINES = (
    "-rw-r--r-- 1 root root {size:>6} Mar {day:>2} 10:{minute:02} {a}_{b}.py",
    "tests/{a}/test_{b}.py::test_{c} PASSED [{minute:>3}%]",
    '  File "/srv/app/{a}/{b}.py", line {size}, in {c}',
    "2025-03-{day:02}T10:{minute:02}:07Z INFO {a} {b} took {size} ms",
    '{{"id": {size}, "name": "{a} {b}", "status": "{c}", "price": {minute}.{day}}}',
    "{commit:012x} Move {a} out of {b}",
)


def source() -> str:
    return "public prompts, answers, code and tool output" if _data_file() else "Python's manual and library"


def _data_file() -> Path | None:
    folder = os.environ.get("GUARDRAILS_TEST_DATA")
    return Path(folder, "benign.jsonl") if folder else None


@cache
def _texts() -> dict[str, str]:
    if file := _data_file():
        with file.open(encoding="utf-8") as lines:
            rows = [json.loads(line) for line in lines]
        return {
            kind: "\n\n".join(row["text"] for row in rows if _KINDS[row["kind"]] == kind) for kind in _KINDS.values()
        }
    prose = re.sub(r"[ \t]+", " ", "\n".join(topics.values()))
    library = Path(sysconfig.get_path("stdlib"))
    code = "\n".join((library / name).read_text(encoding="utf-8") for name in _MODULES)
    return {"prose": prose, "code": code, "output": _tool_output(re.findall("[a-z]{4,}", prose))}


def _tool_output(words: list[str]) -> str:
    draw = random.Random(0)
    return "\n".join(
        shape.format(
            **{name: draw.choice(words) for name in "abc"},
            size=draw.randrange(100_000),
            day=draw.randint(1, 28),
            minute=draw.randrange(60),
            commit=draw.getrandbits(48),
        )
        for shape in draw.choices(_OUTPUT_LINES, k=600)
        for _ in range(draw.randint(1, 20))
    )


class Corpus:
    def __init__(self, seed: int = 0) -> None:
        self.draw = random.Random(seed)

    def word(self) -> str:
        return "".join(self.draw.choices("abcdefghijklmnopqrstuvwxyz", k=9))

    def passage(self, kind: str, length: int) -> str:
        """`kind` is prose, code or output. A made-up first word keeps every cache from knowing the passage."""
        text = _texts()[kind]
        pieces, missing = [self.word(), " "], length - 10
        while missing > 0:
            size = min(missing, 20_000)
            start = self.draw.randrange(len(text) - size)
            pieces.append(text[start : start + size])
            missing -= size
        return "".join(pieces)[:length]
