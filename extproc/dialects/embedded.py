"""Text and JSON that travel as base64 inside JSON."""

from base64 import b64encode
from binascii import a2b_base64
from typing import Any

from extproc.dialects.document import Unreadable, dumps, parse
from extproc.dialects.segments import Segment


def decoded(text: str) -> bytes:
    try:
        return a2b_base64(text)
    except ValueError:
        raise Unreadable("a field that must be base64 is not") from None


class EmbeddedText(Segment):
    def write(self, text: str) -> None:
        self.holder[self.key] = b64encode(text.encode("utf-8", "surrogateescape")).decode()


class EmbeddedJson:
    """Takes the place of a base64 string in its document, and is encoded again whenever that is."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __bytes__(self) -> bytes:
        return b'"%b"' % b64encode(dumps(self.value))


def open_embedded(holder: dict[str, Any], key: str) -> dict[str, Any]:
    """Return the object that `holder[key]` encodes. What is written to it is written to `holder`."""
    value, ambiguous = parse(decoded(holder[key]))
    if ambiguous or type(value) is not dict:
        raise Unreadable("the JSON inside base64 must be an object with each key once")
    holder[key] = EmbeddedJson(value)
    return value
