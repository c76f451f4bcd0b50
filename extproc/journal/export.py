"""The journal's rows as JSON Lines and as CSV, a line at a time."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from extproc.store.events import Event

# A spreadsheet runs a cell that begins with one of these. In many locales it also starts a cell at `;`,
# and some split at a tab or a line's end whatever the quotes say.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "\u00a0\u3000]*[=+\-@＝＋－＠])|^(?=[\t\r\n])""")


def as_json(event: Event) -> dict[str, Any]:
    return {**event._asdict(), "time": event.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")}


def jsonl_lines(events: Iterable[Event]) -> Iterator[str]:
    for event in events:
        yield json.dumps(as_json(event)) + "\n"


def csv_lines(events: Iterable[Event]) -> Iterator[str]:
    yield _csv_line(Event._fields)
    for event in events:
        yield _csv_line(map(_cell, as_json(event).values()))


FORMATS: dict[str, Callable[[Iterable[Event]], Iterator[str]]] = {"csv": csv_lines, "jsonl": jsonl_lines}


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list):
        value = " ".join(value)
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def _csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()
