"""What an exchange asks of the transport."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

#: Header names and their new values. None removes a header.
HeaderChanges = Mapping[str, str | None]


class Side(IntEnum):
    REQUEST = 0
    RESPONSE = 1


class SendHeaders(NamedTuple):
    side: Side
    changes: HeaderChanges


class SendBody(NamedTuple):
    side: Side
    data: bytes
    end: bool


class SendTrailers(NamedTuple):
    side: Side
    changes: HeaderChanges


class Respond(NamedTuple):
    """Answer the client in the upstream's place."""

    status: int
    headers: HeaderChanges
    body: bytes
    code: str


Command = SendHeaders | SendBody | SendTrailers | Respond
