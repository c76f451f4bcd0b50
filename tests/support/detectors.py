"""Running a pattern check as the engine does: on a whole text, and piece by piece."""

import random
import string
from functools import cache

import re2

from extproc.checks.base import LOOKBEHIND, Context, compile_pattern, pattern_options
from extproc.vocabulary import Stage

ALPHANUMERIC = string.ascii_letters + string.digits
compiled = cache(compile_pattern)


@cache
def gate(unfinished):
    tails = re2.Set.SearchSet(pattern_options())
    tails.Add(rf"(?:{unfinished})\z")
    tails.Compile()
    return tails


def build(check_type, **settings):
    return check_type(check_type.Settings(**settings))


def drawn(length, alphabet=ALPHANUMERIC, seed=0):
    """Return random-looking text, so that no key has to be written down."""
    return "".join(random.Random(f"{seed}/{length}").choices(alphabet, k=length))


def findings(check, text):
    found = check.scan(text, Stage.OUTPUT, Context())
    if found and check.trigger:
        assert compiled(check.trigger).search(text), f"the trigger misses {text!r}"
    return found


def found(check, text):
    return [(finding.category, text[finding.start : finding.end]) for finding in findings(check, text)]


def values(check, text):
    return [value for _, value in found(check, text)]


def assert_streams_alike(check, text, step=1):
    """Release `text` as a stream would, `step` characters at a time, and expect the whole text's findings."""
    origin, released, streamed = 0, 0, []
    for end in [*range(step, len(text), step), len(text)]:
        buffer = text[origin:end]
        held = check.hold(buffer) if end < len(text) else 0
        if held and check.unfinished:
            assert gate(check.unfinished).Match(buffer), f"the gate misses {buffer!r}"
        spans = [(origin + f.start, origin + f.end, f.category) for f in findings(check, buffer)]
        # Where the buffer begins, a word only seems to.
        spans = [span for span in spans if not 0 < origin == span[0] < released < span[1]]
        cut = end - held
        for first, last, _ in reversed(spans):
            if first < cut < last:
                cut = first
        cut = max(cut, released)
        streamed += [span for span in spans if span[1] > released and span[0] < cut]
        released = cut
        # The context for the next scan never begins inside a match.
        origin = max(origin, cut - LOOKBEHIND)
        origin = min([origin, *(first for first, last, _ in spans if first < origin < last)])
    assert streamed == [(f.start, f.end, f.category) for f in findings(check, text)], repr(text)
