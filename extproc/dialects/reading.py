"""What a dialect found in one body or one event, and the walk that finds it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from extproc.dialects.document import dumps
from extproc.dialects.layout import OPAQUE, TOKEN, Layout, Rule
from extproc.dialects.segments import Channel, Kind, Segment, within
from extproc.vocabulary import Part

_TOOL_ARGS = Part.TOOL_ARGS


class Offset(NamedTuple):
    """A number that points into a text, and must move when the text is masked."""

    holder: dict[str, Any]
    key: str
    target: Segment | Channel
    is_end: bool = False
    in_bytes: bool = False
    #: On an end: the keys of its start, and of a field that quotes the text between them.
    quote: tuple[str, str] | None = None


class Spelling(NamedTuple):
    """A field that spells the text out again, such as logprobs. It is emptied rather than masked."""

    holder: dict[str, Any]
    key: str
    empty: Any = None

    def tokens(self) -> Iterator[str]:
        pending = [self.holder[self.key]]
        while pending:
            node = pending.pop()
            if isinstance(node, str):
                yield node
            elif isinstance(node, list):
                pending += node
            elif isinstance(node, dict):
                # In the legacy form, the keys of an object of numbers are the tokens.
                pending += [value if isinstance(value, str | list | dict) else key for key, value in node.items()]


def objects(value: Any) -> list[dict[str, Any]]:
    """Return the objects in what should be a list of them. Anything else there is still walked as text."""
    return [item for item in value if type(item) is dict] if type(value) is list else []


class Reading:
    # Most readings have none of these, so each is set only where it applies.
    offsets: Sequence[Offset] = ()
    spellings: Sequence[Spelling] = ()
    #: Groups of channels that this event ends.
    closes: Sequence[Hashable] = ()
    #: The event tells the client that the answer, or a choice, is complete. It waits for every verdict.
    ending = False
    #: No text follows this event.
    last = False
    #: The event holds one delta and little else: it may be sent as two, and would be read the same way
    #: with any other text in it.
    divisible = False
    #: Tokens that the provider says the exchange has used so far.
    tokens = 0
    #: Why part of it can't be inspected, such as a prompt of token ids.
    unread = ""

    turn = 0
    tool: str | None = None
    unit: Any = None

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.segments: list[Segment] = []

    def walk(
        self,
        node: dict[str, Any],
        kind: Kind,
        fields: Mapping[str, Rule] | None = None,
        channel: Channel | None = None,
        by_type: bool = True,
    ) -> None:
        """Collect all the text in an object. With `channel` the texts are deltas, named by their paths."""
        if "type" in node and by_type and type(name := node["type"]) is str and name in self.layout.types:
            if not (typed := self.layout.types[name]).opaque:
                self._enter(node, within(kind, typed.kind) if typed.kind else kind, typed, fields, channel, False)
            return
        rules = fields or self.layout.fields
        for key, value in node.items():
            rule = rules.get(key)
            if type(value) is str:
                if rule is TOKEN:
                    continue
                if rule is None:
                    if value:
                        path = channel and (channel[0], channel[1] + key)
                        self.segments.append(Segment(node, key, value, kind, self.turn, self.tool, self.unit, path))
                    continue
            elif type(value) is list:
                if rule is None and channel is None:
                    for position, item in enumerate(value):
                        self.walk(item, kind) if type(item) is dict else self.field(value, position, kind)
                    continue
            elif type(value) is not dict:
                continue
            if rule is not OPAQUE:
                self.field(node, key, kind, rule, channel and (channel[0], channel[1] + key))

    def _enter(
        self,
        node: dict[str, Any],
        kind: Kind,
        rule: Rule,
        fields: Mapping[str, Rule] | None,
        channel: Channel | None,
        by_type: bool,
    ) -> None:
        """Walk an object that its rule may make a unit, or the text of a tool."""
        tool, unit = self.tool, self.unit
        if rule.kind is not None and rule.kind.withholdable:
            self.unit = node
        if rule.names_tool and type(name := node.get("name")) is str:
            self.tool = name
        self.walk(node, kind, rule.fields or fields, None if rule.whole else channel, by_type)
        self.tool, self.unit = tool, unit

    def field(
        self, holder: Any, key: Any, kind: Kind, rule: Rule | None = None, channel: Channel | None = None
    ) -> None:
        """Collect all the text in `holder[key]`, whatever its shape."""
        value = holder[key]
        shape = type(value)
        if rule is not None:
            if rule.opaque or (shape is str and (rule.token or (rule.link and _is_base64_url(value)))):
                return
            if rule.whole:
                channel = None
            if rule.kind is not None:
                kind = within(kind, rule.kind)
            if rule.data and (shape is dict or shape is list):
                text = dumps(value).decode()
                self.segments.append(Segment(holder, key, text, kind, self.turn, self.tool, self.unit, None, True))
                return
        if shape is str:
            # A call without arguments is still a call.
            if value or kind.part is _TOOL_ARGS:
                self.segments.append(Segment(holder, key, value, kind, self.turn, self.tool, self.unit, channel))
        elif shape is dict:
            if rule is None:
                self.walk(value, kind, None, channel)
            else:
                self._enter(value, kind, rule, None, channel, True)
        elif shape is list:
            for position, item in enumerate(value):
                if channel is None:
                    self.field(value, position, kind, rule)
                else:
                    index = item.get("index", position) if type(item) is dict else position
                    self.field(value, position, kind, rule, (channel[0], f"{channel[1]}[{index}]"))

    def segment_at(self, holder: Any, key: Any) -> Segment | None:
        return next((s for s in reversed(self.segments) if s.holder is holder and s.key == key), None)

    def points(
        self,
        holder: Any,
        start: str,
        end: str,
        target: Segment | Channel | None,
        in_bytes: bool = False,
        quote: str | None = None,
    ) -> None:
        """Note that two fields of `holder` are the ends of a span in `target`, which a third may `quote`."""
        if type(holder) is dict and target is not None:
            if not self.offsets:
                self.offsets = self._offsets = list[Offset]()
            if type(holder.get(start)) is int:
                self._offsets.append(Offset(holder, start, target, False, in_bytes))
            if type(holder.get(end)) is int:
                quoted = (start, quote) if quote and type(holder.get(quote)) is str else None
                self._offsets.append(Offset(holder, end, target, True, in_bytes, quoted))

    def spells(self, holder: dict[str, Any], key: str, empty: Any = None) -> None:
        if holder.get(key):
            self.spellings = [*self.spellings, Spelling(holder, key, empty)]


def _is_base64_url(text: str) -> bool:
    return text.startswith("data:") and ";base64," in text[:256]
