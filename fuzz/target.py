"""What the targets share."""

import random
import zlib
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple


class Target(NamedTuple):
    check: Callable[[bytes], None]
    #: Inputs to start from.
    seeds: Sequence[bytes]
    #: Pieces that the fuzzer splices in.
    words: Sequence[bytes] = ()


def cut(whole, by: bytes) -> list:
    """Cut text or bytes at places that depend only on the input `by`."""
    chance = random.Random(zlib.crc32(by))
    longest, ends = chance.choice((1, 3, 9, 80)) + len(whole) // 200, [0]
    while ends[-1] < len(whole):
        ends.append(ends[-1] + chance.randint(1, longest))
    return [whole[start:end] for start, end in pairwise(ends)]
