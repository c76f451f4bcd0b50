"""What every dialect answers. One instance serves one exchange, so it may remember what it has read."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape
from extproc.dialects.framing import Frame, Framer, Lines, Sse
from extproc.dialects.layout import Layout
from extproc.dialects.reading import Reading
from extproc.dialects.segments import ANSWER
from extproc.vocabulary import Refusal, Retraction, Stage, Traffic

SSE_TYPE = "text/event-stream"
LINES_TYPES = frozenset({"application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonl"})
_BEGINS_AS_SSE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|):")


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Mapping[str, str] = {}


class Dialect:
    name: ClassVar[str]
    traffic: ClassVar[Traffic] = Traffic.MODEL
    #: A pattern for the end of the paths that it serves, in lower case and without a query or last slash.
    paths: ClassVar[str | None] = None
    layout: ClassVar[Layout]
    #: Fields beside a delta that must not be sent twice when its event is sent as two.
    once_only: ClassVar[tuple[str, ...]] = ()

    #: False if a stream is always one answer, whatever its groups of channels.
    has_choices = True
    #: The stages of the text in a response. Where no control has one of them, the response passes unread.
    response_stages = frozenset({Stage.OUTPUT})
    #: What the text of a response is taken for when its shape is unexpected.
    response_kind = ANSWER
    #: False if the response holds no text, and passes unread when its status is a success.
    answers_in_text = True
    #: The request's headers repeat text of its body, so they must wait for it.
    text_in_headers = False
    #: False if no model's answer follows, so that `pseudonymize` acts as `redact`.
    restores = True
    #: The caller is a person, by the policy's `identity`. The exchange sets it.
    from_person = False

    def __init__(self, path: str, headers: Mapping[str, str], fields: Mapping[str, str]) -> None:
        """`path` is as `paths` sees it; `fields` is the route's renaming of fields."""
        self.path = path
        self.headers = headers
        self.fields = fields

    @classmethod
    def claims_headers(cls, headers: Mapping[str, str]) -> bool:
        """Say whether a request on a path that no dialect knows is this one's, by its headers."""
        return False

    @classmethod
    def claims_body(cls, body: Any) -> bool:
        """The same, by its JSON body."""
        return False

    def owns_answer(self, body: Any) -> bool:
        """Say whether a whole answer bears out a claim that was a guess. `body` is None if it is not JSON."""
        return True

    def read_any_request(self, body: Any) -> Conversation:
        """Read a request that may be any JSON value."""
        if type(body) is not dict:
            raise UnexpectedShape
        return self.read_request(body)

    def read_any_response(self, body: Any) -> Reading:
        if type(body) is not dict:
            raise UnexpectedShape
        return self.read_response(body)

    def read_request(self, body: dict[str, Any]) -> Conversation:
        raise NotImplementedError

    def read_response(self, body: dict[str, Any]) -> Reading:
        reading = Reading(self.layout)
        reading.walk(body, ANSWER)
        return reading

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        return self.read_response(event)

    def read_other(self, frame: Frame) -> Reading:
        """Read a frame that is not a JSON object."""
        reading = Reading(self.layout)
        if frame.value[0] == "[DONE]":
            reading.ending = reading.last = True
        else:
            reading.field(
                frame.value,
                0,
                self.response_kind,
                channel=(None, "") if type(frame.value[0]) is str else None,
            )
            reading.divisible = True
        return reading

    def framer(self, content_type: str, headers: Mapping[str, str], limit: int) -> Framer | None:
        """Return the framer for a response that streams, given its media type and headers."""
        if content_type == SSE_TYPE:
            return Sse(limit)
        return Lines(limit) if content_type in LINES_TYPES else None

    def framer_for(self, beginning: bytes, limit: int) -> Framer | None:
        """Return a framer if a response begins like a stream, whatever its content type says."""
        return Sse(limit) if _BEGINS_AS_SSE.match(beginning) else None

    def rewritten_headers(self, body: Any) -> Mapping[str, str | None]:
        """Return the request headers that must change now that the body has. None removes one."""
        return {}

    def mark(self, body: Any, flags: Sequence[str], wake: Sequence[str], deliver_only: Sequence[str]) -> bool:
        """Write what the agent limits decided into a message, and say whether that changed it."""
        return False

    def upload_framer(self, content_type: str, limit: int) -> Framer | None:
        """Return the framer for a request that streams a message. Its first frame is read as the request."""
        return None

    def read_upload(self, line: dict[str, Any]) -> Reading:
        raise NotImplementedError

    def end_upload(self, flags: Sequence[str], framer: Framer) -> bytes:
        """Return a last frame that says what was found in an upload after it had begun."""
        return b""

    def refuse(self, refusal: Refusal) -> Reply:
        error = {
            "message": refusal.message,
            "type": "policy_violation",
            "code": refusal.code,
            "blocked_by": refusal.blocked_by,
        }
        return Reply(refusal.status, {"error": error})

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        """Return the last bytes of a stream that is cut short."""
        return framer.event({"error": retraction_error(retraction)})


def retraction_marks(retraction: Retraction) -> dict[str, Any]:
    guardrail = {"stage": retraction.stage, "categories": retraction.categories, "checks": retraction.checks}
    return {"guardrail": guardrail, "retract": True}


def retraction_error(retraction: Retraction) -> dict[str, Any]:
    """The error object that OpenAI's SDKs raise."""
    error = {
        "message": retraction.message,
        "type": "policy_violation",
        "param": None,
        "code": "content_filter",
    }
    return error | retraction_marks(retraction)
