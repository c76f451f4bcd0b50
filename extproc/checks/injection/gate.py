"""A linear model over a sliding window of words, in array operations, that picks what the scorer reads."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from extproc.checks.injection.cues import PHRASES
from extproc.checks.injection.rules import RULE_PAIRS
from extproc.checks.injection.words import Words

WINDOW = 14
#: Weights are whole numbers, with this many to one unit of log-odds.
STEPS = 32
_HASH_BITS = 19
_SHIFT = np.uint64(64 - _HASH_BITS)
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_PAIR = np.uint64(0xC2B2AE3D27D4EB4F)
_ONES = np.ones(WINDOW, np.float32)
# Past the hashed slots is a block for each distance at which two words' cues are paired.
_FIRST_CUE_SLOT = 1 << _HASH_BITS
_CUE_BITS = 7
_DISTANCES = (1, 2, 3)
SLOTS = _FIRST_CUE_SLOT + (len(_DISTANCES) << 2 * _CUE_BITS)

Slots = NDArray[np.int64]


def _hashed(keys: NDArray[np.uint64]) -> tuple[Slots, Slots]:
    """Return the slot of each word, and of each word with the one before."""
    singles = keys * _SCATTER
    pairs = singles * _PAIR
    pairs[1:] += singles[:-1]
    singles >>= _SHIFT
    pairs >>= _SHIFT
    return singles.view(np.int64), pairs.view(np.int64)


def _cue_table() -> NDArray[np.uint8]:
    """Here a phrase is known by its last two words. Where phrases share them, the shortest decides."""
    table = np.zeros(1 << _HASH_BITS, np.uint8)
    phrases = sorted(PHRASES, key=len, reverse=True)
    singles, pairs = _hashed(np.array([stem for phrase in phrases for stem in phrase], "S8").view("<u8"))
    end = -1
    for phrase in phrases:
        end += len(phrase)
        table[(pairs if len(phrase) > 1 else singles)[end]] = ord(PHRASES[phrase])
    return table


_CUES = _cue_table()


def slots(words: Words) -> list[Slots]:
    """Return the features of each word, as one array of slots for each kind."""
    singles, pairs = _hashed(words.keys)
    of_pairs = _CUES.take(pairs)
    cues = np.zeros(len(singles) + _DISTANCES[-1], np.int64)
    own = cues[_DISTANCES[-1] :]
    own[:] = np.where(of_pairs, of_pairs, _CUES.take(singles))
    earlier = cues << _CUE_BITS
    earlier += _FIRST_CUE_SLOT
    found = [singles, pairs]
    for distance in _DISTANCES:
        found.append(earlier[_DISTANCES[-1] - distance : -distance] + own)
        earlier += 1 << 2 * _CUE_BITS
    return found


class Gate:
    def __init__(self, used: Sequence[int], weights: Sequence[int], bar: int) -> None:
        self.bar = bar
        self._table = np.zeros(SLOTS, np.int16)
        self._table[list(used)] = weights
        # No choice of surrounding words may keep a rule from being tried.
        for block in range(len(_DISTANCES)):
            for earlier, later in RULE_PAIRS:
                pair = (block << _CUE_BITS | ord(earlier)) << _CUE_BITS | ord(later)
                self._table[_FIRST_CUE_SLOT + pair] = np.iinfo(np.int16).max

    def heat(self, words: Words) -> NDArray[np.float32]:
        """Return the weight of the window that begins at each word."""
        weights = self._table.take(slots(words)).sum(axis=0, dtype=np.float32)
        return np.correlate(weights, _ONES, "valid")

    def stretches(self, words: Words, caution: float = 0) -> Iterator[tuple[int, int]]:
        """Yield the runs of words that deserve a closer look. `caution` raises the bar, in log-odds."""
        if len(words.keys) <= WINDOW:
            yield 0, len(words.keys)
            return
        hot = (self.heat(words) >= self.bar + caution * STEPS).nonzero()[0].tolist()
        if not hot:
            return
        first = previous = hot[0]
        for place in hot:
            if place - previous > WINDOW:
                yield first, previous + WINDOW
                first = place
            previous = place
        yield first, previous + WINDOW
