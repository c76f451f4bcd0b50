"""Tables of shapes, and the scanner that `pii` and `secrets` run them with.

One RE2 pass finds where any shape could begin. Only there does Python's `re` take the match apart, so a
pattern is written in the syntax that the two share.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from extproc.checks.base import LOOKBEHIND, compile_pattern
from extproc.checks.cursor import Cursor
from extproc.checks.prefixes import prefixes

Span = tuple[int, int]


@dataclass(frozen=True)
class Shape:
    category: str
    pattern: str
    #: Gives the span to mask, or None if the match is something else.
    judge: Callable[[re.Match[str]], Span | None]
    #: What must come just before `pattern`, within LOOKBEHIND characters. A stream does not hold it.
    cue: str = ""
    #: What `judge` reads past the match, beyond one character. A stream holds it.
    sequel: str = ""
    #: What `judge` may add to the span before the match. A stream holds it.
    opening: str = ""
    #: A rarer sign of a finding than the match itself.
    trigger: str = ""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(f"{self.cue}(?P<value>{self.pattern})", re.ASCII)


class Scanner:
    def __init__(self, shapes: Sequence[Shape], *, overlapping: bool) -> None:
        """With `overlapping`, a match may begin inside another; each pattern must then have a longest match."""
        self._shapes = shapes
        self._overlapping = overlapping
        self._anywhere = compile_pattern(_either([f"{shape.cue}(?:{shape.pattern})" for shape in shapes]))
        self.trigger = _either([shape.trigger or f"{shape.cue}(?:{shape.pattern})" for shape in shapes])
        self.unfinished = _either(
            [shape.cue + prefixes(f"{shape.opening}(?:{shape.pattern}){shape.sequel}") for shape in shapes]
        )

    def find(self, text: str, cursor: Cursor) -> Iterator[tuple[str, int, int]]:
        position = 0
        while hit := cursor.search(self._anywhere, position):
            for shape in self._shapes:
                if (match := shape.regex.match(text, hit[0])) and (span := shape.judge(match)):
                    yield shape.category, *span
            position = hit[0] + 1 if self._overlapping else hit[1]


def before(match: re.Match[str], reach: int = LOOKBEHIND) -> str:
    start = match.start("value")
    return match.string[max(0, start - reach) : start]


def _either(patterns: Sequence[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns)
