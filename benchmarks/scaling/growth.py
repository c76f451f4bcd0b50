"""How much longer ten times the input takes."""

import gc
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

LIMIT = 12
FACTOR = 10
_MOST_TRIES = 5

Work = Callable[[], object]
#: Given 1 or FACTOR, builds a new input of that many times the small size, and returns the work on it.
Case = Callable[[int], Work]


class Subject(NamedTuple):
    name: str
    cases: Mapping[str, Case]


class Result(NamedTuple):
    #: For the large input.
    seconds: float
    growth: float


def _seconds(work: Work) -> float:
    # As in a worker, what was there before is not the collector's business.
    gc.freeze()
    start = time.process_time()
    work()
    spent = time.process_time() - start
    gc.unfreeze()
    return spent


def measure(case: Case) -> Result:
    """Noise only ever adds time, so a pair over the limit is tried again and the least of each size counts."""
    case(1)()
    small = large = float("inf")
    for _ in range(_MOST_TRIES):
        small, large = min(small, _seconds(case(1))), min(large, _seconds(case(FACTOR)))
        if large <= LIMIT * small:
            break
    return Result(large, round(large / small, 1))
