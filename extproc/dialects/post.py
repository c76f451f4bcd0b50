"""A request that is a message between agents, as the agent limits need to know it."""

from collections.abc import Sequence
from typing import NamedTuple

from extproc.dialects.segments import PERSON, Kind, kind
from extproc.vocabulary import Author, Stage

#: An agent's message passes `output`, as its sender wrote it, and then `input`, as others will read it.
AGENT = kind(Stage.OUTPUT, Stage.INPUT, author=Author.MODEL)


def sender_kind(from_person: bool) -> Kind:
    return PERSON if from_person else AGENT


class Post(NamedTuple):
    """The sender is not here: it comes from the policy's `identity`, never from a body."""

    id: str | None = None
    conversation: str | None = None
    reply_to: str | None = None
    forwarded_from: str | None = None
    wake: Sequence[str] = ()
    #: An agent will read it, whatever `wake` says.
    to_agent: bool = False
    #: What it says, for the limits on repetition and on characters.
    text: str = ""
