"""All the channels of one stream: those that are open, in their groups, and those that an event may repeat."""

from collections.abc import Hashable, Iterable

from extproc.dialects.segments import Channel as ChannelName
from extproc.dialects.segments import Kind, Segment
from extproc.engine.channel import Channel
from extproc.engine.review import Review
from extproc.engine.rewrite import Rewrite
from extproc.engine.texts import is_answer

_CHANNEL_BYTES, _EDIT_BYTES = 1000, 150


class Channels:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._by_name: dict[ChannelName, Channel] = {}
        self._groups: dict[Hashable, list[Channel]] = {}
        #: By the hash of their text, to recognise a repeat.
        self._closed: dict[int, Channel] = {}
        self._answer: list[Channel | Segment] = []

    def continued_by(self, delta: Segment, name: ChannelName) -> Channel:
        channel = self._by_name.get(name)
        if channel is None or channel.closed:
            channel = self._by_name[name] = Channel(delta, name[0], self._review)
            self._groups.setdefault(name[0], []).append(channel)
            if self._review.plan.needs_sources and is_answer(delta):
                self._answer.append(channel)
        return channel

    def repeated_by(self, whole: Segment) -> Channel | None:
        """Return the closed channel whose text this is. Any other text is noted as part of the answer."""
        channel = None if whole.packed else self._closed.get(_key(whole.kind, whole.tool, whole.text))
        if channel is None and self._review.plan.needs_sources and is_answer(whole):
            self._answer.append(whole)
        return channel

    def close(self, groups: Iterable[Hashable] | None = None) -> list[Channel]:
        """Close these groups, or all of them."""
        channels: list[Channel] = []
        for group in list(self._groups) if groups is None else groups:
            channels += self._groups.pop(group, ())
        for channel in channels:
            channel.close()
            self._closed[_key(channel.kind, channel.tool, channel.text())] = channel
        return channels

    def abandon(self) -> None:
        for channel in self._by_name.values():
            channel.abandon()

    def take_answer(self) -> list[tuple[Kind, str]]:
        """Return the texts that the checks of the whole answer have not been given yet."""
        answer, self._answer = self._answer, []
        return [(each.kind, each.text() if isinstance(each, Channel) else each.text) for each in answer]

    @property
    def edited(self) -> bool:
        return any(channel.edits for channel in self._by_name.values())

    def rewrite_of(self, name: ChannelName) -> Rewrite | None:
        channel = self._by_name.get(name)
        return Rewrite.of(channel.text(), channel.edits) if channel is not None and channel.edits else None

    def kept(self) -> int:
        """Return roughly how many bytes are kept of what has left, for repeats, offsets and whole-text checks."""
        channels = {*self._by_name.values(), *self._closed.values()}
        return sum(_CHANNEL_BYTES + channel.length + _EDIT_BYTES * len(channel.edits) for channel in channels)


def _key(kind: Kind, tool: str | None, text: str) -> int:
    return hash((kind, tool, len(text), text))
