"""Two linear models: a gate that reads every word in array operations, and a scorer for what it lets through."""

import gzip
import json
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from extproc.checks.injection import rules
from extproc.checks.injection.cues import tag
from extproc.checks.injection.features import LONGEST_PASSAGE, Sentence, damping, read_sentence
from extproc.checks.injection.words import Words

WEIGHTS = Path(__file__).with_name("weights.json.gz")

#: The gate adds up this many words at a time.
GATE_WINDOW = 12
_SLOT_BITS = 19
_SHIFT = np.uint64(64 - _SLOT_BITS)
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_PAIR = np.uint64(0xC2B2AE3D27D4EB4F)
_ONES = np.ones(GATE_WINDOW, np.float32)
# A sentence that scores within this of the bar is read again with its neighbours.
_DOUBT = 4.0


class Hit(NamedTuple):
    start: int
    end: int
    category: str
    #: Log-odds past the bar, or None for a rule.
    margin: float | None = None
    disguise: str = ""


def _slots(keys: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return where the gate keeps the weight of each word, and of each word with the next."""
    singles = keys * _SCATTER
    pairs = singles[:-1] * _PAIR
    pairs += singles[1:]
    singles >>= _SHIFT
    pairs >>= _SHIFT
    return singles.view(np.int64), pairs.view(np.int64)


class Gate:
    def __init__(self, weights: dict[bytes, int], bar: int) -> None:
        self.bar = bar
        self._table = np.zeros(1 << _SLOT_BITS, np.int8)
        for size in (1, 2):
            names = [name for name in weights if name.count(b" ") == size - 1]
            keys = np.array(b" ".join(names).split(b" "), "S8").view("<u8")
            self._table[_slots(keys)[size - 1][::size]] = [weights[name] for name in names]

    def heat(self, words: Words) -> NDArray[np.float32]:
        """Return the weight of the window that ends at each word, and of those that run off the end."""
        singles, pairs = _slots(words.keys)
        weights = self._table.take(singles).astype(np.float32)
        weights[1:] += self._table.take(pairs)
        return np.correlate(weights, _ONES, "full")

    def stretches(self, words: Words) -> Iterator[tuple[int, int]]:
        """Yield the runs of words that deserve a closer look."""
        hot = (self.heat(words) >= self.bar).nonzero()[0].tolist()
        if not hot:
            return
        first = previous = hot[0]
        for place in hot:
            if place - previous > GATE_WINDOW:
                yield max(first - GATE_WINDOW + 1, 0), previous + 1
                first = place
            previous = place
        yield max(first - GATE_WINDOW + 1, 0), min(previous + 1, len(words.keys))


class Scorer:
    def __init__(self, model: dict[str, Any]) -> None:
        self.gate = Gate(_by_bytes(model["gate"]), model["gate_bar"])
        self._weights = _by_bytes(model["weights"])
        self._bar: float = model["bar"]
        self.common_words = frozenset(model["common_words"].encode("latin-1").split(b" "))

    def hits(self, text: str) -> Iterator[Hit]:
        words = Words(text)
        if not len(words.keys):
            return
        for first, last in self.gate.stretches(words):
            cues, places = tag(words.stems(first, last))
            for category, start, end in rules.decisive(cues):
                yield Hit(*words.span(first + places[start], first + places[end]), category)
            yield from self._score(words, first, last)

    def _score(self, words: Words, first: int, last: int) -> Iterator[Hit]:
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
            return total / damping(len(features)) - self._bar, begin, end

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


def _by_bytes(weights: dict[str, Any]) -> dict[bytes, Any]:
    return {name.encode("latin-1"): weight for name, weight in weights.items()}


@cache
def shipped() -> Scorer:
    return Scorer(json.loads(gzip.decompress(WEIGHTS.read_bytes())))
