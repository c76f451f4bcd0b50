"""Edits to a text, and the map between offsets before and after them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Rewrite:
    """A text in pieces, before and after. The pieces at even positions are the same in both."""

    __slots__ = ("_after", "_before", "_offsets", "text")

    def __init__(self, before: list[str], after: list[str]) -> None:
        self._before = before
        self._after = after
        self._offsets: tuple[list[int], list[int]] | None = None
        self.text = "".join(after)

    @classmethod
    def of(cls, text: str, edits: Iterable[Edit]) -> Rewrite:
        """`edits` are in order, and don't overlap."""
        before: list[str] = []
        after: list[str] = []
        done = 0
        for start, end, replacement in edits:
            kept = text[done:start]
            before += kept, text[start:end]
            after += kept, replacement
            done = end
        rest = text[done:]
        return cls([*before, rest], [*after, rest])

    def in_bytes(self) -> Rewrite:
        """Return the same rewrite with one character for each byte of UTF-8."""
        before, after = (
            [piece.encode("utf-8", "surrogatepass").decode("latin-1") for piece in pieces]
            for pieces in (self._before, self._after)
        )
        return Rewrite(before, after)

    def _starts(self) -> tuple[list[int], list[int]]:
        if self._offsets is None:
            self._offsets = (
                list(accumulate(map(len, self._before), initial=0)),
                list(accumulate(map(len, self._after), initial=0)),
            )
        return self._offsets

    def back(self, offset: int, is_end: bool = False) -> int:
        """Map an offset in the new text to the old. One inside an edit moves out to that edit's edge."""
        before, after = self._starts()
        return _translate(offset, is_end, after, before)

    def forward(self, offset: int, is_end: bool = False) -> int:
        before, after = self._starts()
        return _translate(offset, is_end, before, after)


def _translate(offset: int, is_end: bool, source: list[int], target: list[int]) -> int:
    piece = (bisect_left if is_end else bisect_right)(source, offset) - 1
    piece = min(max(piece, 0), len(source) - 2)
    if piece % 2:
        return target[piece + is_end]
    return target[piece] + offset - source[piece]


def back_through(views: Sequence[Rewrite], offset: int, is_end: bool = False) -> int:
    """Map an offset back through rewrites that were made one after another."""
    for view in reversed(views):
        offset = view.back(offset, is_end)
    return offset
