"""One text of a stream: how much of it is cleared to leave, and with which edits."""

import re
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass

from extproc.dialects.segments import Segment
from extproc.engine.case import WITHHELD, Case, Span, open_case, settle, unite, with_restored
from extproc.engine.hearing import hear
from extproc.engine.jobs import Steps
from extproc.engine.json_text import JsonCursor
from extproc.engine.plan import Moment, binds
from extproc.engine.review import Review
from extproc.engine.rewrite import Edit, Rewrite
from extproc.engine.texts import expects_json
from extproc.engine.window import Window
from extproc.vocabulary import Part

PASSAGE_CHARS = 400
MAX_PASSAGE_CHARS = 16_384
_PASSAGES_AT_ONCE = 32
_SENTENCE_END = re.compile(r"""[.!?]["')\]]?(?:\s|\\n)|[。！？\n]""")
_BLOCK_CHARS = 512


class Transcript:
    """A growing text, in blocks: adding to it and reading part of it don't depend on its length."""

    __slots__ = ("_blocks", "_starts", "recent")

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._starts = [0]
        self.recent = ""

    def seal(self) -> None:
        self._blocks.append(self.recent)
        self._starts.append(self._starts[-1] + len(self.recent))
        self.recent = ""

    def read(self, start: int, end: int) -> str:
        first, last = bisect_right(self._starts, start) - 1, bisect_left(self._starts, end)
        blocks = [*self._blocks[first:last], self.recent] if last > len(self._blocks) else self._blocks[first:last]
        return "".join(
            block[max(start - at, 0) : end - at] for block, at in zip(blocks, self._starts[first:last], strict=False)
        )


@dataclass(slots=True)
class _Passage:
    end: int
    judged: bool = False


class Channel:
    closed = False
    #: It is closed, and every verdict that could change or stop it is in.
    done = False
    length = 0
    #: Text up to here may leave, with `edits` applied.
    cleared = 0
    #: Where the last edit ends.
    edited_to = 0
    _sent_to_judges = 0
    _judged = 0
    _searched = 0
    _awaits_close = False
    _cursor: JsonCursor | None = None

    def __init__(self, first: Segment, group: Hashable, review: Review) -> None:
        plan, kind, tool = review.plan, first.kind, first.tool
        self.kind = kind
        self.group = group
        self.edits: list[Edit] = []
        self.tool = tool
        self._review = review
        self._transcript = Transcript()
        self._spans: list[Span] = []
        self._restored: list[Edit] = []
        self._passages: deque[_Passage] = deque()
        panel = plan.panel(kind, tool, Moment.DELTA)
        restores = review.stand_ins is not None and (kind.part is Part.TOOL_ARGS or bool(review.stand_ins.values))
        self._window = Window(panel, kind, tool, review, self._transcript.read) if restores or panel.local else None
        self._judges = plan.panel(kind, tool, Moment.PASSAGE)
        self._at_close = plan.panel(kind, tool, Moment.CLOSE)
        self._waits_for_judges = any(map(binds, self._judges.controls))
        if any(map(binds, self._at_close.controls)):
            self._awaits_close = True
            self.cleared = -1
        self._simple = self._judges.idle and not self._awaits_close

    def text(self) -> str:
        return self._transcript.read(0, self.length)

    def feed(self, text: str, final: bool = False) -> None:
        transcript, window = self._transcript, self._window
        transcript.recent += text
        if len(transcript.recent) > _BLOCK_CHARS:
            transcript.seal()
        self.length = settled = self.length + len(text)
        if window is not None:
            if case := window.feed(text, final):
                settle([case], self._review)
                self._take(case)
            settled -= window.held
        if self._simple and not self._spans and not self._restored:
            self.cleared = settled
        else:
            self._advance(final)

    def pause(self) -> None:
        """Judge what is held as the end of the text, although more may come."""
        self.feed("", final=True)

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self.pause()
        if not self._at_close.idle and not self._review.block:
            self._review.jobs.start(self._hear_whole())
        self._advance()

    def abandon(self) -> None:
        """The stream has broken off. Flag-only controls still read what was sent."""
        if not self.closed and not self._awaits_close and self._at_close.local:
            self.closed = True
            settle([self._whole_case()], self._review)

    def _whole_case(self) -> Case:
        case = open_case(self.text(), self.kind, self.tool, self._at_close, self._review)
        case.restored, case.hidden = (), list(self._spans)
        return case

    def _hear_whole(self) -> Steps[None]:
        case = self._whole_case()
        yield from hear([case], self._review)
        self._take(case)
        self._awaits_close = False
        self._advance()

    def _take(self, case: Case) -> None:
        spans = [Span(0, len(case.text), WITHHELD)] if case.withheld else case.spans
        self._spans += [span.shifted(case.offset) for span in spans]
        self._restored += [Edit(start + case.offset, end + case.offset, text) for start, end, text in case.restored]

    def _advance(self, final: bool = False) -> None:
        if self._review.block:
            return
        ready = self.length - (self._window.held if self._window else 0)
        if not self._judges.idle:
            while len(self._passages) < _PASSAGES_AT_ONCE and (end := self._passage_end(ready, final or self.closed)):
                start, self._sent_to_judges = self._sent_to_judges, end
                self._passages.append(passage := _Passage(end))
                self._review.jobs.start(self._hear_passage(start, passage))
            while self._passages and self._passages[0].judged:
                self._judged = self._passages.popleft().end
            if self._waits_for_judges:
                ready = self._judged
        if not self._awaits_close:
            self._clear(ready)
            self.done = self.closed and ready == self.length

    def _passage_end(self, ready: int, final: bool) -> int:
        """Return where the next passage for the remote checks ends, or 0 if it is not complete."""
        start = self._sent_to_judges
        limit = min(ready, start + MAX_PASSAGE_CHARS)
        first = max(start + PASSAGE_CHARS, self._searched) - 4
        ends = [
            first + match.end() for match in _SENTENCE_END.finditer(self._transcript.read(first, max(first, limit)))
        ]
        self._searched = limit
        if final and limit == ready:
            end = ready
        elif ends:
            end = ends[-1]
        else:
            end = limit if limit - start == MAX_PASSAGE_CHARS else start
        if end <= start:
            return 0
        # Never inside something that is to be replaced.
        for span_start, span_end in sorted(
            (each.start, each.end) for kept in (self._spans, self._restored) for each in kept
        ):
            if span_start < end < span_end:
                end = span_end
        return end

    def _hear_passage(self, start: int, passage: _Passage) -> Steps[None]:
        case = Case(self._transcript.read(start, passage.end), self.kind, self.tool, self._judges)
        case.offset, case.refuses = start, True
        case.hidden = [span.shifted(-start) for span in self._spans if start <= span.start < passage.end]
        waited = False
        for work in hear([case], self._review):
            waited = True
            yield work
        self._take(case)
        passage.judged = True
        if waited:
            self._advance()

    def _clear(self, position: int) -> None:
        if position <= self.cleared:
            return
        self.cleared = position
        spans = [span for span in self._spans if span.start < position]
        restored = [edit for edit in self._restored if edit.start < position]
        if spans or restored:
            self._spans = [span for span in self._spans if span.start >= position]
            self._restored = self._restored[len(restored) :]
            if self._cursor is None:
                self._cursor = JsonCursor(self._transcript.read, expects_json(self.kind, self._review))
            self.edits += self._cursor.fit(with_restored(unite(spans, lambda span: span.category), restored))
            self.edited_to = self.edits[-1].end if self.edits else 0

    def edited(self, start: int, text: str) -> str:
        """Return the cleared `text`, which begins at `start`. An edit's new text goes where it begins."""
        end = start + len(text)
        first = bisect_right(self.edits, start, key=lambda edit: edit.end)
        last = bisect_left(self.edits, end, key=lambda edit: edit.start)
        edits = (
            Edit(
                max(edit.start - start, 0),
                min(edit.end, end) - start,
                edit.text if edit.start >= start else "",
            )
            for edit in self.edits[first:last]
        )
        return Rewrite.of(text, edits).text
