"""A segment is one text, what kind of text it is, and the place to write it back."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

from msgspec import Struct

from extproc.dialects.document import dumps, loads
from extproc.vocabulary import Author, Part, Stage

_FETCHED = frozenset({Stage.RETRIEVAL, Stage.TOOL_RESULT})


@dataclass(frozen=True, slots=True, eq=False)
class Kind:
    """Equal kinds are one object, made by `kind`."""

    stages: tuple[Stage, ...]
    author: Author
    part: Part
    #: The provider signed it, so it goes back unchanged or not at all.
    signed: bool
    #: The request's own text, quoted in the answer: masked, and otherwise none of the answer's doing.
    echo: bool
    #: A block replaces it with a note, and the turn goes on.
    withholdable: bool


@cache
def _intern(stages: tuple[Stage, ...], author: Author, part: Part, signed: bool, echo: bool) -> Kind:
    return Kind(stages, author, part, signed, echo, withholdable=not _FETCHED.isdisjoint(stages))


def kind(*stages: Stage, author: Author, part: Part = Part.PROSE, signed: bool = False, echo: bool = False) -> Kind:
    return _intern(stages, author, part, signed, echo)


# What a body or a message starts as.
PERSON = kind(Stage.INPUT, author=Author.PERSON)
OPERATOR = kind(Stage.INPUT, author=Author.OPERATOR)
EARLIER_ANSWER = kind(Stage.INPUT, author=Author.MODEL)
ANSWER = kind(Stage.OUTPUT, author=Author.MODEL)
RESULT = kind(Stage.TOOL_RESULT, author=Author.TOOL)
DOCUMENT = kind(Stage.RETRIEVAL, author=Author.TOOL)
# What a field turns the surrounding kind into: see `within`.
REASONING = kind(author=Author.MODEL, part=Part.REASONING)
SIGNED = kind(author=Author.MODEL, part=Part.REASONING, signed=True)
ARGUMENTS = kind(author=Author.MODEL, part=Part.TOOL_ARGS)
ECHO = kind(author=Author.OPERATOR, echo=True)


@cache
def within(outer: Kind, inner: Kind) -> Kind:
    """Return the kind of a field marked `inner`, found inside text of kind `outer`."""
    if outer.echo:
        return outer
    if inner.echo:
        return kind(*outer.stages, author=inner.author, echo=True)
    if not inner.stages:
        # Only a model reasons or calls tools. In anyone else's message such a field is their own text.
        if outer.author is not Author.MODEL:
            return outer
        return kind(*outer.stages, author=outer.author, part=inner.part, signed=inner.signed or outer.signed)
    if Stage.OUTPUT in outer.stages:
        return kind(*outer.stages, author=inner.author)
    stages = _FETCHED.intersection(outer.stages).union(inner.stages)
    return kind(*sorted(stages), author=inner.author)


#: What closes together (a choice, a content block, an output item), and the path of the text inside it.
Channel = tuple[Hashable, str]


class Segment(Struct, eq=False):
    holder: Any
    key: Any
    text: str
    kind: Kind
    #: 0 outside the conversation, else the message's number, from 1.
    turn: int = 0
    tool: str | None = None
    #: The document or result that is withheld as one.
    unit: Any = None
    #: Set if the text is a delta, which continues the earlier deltas of that channel.
    channel: Channel | None = None
    #: `text` is the JSON of a value, so that checks see its keys and numbers too.
    packed: bool = False

    def write(self, text: str) -> None:
        self.holder[self.key] = loads(text) if self.packed else text

    def withhold(self, note: str) -> None:
        if self.packed:
            self.holder[self.key] = [note] if isinstance(self.holder[self.key], list) else {"withheld": note}
        else:
            self.write(dumps({"withheld": note}).decode() if self.kind.part is Part.TOOL_ARGS else note)
