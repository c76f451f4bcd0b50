"""What AWS's APIs share: their stream, their errors, and their blocks of tool calls and reasoning."""

from collections.abc import Mapping
from typing import Any

from extproc.dialects.base import Dialect, Reply, retraction_marks
from extproc.dialects.event_stream import EVENT_STREAM_TYPE, EventStream
from extproc.dialects.framing import Framer
from extproc.dialects.layout import DATA, TOKEN, Rule, each
from extproc.dialects.segments import ANSWER, ARGUMENTS, RESULT, SIGNED, Channel, Segment, within
from extproc.vocabulary import Refusal, Retraction

TOOL_USE = Rule(names_tool=True, fields={"name": TOKEN, "input": Rule(ARGUMENTS, data=True)})
RESULT_CONTENT = Rule(fields={"json": DATA})
TOOL_RESULT = Rule(RESULT, fields={"content": RESULT_CONTENT, "json": DATA})
#: `p` is padding that hides the length of an event.
FIELDS = each(TOKEN, "p toolUseId status bytes redactedContent modelId") | {"reasoningContent": Rule(SIGNED)}

_CALL = within(ANSWER, ARGUMENTS)
_ERROR_TYPES = {
    403: "AccessDeniedException",
    500: "InternalServerException",
    502: "InternalServerException",
    503: "ServiceUnavailableException",
}


def count(holder: Any, *keys: str) -> int:
    """Return the sum of those fields of `holder` that are numbers."""
    return sum(holder[key] for key in keys if type(holder.get(key)) is int) if type(holder) is dict else 0


def call_start(name: Any, channel: Channel) -> Segment:
    """Open the channel of a call whose arguments, if it has any, come later."""
    return Segment({}, "", "", _CALL, 0, name if type(name) is str else None, None, channel)


def is_signed(reasoning: Any) -> bool:
    """Some models don't sign their reasoning, and then it is text like any other."""
    if type(reasoning) is not dict:
        return False
    text = reasoning.get("reasoningText")
    return "redactedContent" in reasoning or (type(text) is dict and bool(text.get("signature")))


class Aws(Dialect):
    def framer(self, content_type: str, headers: Mapping[str, str], limit: int) -> Framer | None:
        return EventStream(limit) if content_type == EVENT_STREAM_TYPE else super().framer(content_type, headers, limit)

    def framer_for(self, beginning: bytes, limit: int) -> Framer | None:
        # A frame's length begins with a zero byte, which no JSON does.
        return EventStream(limit) if beginning.startswith(b"\0") else None

    def refuse(self, refusal: Refusal) -> Reply:
        # AWS's clients retry a throttled request, which is of no use to a halted loop.
        throttled = refusal.status == 429 and refusal.retry_after_s is not None
        name = "ThrottlingException" if throttled else _ERROR_TYPES.get(refusal.status, "ValidationException")
        body = {"__type": name, "message": refusal.message, "code": refusal.code, "blocked_by": refusal.blocked_by}
        return Reply(refusal.status, body, {"x-amzn-errortype": name})

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        error = {"__type": "ValidationException", "message": retraction.message, **retraction_marks(retraction)}
        return framer.event(error, "validationException")
