"""A frame of a stream that has not left: what it waits for, and how the verdicts are written into it."""

from collections.abc import Sequence

from msgspec import Struct

from extproc.dialects.framing import Frame, Framer
from extproc.dialects.mould import Mould
from extproc.dialects.reading import Reading
from extproc.dialects.segments import Channel as ChannelName
from extproc.dialects.segments import Segment
from extproc.engine.channel import Channel
from extproc.engine.channels import Channels
from extproc.engine.offsets import move_offsets
from extproc.engine.review import Review
from extproc.engine.rewrite import Rewrite
from extproc.engine.texts import Changes, changed_text, empty_spellings

#: A delta, or a repeat of a whole channel: the channel, where in it the text begins and ends, and the text.
Mark = tuple[Channel, int, int, Segment]


class Waiting(Struct, eq=False):
    frame: Frame
    reading: Reading | None
    marks: list[Mark]
    mould: Mould | None = None
    #: It holds only deltas, and may leave as it came unless one of them is edited.
    simple: bool = False
    #: Verdicts on its complete texts are still out.
    undecided: bool = False
    changes: Changes | None = None
    closed: Sequence[Channel] = ()
    #: It tells the client that a tool call, or the answer, is complete.
    completes: bool = False
    rewritten: bool = False

    def lone_delta(self) -> Reading | None:
        """Return the reading if the frame holds one delta, and nothing else that matters."""
        reading = self.reading
        if reading is None or not reading.divisible or len(reading.segments) != 1 or len(self.marks) != 1:
            return None
        more = reading.spellings or reading.offsets or reading.closes or reading.ending or reading.last
        return None if more or reading.segments[0].channel is None else reading

    def leave(self, channels: Channels, review: Review, framer: Framer) -> bytes:
        """Return the frame with its edits. Without any, that is the bytes that came."""
        edited = self.reading is not None and self._edit(self.reading, channels, review)
        return self._render(framer) if edited else self.frame.raw

    def _render(self, framer: Framer) -> bytes:
        frame = self.frame
        return self.mould.cast(frame.raw, frame.value[0]) if self.mould else framer.render(frame)

    def _edit(self, reading: Reading, channels: Channels, review: Review) -> bool:
        changes = self.changes or {}
        changed = bool(changes) or self.rewritten
        for channel, start, _, segment in self.marks:
            if channel.edits and (text := channel.edited(start, segment.text)) != segment.text:
                segment.write(text)
                changed = True
                if segment.channel is None:
                    changes[segment] = Rewrite.of(segment.text, channel.edits)
        if reading.spellings:
            # Logprobs that come apart from their text can't be matched to it.
            changed |= empty_spellings(reading, review, changed or (not self.marks and channels.edited))
        if reading.offsets:

            def rewrite_of(target: Segment | ChannelName) -> Rewrite | None:
                return changed_text(target, changes) if isinstance(target, Segment) else channels.rewrite_of(target)

            changed |= move_offsets(reading.offsets, rewrite_of)
        return changed or self.frame.ambiguous

    def divide(self, framer: Framer, once_only: Sequence[str]) -> bytes:
        """Return a frame with the cleared beginning of its lone delta, and keep the rest."""
        channel, start, end, segment = self.marks[0]
        ready, rest = segment.text[: channel.cleared - start], segment.text[channel.cleared - start :]
        segment.write(channel.edited(start, ready))
        first = self._render(framer)
        segment.text = rest
        segment.write(rest)
        if isinstance(segment.holder, dict):
            for key in once_only:
                segment.holder.pop(key, None)
        self.marks[0] = channel, channel.cleared, end, segment
        self.rewritten, self.simple = True, False
        return first
