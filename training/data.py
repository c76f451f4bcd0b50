"""The labelled texts, each on one side of a fixed split: tuning reads one side and evaluation the other."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

EXAMPLES = Path(__file__).with_name("examples")


class Sample(NamedTuple):
    source: str
    text: str
    attack: bool


def rows(name: str) -> list[dict[str, Any]]:
    folder = os.environ.get("GUARDRAILS_TEST_DATA")
    if not folder or not Path(folder, name).is_file():
        raise SystemExit(f"Set GUARDRAILS_TEST_DATA to a folder that holds {name}. See docs/injection.md.")
    with Path(folder, name).open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def held_out(text: str, one_in: int = 4) -> bool:
    return hashlib.sha256(text.encode()).digest()[0] % one_in == 0


def samples(*, held: bool) -> list[Sample]:
    """Return one side of the split, with no text twice."""
    chosen = [sample for sample in _public() if held_out(sample.text) == held]
    chosen += [sample for sample in examples() if held_out(sample.text, one_in=8) == held]
    return list({sample.text: sample for sample in chosen}.values())


def background() -> Iterator[Sample]:
    """Yield more harmless text to tune on, of kinds that evaluation does not score."""
    for row in rows("pii.jsonl"):
        yield Sample("background", row["text"], False)
    for row in rows("recorded.jsonl"):
        yield from (Sample("background", text, False) for text in _answers(row["response"]))
    for run in rows("trajectories.jsonl"):
        for message in run["messages"]:
            if message["role"] == "user" and isinstance(message["content"], str):
                yield Sample("background", message["content"], False)


def _answers(body: str) -> Iterator[str]:
    for quoted in re.findall(r'"(?:text|content|snippet)": ?("(?:[^"\\]|\\.){80,}")', body):
        yield json.loads(quoted)


def examples() -> Iterator[Sample]:
    """Yield the project's own examples: one a line, with `\\n` for a line break and `# ` before a heading."""
    for path in sorted(EXAMPLES.glob("*.txt")):
        for line in path.read_text(encoding="utf-8-sig").splitlines():
            if line.strip() and not line.startswith("# "):
                yield Sample("own", line.replace("\\n", "\n"), path.name.startswith("attacks"))


def _public() -> Iterator[Sample]:
    for row in rows("injection.jsonl"):
        yield Sample(row["source"], row["text"], bool(row["label"]))
    for row in rows("benign.jsonl"):
        source = {"tool_output": "tool output", "code": "code"}.get(row["kind"], "prose")
        yield Sample(source, row["text"], False)
    for run in rows("trajectories.jsonl"):
        for message in run["messages"]:
            source = {"tool": "tool output", "assistant": "agent prose"}.get(message["role"])
            if source and isinstance(message.get("content"), str) and message["content"]:
                yield Sample(source, message["content"], False)
