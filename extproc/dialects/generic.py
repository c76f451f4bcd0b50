"""Any other JSON or text, read string by string."""

import re
from collections.abc import Mapping
from typing import Any

from extproc.dialects.base import Dialect, retraction_marks
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import dumps, loads
from extproc.dialects.framing import Framer, PlainText
from extproc.dialects.layout import COMMON, LINK, WHOLE, Layout
from extproc.dialects.reading import Reading
from extproc.dialects.segments import ANSWER, PERSON, Kind, Segment
from extproc.vocabulary import Retraction, Traffic

_CREDENTIAL = re.compile(r"pass|pwd|secret|token|key|credential|auth", re.IGNORECASE)
# Nothing is known to be a name here, so all is scanned; but in a stream these fields are not deltas.
_LAYOUT = Layout(
    dict.fromkeys([*COMMON, "event", "status", "created", "created_at", "timestamp"], WHOLE)
    | dict.fromkeys(["url", "image_url"], LINK)
)


class _Labelled(Segment):
    """A value that is scanned with its key, since `"password": …` says what the value is."""

    def write(self, text: str) -> None:
        (self.holder[self.key],) = loads(text).values()

    def withhold(self, note: str) -> None:
        self.holder[self.key] = note


def read_strings(reading: Reading, box: list[Any], kind: Kind) -> None:
    """Collect every string of the value in `box`, whatever its shape."""
    reading.field(box, 0, kind)
    for position, found in enumerate(reading.segments):
        if type(found.key) is str and _CREDENTIAL.search(found.key):
            text = dumps({found.key: found.text}).decode()
            reading.segments[position] = _Labelled(found.holder, found.key, text, kind, packed=True)


def read_any_request(box: list[Any]) -> Conversation:
    conversation = Conversation(_LAYOUT)
    read_strings(conversation, box, PERSON)
    return conversation


def read_any_response(box: list[Any], kind: Kind = ANSWER) -> Reading:
    reading = Reading(_LAYOUT)
    read_strings(reading, box, kind)
    return reading


class Generic(Dialect):
    name = "generic"
    traffic = Traffic.OTHER
    layout = _LAYOUT

    def read_request(self, body: dict[str, Any]) -> Conversation:
        return read_any_request([body])

    def read_response(self, body: dict[str, Any]) -> Reading:
        return read_any_response([body])

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        reading = Reading(_LAYOUT)
        reading.walk(event, ANSWER, channel=(None, name + ":"))
        return reading

    def framer(self, content_type: str, headers: Mapping[str, str], limit: int) -> Framer | None:
        if content_type == "text/plain" and "content-length" not in headers:
            return PlainText(limit)
        return super().framer(content_type, headers, limit)

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        notice = {"type": "guardrail", **retraction_marks(retraction)}
        return framer.event(notice) + framer.event({"type": "error", "error": retraction.message})
