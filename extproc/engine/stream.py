"""Guard a stream. Frames wait in order until their text is cleared; one that needs no edit leaves as it came."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice

from extproc.dialects.framing import Frame, Framer
from extproc.dialects.mould import Mould, mould_of
from extproc.dialects.reading import Reading
from extproc.dialects.segments import ANSWER, REASONING, Kind, Segment, within
from extproc.dialects.segments import Channel as ChannelName
from extproc.engine.channel import Channel
from extproc.engine.hearing import hear
from extproc.engine.jobs import Steps
from extproc.engine.offsets import move_offsets
from extproc.engine.plan import Moment, binds
from extproc.engine.review import Review
from extproc.engine.rewrite import Rewrite
from extproc.engine.texts import (
    Changes,
    answer_cases,
    changed_text,
    empty_spellings,
    guard_segments,
    is_answer,
)
from extproc.vocabulary import Part

# APIs such as Chat don't say when reasoning gives way to prose. This many deltas on other channels do.
_GIVES_WAY_AFTER = 8
_CHANNEL_BYTES, _EDIT_BYTES = 1000, 150
#: A delta, or a repeat of a whole channel: the channel, where in it the text begins and ends, and the text.
_Mark = tuple[Channel, int, int, Segment]


class _Waiting:
    """A frame, and what must be cleared before it leaves."""

    #: Verdicts on its complete texts are still out.
    undecided = False
    changes: Changes | None = None
    closed: Sequence[Channel] = ()
    #: It tells the client that a tool call, or the answer, is complete.
    completes = False
    rewritten = False
    mould: Mould | None = None

    def __init__(self, frame: Frame, reading: Reading | None, marks: list[_Mark]) -> None:
        self.frame = frame
        self.reading = reading
        self.marks = marks

    def lone_delta(self) -> Reading | None:
        """Return the reading if the frame holds one delta, and nothing else that matters."""
        reading = self.reading
        if reading is None or not reading.divisible or len(reading.segments) != 1 or len(self.marks) != 1:
            return None
        more = reading.spellings or reading.offsets or reading.closes or reading.ending or reading.last
        return None if more or reading.segments[0].channel is None else reading


class Stream:
    def __init__(self, framer: Framer, read: Callable[[Frame], Reading], review: Review, choices: bool = True) -> None:
        """With `choices`, groups of channels may be separate answers, which take turns."""
        self._choices = choices
        review.streaming = True
        self.framer = framer
        #: Bytes that have come in and not left.
        self.held_bytes = 0
        self.most_held_chars = 0
        self.tokens = 0
        self._read = read
        self._review = review
        self._queue: deque[_Waiting] = deque()
        self._channels: dict[ChannelName, Channel] = {}
        self._groups: dict[object, list[Channel]] = {}
        #: Closed channels by the hash of their text, to recognise a repeat.
        self._closed: dict[int, Channel] = {}
        self._answer: list[Channel | Segment] = []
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

    def kept(self) -> int:
        """Return roughly how many bytes it keeps of what has left, for repeats, offsets and whole-text checks."""
        channels = {*self._channels.values(), *self._closed.values()}
        return sum(_CHANNEL_BYTES + channel.length + _EDIT_BYTES * len(channel.edits) for channel in channels)

    def feed(self, data: bytes) -> None:
        self.held_bytes += len(data)
        if self._moulded is not None and self.framer.between_lines:
            data = self._take_moulded(data, *self._moulded)
        if data:
            for frame in self.framer.feed(data):
                self._take(frame)

    def _take_moulded(self, data: bytes, mould: Mould, channel: Channel, reading: Reading) -> bytes:
        """Take the frames that are like the last one, and return the bytes after them."""
        position, review = 0, self._review
        while position < len(data) and not review.block and (found := mould.read(data, position)):
            text, end = found
            raw, position, start = data[position:end], end, channel.length
            self._misfits = 0
            self.framer.moulded += 1
            channel.feed(text)
            if channel.cleared == channel.length and not (self._queue or review.block or channel.edited_to > start):
                self._out.append(raw)
                self.held_bytes -= len(raw)
                continue
            frame = Frame(raw)
            frame.value.append(text)
            waiting = _Waiting(
                frame, reading, [self._mark(channel, start, Segment(frame.value, 0, text, channel.kind))]
            )
            waiting.mould = mould
            self._queue.append(waiting)
            self._release()
        return data[position:]

    def _mark(self, channel: Channel, start: int, segment: Segment) -> _Mark:
        self.most_held_chars = max(self.most_held_chars, channel.length - channel.cleared)
        return channel, start, channel.length, segment

    def _learn(self, waiting: _Waiting) -> None:
        """Try to make a mould of a frame. In a stream whose frames never fit one, try only now and then."""
        self._moulded, self.framer.moulded = None, 0
        if (reading := waiting.lone_delta()) and self.framer.between_lines:
            self._misfits += 1
            if (self._misfits < 4 or self._misfits % 32 == 0) and (mould := mould_of(waiting.frame, reading)):
                self._moulded = mould, waiting.marks[0][0], reading

    def _render(self, waiting: _Waiting) -> bytes:
        frame = waiting.frame
        return waiting.mould.cast(frame.raw, frame.value[0]) if waiting.mould else self.framer.render(frame)

    def finish(self) -> None:
        """The body has ended: what is held is judged as the end of the text."""
        for frame in self.framer.finish():
            self._take(frame)
        self._queue.append(last := _Waiting(Frame(b""), None, []))
        last.closed = self._end()

    def abandon(self) -> None:
        for channel in self._channels.values():
            channel.abandon()

    def output(self) -> bytes:
        """Return the bytes that may leave now."""
        if self._queue:
            self._release()
        data = b"".join(self._out)
        if data:
            self._out.clear()
            self.framer.began = True
        return data

    def _take(self, frame: Frame) -> None:
        if self._review.block:
            return
        marks: list[_Mark] = []
        reading = self._read(frame) if frame.value else None
        waiting = _Waiting(frame, reading, marks)
        if reading is not None:
            complete = []
            for segment in reading.segments:
                if segment.channel is None:
                    complete.append(segment)
                    continue
                channel = self._channels.get(segment.channel)
                if channel is None or channel.closed:
                    channel = self._open(segment, segment.channel)
                start = channel.length
                channel.feed(segment.text)
                marks.append(self._mark(channel, start, segment))
            if complete or reading.closes or reading.ending or reading.last or reading.tokens:
                self._take_rest(waiting, reading, complete)
            self._learn(waiting)
        self._queue.append(waiting)
        self._release()

    def _open(self, first: Segment, name: ChannelName) -> Channel:
        channel = self._channels[name] = Channel(first, name[0], self._review)
        self._groups.setdefault(name[0], []).append(channel)
        if channel.is_answer and self._review.plan.needs_sources:
            self._answer.append(channel)
        return channel

    def _close(self, groups: Sequence[object]) -> list[Channel]:
        channels = [channel for group in groups for channel in self._groups.pop(group, ())]
        for channel in channels:
            channel.close()
            self._closed[hash((channel.kind, channel.tool, channel.length, channel.text()))] = channel
        return channels

    def _take_rest(self, waiting: _Waiting, reading: Reading, complete: list[Segment]) -> None:
        self.tokens = max(self.tokens, reading.tokens)
        closed = self._close(list(self._groups) if reading.last else reading.closes)
        unseen = []
        for segment in complete:
            repeat = hash((segment.kind, segment.tool, len(segment.text), segment.text))
            channel = None if segment.packed else self._closed.get(repeat)
            if channel is None:
                unseen.append(segment)
            else:
                waiting.marks.append((channel, 0, channel.length, segment))
        if unseen:
            if self._review.plan.needs_sources:
                self._answer += [segment for segment in unseen if is_answer(segment)]
            waiting.undecided = True
            self._review.jobs.start(self._guard_complete(waiting, unseen))
        if reading.last:
            self._end()
        waiting.closed = closed
        kinds = [channel.kind for channel in closed] + [segment.kind for segment in complete]
        waiting.completes = reading.ending or any(kind.part is Part.TOOL_ARGS for kind in kinds)

    def _guard_complete(self, waiting: _Waiting, segments: list[Segment]) -> Steps[None]:
        waiting.changes = yield from guard_segments(segments, self._review)
        waiting.undecided = False

    def _end(self) -> list[Channel]:
        closed = self._close(list(self._groups))
        if self._review.plan.needs_sources and not self._review.block and (self._answer or not self._ended):
            texts: list[tuple[Kind, str]] = [
                (each.kind, each.text() if isinstance(each, Channel) else each.text) for each in self._answer
            ]
            self._answer = []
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
            edited = False
            for channel, start, end, _ in waiting.marks:
                if channel.cleared < end and not (len(queue) > _GIVES_WAY_AFTER and self._gave_way(channel, end)):
                    return
                edited = edited or channel.edited_to > start
            if waiting.undecided or (waiting.completes and self._answer_undecided):
                return
            if waiting.closed and not all(channel.done for channel in waiting.closed):
                return
            queue.popleft()
            frame, reading = waiting.frame, waiting.reading
            self.held_bytes -= len(frame.raw)
            plain = not (edited or waiting.changes or waiting.rewritten or frame.ambiguous)
            if reading is None or (plain and not reading.offsets and not reading.spellings):
                self._out.append(frame.raw)
            else:
                self._out.append(self._render(waiting) if self._edit(waiting, reading) else frame.raw)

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

    def _edit(self, waiting: _Waiting, reading: Reading) -> bool:
        """Write the edits into a frame, and say whether that changed it."""
        changes = waiting.changes or {}
        changed = bool(changes) or waiting.rewritten
        for channel, start, _, segment in waiting.marks:
            if channel.edits and (text := channel.edited(start, segment.text)) != segment.text:
                segment.write(text)
                changed = True
                if segment.channel is None:
                    changes[segment] = Rewrite.of(segment.text, channel.edits)
        # Logprobs that come apart from their text can't be matched to it.
        apart = reading.spellings and not waiting.marks and any(each.edits for each in self._channels.values())
        changed |= empty_spellings(reading, self._review, changed or bool(apart))

        def rewrite_of(target: Segment | ChannelName) -> Rewrite | None:
            if isinstance(target, Segment):
                return changed_text(target, changes)
            channel = self._channels.get(target)
            return Rewrite.of(channel.text(), channel.edits) if channel is not None and channel.edits else None

        changed |= move_offsets(reading.offsets, rewrite_of)
        return changed or waiting.frame.ambiguous

    def divide(self, once_only: Sequence[str]) -> None:
        """The upstream has gone quiet: send the cleared beginning of the first waiting delta by itself."""
        if not self._queue or self._review.block:
            return
        waiting = self._queue[0]
        if not waiting.lone_delta() or (self.framer.keep_alive and not (waiting.frame.is_json or waiting.mould)):
            return
        channel, start, end, segment = waiting.marks[0]
        channel.feed("")
        if channel.kind.part is Part.TOOL_ARGS or self._review.block or not start < channel.cleared < end:
            return
        ready, rest = segment.text[: channel.cleared - start], segment.text[channel.cleared - start :]
        segment.write(channel.edited(start, ready))
        self._out.append(self._render(waiting))
        segment.text = rest
        segment.write(rest)
        if isinstance(segment.holder, dict):
            for key in once_only:
                segment.holder.pop(key, None)
        waiting.marks[0] = channel, channel.cleared, end, segment
        waiting.rewritten = True
