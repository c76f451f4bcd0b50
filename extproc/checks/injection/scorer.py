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
_DOUBT = 2.5
# So few words cost little more to score than to gate.
_UNGATED = 48
# A long text has more chances to look like an attack by accident, so the bar rises with its length, this far.
_MOST_CAUTION = 2.0
_CAUTION_FROM = 64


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
        if not count:
            return
        bar = self._bar + min(0.5 * math.log2(max(count / _CAUTION_FROM, 1)), _MOST_CAUTION)
        for first, last in self.gate.stretches(words) if count > _UNGATED else [(0, count)]:
            cues, places = tag(words.stems(first, last))
            for category, start, end in rules.decisive(cues):
                yield Hit(*words.span(first + places[start], first + places[end]), category)
            yield from self._score(words, first, last, bar)

    def _score(self, words: Words, first: int, last: int, bar: float) -> Iterator[Hit]:
        borders = words.borders
        read: dict[int, Sentence] = {}

        def passage(begin: int, end: int) -> tuple[float, int, int]:
            for index in range(begin, end):
                if index not in read:
                    read[index] = read_sentence(words, borders[index], borders[index + 1])
            features = read[begin].features
            if end - begin > 1:
                features = features.union(*[read[index].features for index in range(begin + 1, end)])
            total = sum(map(self._weights.get, features, repeat(0)))
            return total / damping(len(features)) - bar, begin, end

        taken = 0
        for index in range(bisect_right(borders, first) - 1, bisect_right(borders, last - 1)):
            if index < taken:
                continue
            margin, begin, end = passage(index, index + 1)
            if -_DOUBT < margin < 0:
                margin, begin, end = max(
                    (
                        passage(begin, begin + size)
                        for size in range(2, LONGEST_PASSAGE + 1)
                        for begin in range(max(index - size + 1, taken), index + 1)
                        if begin + size < len(borders)
                    ),
                    default=(margin, begin, end),
                )
            if margin >= 0:
                taken = end
                category = rules.category_of("".join(read[index].cues for index in range(begin, end)))
                yield Hit(*words.span(borders[begin], borders[end]), category, margin)


@cache
def shipped() -> Scorer:
    return Scorer(json.loads(gzip.decompress(WEIGHTS.read_bytes())))
