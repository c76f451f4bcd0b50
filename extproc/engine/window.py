"""The stream window: hold only the tail of a text that could still become a match."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import re2

from extproc.checks.base import LOOKBEHIND, Check, compile_pattern
from extproc.dialects.segments import Kind
from extproc.engine.case import Case
from extproc.engine.folding import OPEN_ESCAPE, fold, without_surrogates
from extproc.engine.panel import CLEAN, OPEN_STAND_IN, STAND_IN, Hit, Panel, gate_for
from extproc.engine.review import Review
from extproc.engine.rewrite import Rewrite, back_through
from extproc.engine.stand_ins import NOTHING_RESTORED

# Past this much held text, it is scanned again only when it has grown by an eighth: the work stays linear.
_LONG_HOLD = 1024
_MAX_MASK_CHARS = 64
_SMALL_DELTA = 16


class _Gate:
    """One pass over the tail that says whether any check has anything to say about it."""

    def __init__(self, panel: Panel) -> None:
        self.checks = list(dict.fromkeys(control.check for control in panel.local))
        masks = [mask for mask in panel.sieve.masks if mask[0] != "[" and len(mask) <= _MAX_MASK_CHARS]
        beginnings = {re2.escape(mask[:size]) for mask in masks for size in range(1, len(mask))}
        open_tail = "|".join([OPEN_STAND_IN, OPEN_ESCAPE, *sorted(beginnings)] if self.checks else [OPEN_STAND_IN])
        self.open_tail = compile_pattern(rf"(?:{open_tail})\z")
        self.holders = [check for check in self.checks if check.unfinished is not None]
        #: Some check gives no patterns, so every tail must be shown to it.
        self.leaky = any(check.unfinished is None or check.trigger is None for check in self.checks)
        tails = [rf"(?:{check.unfinished})\z" for check in self.holders]
        self.match = gate_for((*tails, *panel.triggers, STAND_IN, rf"(?:{open_tail})\z"))


_GATES = WeakKeyDictionary[Panel, _Gate]()


def gate_of(panel: Panel) -> _Gate:
    return _GATES.get(panel) or _GATES.setdefault(panel, _Gate(panel))


class Window:
    __slots__ = (
        "_buffer",
        "_gate",
        "_kind",
        "_later",
        "_panel",
        "_read",
        "_review",
        "_tool",
        "_wait",
        "_width",
        "held",
    )

    def __init__(
        self, panel: Panel, kind: Kind, tool: str | None, review: Review, read: Callable[[int, int], str]
    ) -> None:
        self._panel = panel
        self._gate = gate_of(panel)
        self._kind = kind
        self._tool = tool
        self._review = review
        self._read = read
        #: Some released text, as context, and then the held text.
        self._buffer = ""
        self._later: list[str] = []
        self._wait = 0
        #: How many characters it has been fed, and how many of the last are held.
        self._width = 0
        self.held = 0

    def feed(self, text: str, final: bool = False) -> Case | None:
        """Take more text. Return a case if what that releases has hits or stand-ins."""
        size = len(text)
        self._width += size
        held = self.held = self.held + size
        if self._wait:
            self._wait = 0 if final else max(self._wait - size, 0)
            self._later.append(text)
            if self._wait:
                return None
            text = "".join(self._later)
            self._later.clear()
        buffer = self._buffer + text
        gate = self._gate
        if not gate.checks:
            plain = "[" not in buffer[-held:]
            fired = None
        elif plain := not gate.leaky and ((buffer.isascii() and "\\" not in buffer) or fold(buffer) is None):
            fired = gate.match(buffer.encode())
        if plain:
            if fired is None:
                self._buffer = buffer[-LOOKBEHIND:]
                self.held = 0
                return None
            if max(fired) < len(gate.holders):
                if final:
                    hold = 0
                elif held == size <= _SMALL_DELTA:
                    # Some of this delta is held, so its event waits whole. How much exactly matters only later.
                    hold = size
                else:
                    hold = max(gate.holders[index].hold(buffer) for index in fired)
                self._keep(buffer, len(buffer) - min(hold, held))
                return None
        return self._examine(buffer, final)

    def _keep(self, buffer: str, cut: int, start: int | None = None) -> None:
        self._buffer = buffer[max(cut - LOOKBEHIND, 0) if start is None else start :]
        self.held = len(buffer) - cut
        if self.held > _LONG_HOLD:
            self._wait = self.held // 8

    def _examine(self, buffer: str, final: bool) -> Case | None:
        review, released = self._review, len(buffer) - self.held
        base = self._width - len(buffer)
        tail = None if final else self._gate.open_tail.search(without_surrogates(buffer))
        text = buffer[: max(tail.start(), released)] if tail else buffer
        restoration = NOTHING_RESTORED
        if review.stand_ins and "[" in text:
            restoration = review.stand_ins.restore(
                text, self._kind, lambda size: self._read(max(base - size, 0), base), released
            )
        views = [restoration.view] if restoration.view else []
        written = views[0].text if views else text
        if self._gate.checks and (folded := fold(written)):
            views.append(folded)
        verdict = CLEAN
        if self._panel.local:
            verdict = self._panel.examine(text, review.context(self._kind, self._tool), restoration.view)
        hits = [hit for hit in verdict.hits if not (base and _is_artefact(hit, released))] + [*restoration.unknown]
        spans = [(f.start, f.end) for _, f in hits if f.start is not None and f.end is not None]
        spans += [(edit.start, edit.end) for edit in restoration.edits]
        cut = len(text)
        if not final:
            cut = self._cut(text, views, written)
            # A match at the very end may yet grow, and JSON needs to see what follows it.
            for start, end in sorted(spans, key=lambda span: -span[1]):
                if start < cut < end or (start < cut and end == len(buffer)):
                    cut = start
            cut = max(cut, released)
        self._keep(buffer, cut, _context_start(cut, views, spans))
        settled = [hit for hit in (_within(hit, released, cut) for hit in hits) if hit]
        restored = [edit for edit in restoration.edits if edit.end <= cut]
        if not (settled or restored or verdict.failures):
            return None
        case = Case(text, self._kind, self._tool, self._panel, verdict._replace(hits=settled))
        case.offset, case.restored, case.refuses = base, restored, True
        return case

    def _cut(self, text: str, views: list[Rewrite], written: str) -> int:
        """Return where the text that some check holds begins."""
        seen = views[-1].text if views else text
        hold = max((_hold(check, seen) for check in self._gate.checks), default=0)
        start = len(seen) - hold
        if self._panel.reads_raw and seen != written:
            raw = without_surrogates(written)
            hold = max(_hold(check, raw) for check in self._gate.checks if check.reads_raw)
            start = min(start, views[-1].forward(len(raw) - hold))
        return back_through(views, start)


def _is_artefact(hit: Hit, released: int) -> bool:
    """Where the context is cut off, a word seems to begin. A true match there would have been held."""
    start, end = hit.finding.start, hit.finding.end
    return start == 0 < released and end is not None and end > released and hit.control.check.unfinished is not None


def _hold(check: Check, text: str) -> int:
    return min(max(check.hold(text), 0), len(text))


def _context_start(cut: int, views: list[Rewrite], spans: list[tuple[int, int]]) -> int:
    """Return where the next scan begins: far enough back for any check, and not inside a match."""
    for view in views:
        cut = view.forward(cut)
    start = back_through(views, max(cut - LOOKBEHIND, 0))
    return min((first for first, end in spans if start - _LONG_HOLD < first < start < end), default=start)


def _within(hit: Hit, released: int, cut: int) -> Hit | None:
    """Return the part of a hit that lies in the text now being released."""
    start, end = hit.finding.start, hit.finding.end
    if start is None or end is None:
        return hit
    if end <= released or start >= cut:
        return None
    return Hit(hit.control, hit.finding._replace(start=max(start, released), end=min(end, cut)))
