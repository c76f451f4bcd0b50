"""Running a pattern check as the engine does: on a whole text, and piece by piece."""

import random
import string
from functools import cache

from extproc.checks.base import LOOKBEHIND, Context, compile_pattern
from extproc.vocabulary import Stage

ALPHANUMERIC = string.ascii_letters + string.digits
compiled = cache(compile_pattern)


def build(check_type, **settings):
    return check_type(check_type.Settings(**settings))


def drawn(length, alphabet=ALPHANUMERIC, seed=0):
    """Return random-looking text, so that no key has to be written down."""
    return "".join(random.Random(f"{seed}/{length}").choices(alphabet, k=length))


def findings(check, text, start=0):
    if hasattr(check, "scan_from"):
        found = check.scan_from(text, start, Stage.OUTPUT, Context())
    else:
        found = check.scan(text, Stage.OUTPUT, Context())
    if found and check.trigger:
        assert compiled(check.trigger).search(text), f"the trigger misses {text!r}"
    return [finding for finding in found if finding.start >= start]


def found(check, text):
    return [(finding.category, text[finding.start : finding.end]) for finding in findings(check, text)]


def values(check, text):
    return [value for _, value in found(check, text)]


def assert_streams_alike(check, text, step=1):
    """Release `text` as a stream would, `step` characters at a time, and expect the whole text's findings."""
    released, streamed = 0, []
    for end in [*range(step, len(text), step), len(text)]:
        origin = max(0, released - LOOKBEHIND)
        buffer = text[origin:end]
        held = check.hold(buffer) if end < len(text) else 0
        if held and check.unfinished:
            assert compiled(rf"(?:{check.unfinished})\z").search(buffer), f"the gate misses {buffer!r}"
        spans = [
            (origin + f.start, origin + f.end, f.category) for f in findings(check, buffer, released - origin)
        ]
        cut = max(released, end - held)
        for first, last, _ in reversed(spans):
            if first < cut < last:
                cut = first
        streamed += [span for span in spans if span[0] < cut]
        released = cut
    assert streamed == [(f.start, f.end, f.category) for f in findings(check, text)], repr(text)
