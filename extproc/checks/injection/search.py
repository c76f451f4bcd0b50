"""Finds the suspicious passages of a text of any length, a piece at a time."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from extproc.checks.base import compile_pattern
from extproc.checks.injection import rules
from extproc.checks.injection.disguises import DISGUISES, LINE, TAGS, Disguise
from extproc.checks.injection.scorer import Hit, shipped

#: Small enough for the arrays to stay in cache, and for no call to hold the GIL long.
PIECE = 32_768
OVERLAP = 1024
_SHORTEST = 4
#: How many disguises, one inside another, are undone.
_DEPTH = 2
# Ends any sentence, and keeps the words of two runs from pairing up.
_BETWEEN_RUNS = "\n\n0\n\n"

_PRESENT = rules.pattern_set([rules.FORGED_TURN, *(disguise.sign for disguise in DISGUISES)])
_PATTERNS = [
    compile_pattern(pattern.encode()) for pattern in (rules.FORGED_TURN, *(disguise.pattern for disguise in DISGUISES))
]


def search(text: str, depth: int = _DEPTH) -> Iterator[Hit]:
    """Yield hits lazily, the surest first within each piece. They may overlap."""
    if len(text) < _SHORTEST:
        return
    for offset in range(0, max(len(text) - OVERLAP, 1), PIECE - OVERLAP):
        for hit in _search_piece(text[offset : offset + PIECE], depth):
            yield hit._replace(start=offset + hit.start, end=offset + hit.end)


def _search_piece(text: str, depth: int) -> Iterator[Hit]:
    encoded = text.encode()
    present = sorted(_PRESENT.Match(encoded) or ())
    if 0 in present:
        yield from (Hit(start, end, rules.FAKE_TURN) for start, end in _spans(0, encoded))
    yield from shipped().hits(text)
    for index in present:
        if index and depth:
            yield from _search_behind(DISGUISES[index - 1], text, list(_spans(index, encoded)), depth)


def _search_behind(disguise: Disguise, text: str, runs: list[tuple[int, int]], depth: int) -> Iterator[Hit]:
    """Search what the runs say, all in one pass. A hit's span is the run that it begins in."""
    readings = [disguise.undo(text[start:end]) for start, end in runs]
    ends = list(accumulate(len(reading) + len(_BETWEEN_RUNS) for reading in readings))
    # A whole line read again is as long as before, so going deeper there would multiply the work.
    for hit in search(_BETWEEN_RUNS.join(readings), 0 if disguise.around == LINE else depth - 1):
        start, end = runs[bisect_right(ends, hit.start)]
        yield hit._replace(start=start, end=end, disguise=disguise.name)
    if disguise.name == TAGS:
        # Their one honest use is in flags, which have no spaces: a hidden sentence is meant for a model.
        for run, reading in zip(runs, readings, strict=True):
            if len(reading.split()) >= 3:
                yield Hit(*run, rules.OVERRIDE, disguise=TAGS)


def _spans(index: int, encoded: bytes) -> Iterator[tuple[int, int]]:
    """Yield a pattern's matches, counted in characters."""
    byte = char = 0
    for match in _PATTERNS[index].finditer(encoded):
        start, end = match.span()
        first = char + len(encoded[byte:start].decode())
        byte, char = end, first + len(encoded[start:end].decode())
        yield first, char
