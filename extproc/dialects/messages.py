"""Messages between agents and people, as JSON or as a streamed upload of JSON lines."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from extproc.dialects.base import LINES_TYPES, Dialect
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape, dumps
from extproc.dialects.framing import Framer, Lines
from extproc.dialects.layout import LINK, OPAQUE, TEXT, TOKEN, Layout, each
from extproc.dialects.post import Post, sender_kind
from extproc.dialects.reading import Reading
from extproc.vocabulary import Retraction, Traffic

_LAYOUT = Layout({"url": LINK})
_IDS = ("id", "conversation", "reply_to", "forwarded_from")
_TEXT = (None, "text")


def _name(value: Any) -> str | None:
    """An id may be a number, but no shape of it escapes the limits."""
    return value if value is None or type(value) is str else dumps(value).decode()


class Messages(Dialect):
    name = "messages"
    traffic = Traffic.MESSAGES
    layout = _LAYOUT
    restores = False
    # A message is guarded once, as it is sent. What the backend answers is its receipt, or messages already sent.
    response_stages = frozenset()

    def _own(self, field: str) -> str:
        return self.fields.get(field, field)

    @cached_property
    def _top(self) -> Mapping[str, Any]:
        names = {self._own(field): TOKEN for field in (*_IDS, "wake")} | each(TOKEN, "deliver_only trust flags")
        return _LAYOUT.but(**names | {self._own("text"): TEXT})

    def read_any_request(self, body: Any) -> Conversation:
        found = Conversation(_LAYOUT)
        kind = sender_kind(self.from_person)
        if type(body) is dict:
            found.walk(body, kind, self._top)
        elif type(body) is list:
            # It still counts as a message, so that no shape escapes the limits.
            found.field([body], 0, kind)
            body = {}
        else:
            raise UnexpectedShape
        text = body.get(self._own("text"))
        wake = body.get(self._own("wake")) or []
        message_id, conversation, reply_to, forwarded_from = (_name(body.get(self._own(field))) for field in _IDS)
        found.post = Post(
            message_id,
            conversation,
            reply_to,
            forwarded_from,
            [str(_name(agent)) for agent in (wake if type(wake) is list else [wake])],
            text=text if type(text) is str else "".join(segment.text for segment in found.segments),
        )
        return found

    def mark(self, body: Any, flags: Sequence[str], wake: Sequence[str], deliver_only: Sequence[str]) -> bool:
        if type(body) is not dict:
            return False
        if flags:
            body |= {"trust": "low", "flags": _joined(body.get("flags"), flags)}
        if deliver_only:
            body |= {self._own("wake"): list(wake), "deliver_only": _joined(body.get("deliver_only"), deliver_only)}
        return bool(flags or deliver_only)

    def upload_framer(self, content_type: str, limit: int) -> Framer | None:
        return Lines(limit) if content_type in LINES_TYPES else None

    def read_upload(self, line: dict[str, Any]) -> Reading:
        found = Reading(_LAYOUT)
        kind = sender_kind(self.from_person)
        deltas = [key for key in (self._own("text"), "delta") if type(line.get(key)) is str]
        found.walk(line, kind, {**self._top, **dict.fromkeys(deltas, OPAQUE)})
        for key in deltas:
            found.field(line, key, kind, channel=_TEXT)
        return found

    def end_upload(self, flags: Sequence[str], framer: Framer) -> bytes:
        return framer.event({"delta": "", "trust": "low", "flags": flags})

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        return framer.event({"replace": retraction.message, "cancelled": True})


def _joined(own: Any, ours: Sequence[str]) -> list[Any]:
    kept = own if type(own) is list else []
    known = {each for each in kept if type(each) is str}
    return kept + [each for each in ours if each not in known]
