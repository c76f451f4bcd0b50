"""Tables of shapes, and the scanner that `pii` and `secrets` run them with.

One RE2 pass finds where any shape could begin. Only there does Python's `re` take the match apart, so a
pattern is written in the syntax that the two share.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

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
    #: What a stream holds in place of `pattern`: a looser pattern, or all that `judge` may add to the span.
    held: str = ""
    #: A rarer sign of a finding than `pattern`.
    trigger: str = ""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(f"{self.cue}(?P<value>{self.pattern})", re.ASCII)


class Scanner:
    def __init__(self, shapes: Sequence[Shape]) -> None:
        self._shapes = shapes
        self._anywhere = compile_pattern(_either(shapes, lambda shape: shape.pattern))
        self.trigger = _either(shapes, lambda shape: shape.trigger or shape.pattern)
        self.unfinished = "|".join(
            cue + prefixes(f"(?:{'|'.join(shape.held or shape.pattern for shape in alike)}){sequel}")
            for (cue, sequel), alike in groupby(shapes, lambda shape: (shape.cue, shape.sequel))
        )

    def find(self, text: str, cursor: Cursor) -> Iterator[tuple[str, int, int]]:
        position = 0
        while hit := cursor.search(self._anywhere, position):
            start, reach = hit
            for shape in self._shapes:
                if (match := shape.regex.match(text, start)) and (span := shape.judge(match)):
                    yield shape.category, *span
                    reach = max(reach, span[1])
            # A match may begin inside another, so no verdict depends on where the search began. Only the
            # end of a long one is searched again, which keeps the work linear.
            position = max(start + 1, reach - LOOKBEHIND)


def before(match: re.Match[str], reach: int = LOOKBEHIND) -> str:
    start = match.start("value")
    return match.string[max(0, start - reach) : start]


def _either(shapes: Sequence[Shape], part: Callable[[Shape], str]) -> str:
    """Join one part of each shape. A cue that neighbours share is written once: RE2's states stay small."""
    return "|".join(f"{cue}(?:{'|'.join(map(part, alike))})" for cue, alike in groupby(shapes, lambda shape: shape.cue))
