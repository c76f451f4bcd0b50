"""What an exchange asks of the transport."""

from collections.abc import Mapping
from enum import IntEnum

from msgspec import Struct

#: Header names and their new values. None removes a header.
HeaderChanges = Mapping[str, str | None]


class Side(IntEnum):
    REQUEST = 0
    RESPONSE = 1


class SendHeaders(Struct):
    side: Side
    changes: HeaderChanges


class SendBody(Struct):
    side: Side
    data: bytes
    end: bool


class SendTrailers(Struct):
    side: Side
    changes: HeaderChanges


class Respond(Struct):
    """Answer the client in the upstream's place."""

    status: int
    headers: HeaderChanges
    body: bytes
    code: str


Command = SendHeaders | SendBody | SendTrailers | Respond
