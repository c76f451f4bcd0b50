"""Guard a stream. Frames wait in order until their text is cleared; one that needs no edit leaves as it came."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice

from extproc.dialects.framing import Frame, Framer
from extproc.dialects.mould import Mould, mould_of
from extproc.dialects.reading import Reading
from extproc.dialects.segments import ANSWER, REASONING, Kind, Segment, within
from extproc.engine.channel import Channel
from extproc.engine.channels import Channels
from extproc.engine.hearing import hear
from extproc.engine.jobs import Steps
from extproc.engine.plan import Moment, binds
from extproc.engine.review import Review
from extproc.engine.texts import answer_cases, guard_segments
from extproc.engine.waiting import Mark, Waiting
from extproc.vocabulary import Part

# APIs such as Chat don't say when reasoning gives way to prose. This many deltas on other channels do.
_GIVES_WAY_AFTER = 8


class Stream:
    def __init__(self, framer: Framer, read: Callable[[Frame], Reading], review: Review, choices: bool = True) -> None:
        """With `choices`, groups of channels may be separate answers, which take turns."""
        self._choices = choices
        review.streaming = True
        self.framer = framer
        self.channels = Channels(review)
        #: Bytes that have come in and not left.
        self.held_bytes = 0
        self.most_held_chars = 0
        self.tokens = 0
        self._read = read
        self._review = review
        self._queue: deque[Waiting] = deque()
        self._out: list[bytes] = []
        self._ended = False
        self._moulded: tuple[Mould, Channel, Reading] | None = None
        self._misfits = 0
        self._answer_undecided = review.plan.needs_sources and any(
            binds(control)
            for kind in (ANSWER, within(ANSWER, REASONING))
            for control in review.plan.panel(kind, None, Moment.ANSWER).controls
        )

    @property
    def drained(self) -> bool:
        return not self._queue and not self._answer_undecided

    def feed(self, data: bytes) -> None:
        """Frames like the last one are read by its mould, and the rest by the dialect."""
        position, size = 0, len(data)
        self.held_bytes += size
        if self._moulded is not None and self.framer.between_lines:
            mould, channel, reading = self._moulded
            review, queue = self._review, self._queue
            while not review.block and (found := mould.read(data, position)):
                text, end = found
                raw, position, start = data[position:end], end, channel.length
                self.framer.moulded += 1
                channel.feed(text)
                if queue or channel.cleared != channel.length or channel.edited_to > start or review.block:
                    box = [text]
                    mark = self._mark(channel, start, Segment(box, 0, text, channel.kind))
                    queue.append(Waiting(Frame(raw, box), reading, [mark], mould, True))
                else:
                    self._out.append(raw)
                    self.held_bytes -= len(raw)
                if position == size:
                    return
                self._release()
        if position < size:
            for frame in self.framer.feed(data[position:]):
                self._take(frame)

    def finish(self) -> None:
        """The body has ended: what is held is judged as the end of the text."""
        self._release()
        for frame in self.framer.finish():
            self._take(frame)
        self._queue.append(last := Waiting(Frame(b"", []), None, []))
        last.closed = self._end()

    def output(self) -> bytes:
        """Return the bytes that may leave now."""
        if self._queue:
            self._release()
        data = b"".join(self._out)
        if data:
            self._out.clear()
            self.framer.began = True
        return data

    def divide(self, once_only: Sequence[str]) -> None:
        """The upstream has gone quiet: send the cleared beginning of the first waiting delta by itself."""
        if not self._queue or self._review.block:
            return
        waiting = self._queue[0]
        if not waiting.lone_delta() or (self.framer.keep_alive and not (waiting.frame.is_json or waiting.mould)):
            return
        channel, start, end, _ = waiting.marks[0]
        channel.feed("")
        if channel.kind.part is not Part.TOOL_ARGS and not self._review.block and start < channel.cleared < end:
            self._out.append(waiting.divide(self.framer, once_only))

    def _mark(self, channel: Channel, start: int, segment: Segment) -> Mark:
        if (held := channel.length - channel.cleared) > self.most_held_chars:
            self.most_held_chars = held
        return channel, start, channel.length, segment

    def _take(self, frame: Frame) -> None:
        if self._review.block:
            return
        reading = self._read(frame) if frame.value else None
        waiting = Waiting(frame, reading, [])
        if reading is not None:
            complete = []
            for segment in reading.segments:
                if segment.channel is None:
                    complete.append(segment)
                    continue
                channel = self.channels.continued_by(segment, segment.channel)
                start = channel.length
                channel.feed(segment.text)
                waiting.marks.append(self._mark(channel, start, segment))
            if complete or reading.closes or reading.ending or reading.last or reading.tokens:
                self._take_rest(waiting, reading, complete)
            else:
                waiting.simple = not (frame.ambiguous or reading.offsets or reading.spellings)
            self._learn(waiting)
        self._queue.append(waiting)
        self._release()

    def _learn(self, waiting: Waiting) -> None:
        """Try to make a mould of a frame. In a stream whose frames never fit one, try only now and then."""
        if self.framer.moulded:
            self._misfits = 0
        self._moulded, self.framer.moulded = None, 0
        if (reading := waiting.lone_delta()) and self.framer.between_lines:
            self._misfits += 1
            if (self._misfits < 4 or self._misfits % 32 == 0) and (mould := mould_of(waiting.frame, reading)):
                self._moulded = mould, waiting.marks[0][0], reading

    def _take_rest(self, waiting: Waiting, reading: Reading, complete: list[Segment]) -> None:
        self.tokens = max(self.tokens, reading.tokens)
        closed = self.channels.close(None if reading.last else reading.closes)
        unseen = []
        for segment in complete:
            if (channel := self.channels.repeated_by(segment)) is None:
                unseen.append(segment)
            else:
                waiting.marks.append((channel, 0, channel.length, segment))
        if unseen:
            waiting.undecided = True
            self._review.jobs.start(self._guard_complete(waiting, unseen))
        if reading.last:
            self._end()
        waiting.closed = closed
        finished: list[Channel | Segment] = [*closed, *complete]
        waiting.completes = reading.ending or any(each.kind.part is Part.TOOL_ARGS for each in finished)

    def _guard_complete(self, waiting: Waiting, segments: list[Segment]) -> Steps[None]:
        waiting.changes = yield from guard_segments(segments, self._review)
        waiting.undecided = False

    def _end(self) -> list[Channel]:
        closed = self.channels.close()
        if self._review.plan.needs_sources and not self._review.block:
            texts = self.channels.take_answer()
            if texts or not self._ended:
                self._review.jobs.start(self._hear_answer(texts))
        self._ended = True
        return closed

    def _hear_answer(self, texts: list[tuple[Kind, str]]) -> Steps[None]:
        self._answer_undecided = True
        yield from hear(answer_cases(texts, self._review), self._review)
        self._answer_undecided = False

    def _release(self) -> None:
        queue = self._queue
        while queue and not self._review.block:
            waiting = queue[0]
            as_it_came = waiting.simple
            for channel, start, end, _ in waiting.marks:
                if channel.cleared < end and not (len(queue) > _GIVES_WAY_AFTER and self._gave_way(channel, end)):
                    return
                if channel.edited_to > start:
                    as_it_came = False
            if not as_it_came and self._awaits_verdict(waiting):
                return
            queue.popleft()
            raw = waiting.frame.raw
            self.held_bytes -= len(raw)
            self._out.append(raw if as_it_came else waiting.leave(self.channels, self._review, self.framer))

    def _awaits_verdict(self, waiting: Waiting) -> bool:
        if waiting.undecided or (waiting.completes and self._answer_undecided):
            return True
        return not all(channel.done for channel in waiting.closed)

    def _gave_way(self, channel: Channel, end: int) -> bool:
        if channel.closed or channel.kind.part is Part.TOOL_ARGS:
            return False
        others, anywhere = 0, not self._choices and channel.kind.part is Part.REASONING
        for waiting in islice(reversed(self._queue), 8 * _GIVES_WAY_AFTER):
            if any(mark[0] is channel for mark in waiting.marks):
                break
            others += any(anywhere or mark[0].group == channel.group for mark in waiting.marks)
        if others >= _GIVES_WAY_AFTER:
            channel.pause()
        return channel.cleared >= end and not self._review.block
