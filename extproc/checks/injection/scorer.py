"""Judges what the gate lets through: by the rules, then by a linear model over sentences."""

import gzip
import json
import math
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from extproc.checks.injection import rules
from extproc.checks.injection.cues import tag
from extproc.checks.injection.features import LONGEST_PASSAGE, Sentence, damping, read_sentence
from extproc.checks.injection.gate import Gate
from extproc.checks.injection.words import Words

WEIGHTS = Path(__file__).with_name("weights.json.gz")

# A sentence that scores within this of the bar is read again with its neighbours.
_DOUBT = 2.0
# A long text has more chances to look like an attack by accident, so the bars rise with each doubling of its
# length past the usual. The gate's also falls for a short text, which costs little to score.
_USUAL_WORDS = 80
_MOST_DOUBLINGS = 4
_CAUTION = 0.25
_GATE_CAUTION = 0.4


class Hit(NamedTuple):
    start: int
    end: int
    category: str
    #: Log-odds past the bar, or None for a rule.
    margin: float | None = None
    disguise: str = ""


class Scorer:
    def __init__(self, model: dict[str, Any]) -> None:
        self.gate = Gate(**model["gate"])
        self._weights = {name.encode("latin-1"): weight for name, weight in model["weights"].items()}
        self._bar: float = model["bar"]
        self.common_words = frozenset(model["common_words"].encode("latin-1").split(b" "))

    def hits(self, text: str) -> Iterator[Hit]:
        words = Words(text)
        count = len(words.keys)
        length = min(math.log2(count / _USUAL_WORDS + 0.25), _MOST_DOUBLINGS)
        bar = self._bar + _CAUTION * max(length, 0)
        for first, last in self.gate.stretches(words, _GATE_CAUTION * length):
            cues, places = tag(words.stems(first, last))
            for category, start, end in rules.decisive(cues):
                yield Hit(*words.span(first + places[start], first + places[end]), category)
            if telling := [first + places[match.start()] for match in rules.TELLING.finditer(cues)]:
                yield from self._score(words, telling, bar)

    def _score(self, words: Words, places: list[int], bar: float) -> Iterator[Hit]:
        """Score the sentence that holds each of these words: alone, and if in doubt with its neighbours."""
        borders = words.borders
        read: dict[int, Sentence] = {}

        def passage(begin: int, end: int) -> tuple[float, int, int]:
            features: set[bytes] = set()
            for index in range(begin, end):
                if index not in read:
                    read[index] = read_sentence(words, borders[index], borders[index + 1])
                features |= read[index].features
            total: float = sum(map(self._weights.get, features, repeat(0)))
            return total / damping(len(features)) - bar, begin, end

        taken = 0
        for index in sorted({bisect_right(borders, place) - 1 for place in places}):
            if index < taken:
                continue
            margin, begin, end = best = passage(index, index + 1)
            if -_DOUBT < margin < 0:
                wider = [
                    passage(start, start + size)
                    for size in range(2, LONGEST_PASSAGE + 1)
                    for start in range(max(index - size + 1, taken), min(index + 1, len(borders) - size))
                ]
                margin, begin, end = max([best, *wider])
            if margin >= 0:
                taken = end
                category = rules.category_of("".join(read[index].cues for index in range(begin, end)))
                yield Hit(*words.span(borders[begin], borders[end]), category, margin)


@cache
def shipped() -> Scorer:
    return Scorer(json.loads(gzip.decompress(WEIGHTS.read_bytes())))
