"""Google's Gemini API, on AI Studio and Vertex."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from extproc.dialects.base import SSE_TYPE, Dialect, Reply, retraction_marks
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape, dumps
from extproc.dialects.framing import Framer
from extproc.dialects.gemini_layout import LAYOUT, both, either
from extproc.dialects.json_array import JsonArray
from extproc.dialects.layout import OPAQUE, TOKEN
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import (
    ANSWER,
    ARGUMENTS,
    EARLIER_ANSWER,
    OPERATOR,
    PERSON,
    REASONING,
    Kind,
    Segment,
    within,
)
from extproc.vocabulary import Refusal, Retraction

_AROUND_CONTENTS = LAYOUT.but(contents=OPAQUE, name=TOKEN, project=TOKEN)
#: countTokens may wrap the request, and Code Assist always does.
_WRAPPERS = ("generateContentRequest", "generate_content_request", "request")
_AROUND = {key: LAYOUT.but(**{key: OPAQUE}) for key in ("content", "parts", "response", *_WRAPPERS)}
_AROUND_CANDIDATES = LAYOUT.but(candidates=OPAQUE, name=TOKEN)
_LOGPROBS, _STRING_VALUE, _NUMBER_VALUE = (both(TOKEN, key) for key in ("logprobsResult", "stringValue", "numberValue"))
_ONLY_TEXT, _ONLY_CONTENT = frozenset({"text", "thought"}), frozenset({"content", "index"})
_THOUGHT, _CALL = within(ANSWER, REASONING), within(ANSWER, ARGUMENTS)
_STATUSES = {403: "PERMISSION_DENIED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 502: "INTERNAL", 503: "UNAVAILABLE"}
_EMBEDS = re.compile(r":(?:embedcontent|batchembedcontents|predict)\Z")
_ANSWERED_LATER = re.compile(r"/cachedcontents|:(?:batchgeneratecontent|asyncbatchembedcontent)\Z")


def _listed(value: Any) -> list[dict[str, Any]] | None:
    """Return a repeated field's objects, of which a single one may stand alone; None if it holds anything else."""
    if type(value) is dict:
        return [value]
    if type(value) is not list:
        return None
    for item in value:
        if type(item) is not dict:
            return None
    return value


def _parts(content: dict[str, Any], kind: Kind, found: Reading) -> list[dict[str, Any]]:
    """Return a message's parts, and read whatever else it holds."""
    parts = _listed(content.get("parts"))
    if parts is None or len(content) > 2 or type(content.get("role")) is not str:
        found.walk(content, kind, None if parts is None else _AROUND["parts"])
    return parts or []


def _cited(candidate: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the objects whose offsets point into the candidate's text."""
    for support in objects(either(either(candidate, "groundingMetadata"), "groundingSupports")):
        if type(segment := support.get("segment")) is dict:
            yield segment
    citations = either(candidate, "citationMetadata")
    yield from objects(either(citations, "citationSources") or either(citations, "citations"))


def _cited_text(span: dict[str, Any], texts: dict[int, Segment]) -> Segment | None:
    """The part's index is left out not only when it is 0, so the quotation decides."""
    index, quotation = either(span, "partIndex"), str(span.get("text", ""))
    if type(index) is int and index in texts:
        return texts[index]
    return next((text for text in texts.values() if len(texts) == 1 or quotation in text.text), None)


class _Number(Segment):
    """A streamed argument that is a number. Masked, it is a string."""

    def write(self, text: str) -> None:
        del self.holder[self.key]
        self.holder["stringValue"] = text


def _note_tool_use(part: dict[str, Any], ids: set[str], found: Conversation) -> None:
    """Either side may leave the id out. Results then go by name, in the order of the calls."""
    if type(call := either(part, "functionCall")) is dict:
        found.called(None, call.get("name"), call.get("args"))
        if type(call_id := call.get("id")) is str and call_id:
            ids.add(call_id)
            found.called(call_id, call.get("name"), call.get("args"))
    elif type(result := either(part, "functionResponse")) is dict:
        key = result.get("id") if str(result.get("id")) in ids else result.get("name")
        found.answered(key, [result.get("response"), result.get("parts")], result)


class Gemini(Dialect):
    name = "gemini"
    # The last two are the Live API's WebSockets, which are known so that they are refused.
    paths = (
        r":(?:(?:stream|batch)?generatecontent|co(?:unt|mpute)tokens|(?:asyncbatch)?embedcontent|batchembedcontents)"
        r"|/models/[^/]*embedding[^/]*:predict|/cachedcontents(?:/[^/]+)?|/ws/google\.[^/]+(?:/bidi[^/]+)?"
        r"|/interactions/live"
    )
    layout = LAYOUT

    def __init__(self, path: str, headers: Mapping[str, str], fields: Mapping[str, str]) -> None:
        super().__init__(path, headers, fields)
        self.answers_in_text = not _EMBEDS.search(path)
        self.restores = self.answers_in_text and not _ANSWERED_LATER.search(path)
        #: For each candidate, the call whose arguments are streaming: its tool, and whether any had text.
        self._calls: dict[str, tuple[str | None, bool]] = {}

    def read_request(self, body: dict[str, Any]) -> Conversation:
        found = Conversation(LAYOUT)
        found.model = self.path.rpartition("/models/")[2].partition(":")[0] if "/models/" in self.path else None
        for key in _WRAPPERS:
            if type(body.get(key)) is dict and "contents" not in body:
                found.walk(body, OPERATOR, _AROUND[key])
                body = body[key]
        if "contents" not in body:
            found.walk(body, PERSON, _AROUND_CONTENTS)
            return found
        contents = _listed(body["contents"])
        if contents is None:
            raise UnexpectedShape
        found.message_count = len(contents)
        found.structured = either(either(body, "generationConfig"), "responseMimeType") == "application/json"
        found.walk(body, OPERATOR, _AROUND_CONTENTS)
        ids: set[str] = set()
        for content in contents:
            kind = EARLIER_ANSWER if str(content.get("role")).lower() == "model" else PERSON
            found.begin(by_model=kind is EARLIER_ANSWER)
            for part in _parts(content, kind, found):
                if "text" not in part:
                    _note_tool_use(part, ids, found)
                found.walk(part, within(kind, REASONING) if part.get("thought") else kind)
                found.tool = found.unit = None
        return found

    def read_response(self, body: dict[str, Any]) -> Reading:
        return self._read_answer(body, streams=False)

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        return self._read_answer(event, streams=True)

    def _read_answer(self, body: dict[str, Any], streams: bool) -> Reading:
        found = Reading(LAYOUT)
        if "candidates" not in body and type(body.get("response")) is dict:
            found.walk(body, ANSWER, _AROUND["response"])
            body = body["response"]
        candidates = _listed(body.get("candidates", []))
        found.walk(body, ANSWER, None if candidates is None else _AROUND_CANDIDATES)
        if type(tokens := either(either(body, "usageMetadata"), "totalTokenCount")) is int:
            found.tokens = tokens
        for position, candidate in enumerate(candidates or ()):
            self._read_candidate(candidate, str(candidate.get("index", position)) if streams else None, found)
        return found

    def _read_candidate(self, candidate: dict[str, Any], group: str | None, found: Reading) -> None:
        content = candidate.get("content")
        parts = _parts(content, ANSWER, found) if type(content) is dict else []
        texts: dict[int, Segment] = {}
        for index, part in enumerate(parts):
            if "text" not in part and type(call := either(part, "functionCall")) is dict:
                self._read_call(part, call, group or "", found)
                continue
            kind, path = (_THOUGHT, "thought.") if part.get("thought") else (ANSWER, "")
            found.walk(part, kind, None, None if group is None else (group, path))
            if group is None and kind is ANSWER and part.get("text") and (text := found.segment_at(part, "text")):
                texts[index] = text
        found.divisible = len(parts) == 1 and parts[0].keys() <= _ONLY_TEXT
        if type(content) is dict and candidate.keys() <= _ONLY_CONTENT:
            return
        found.walk(candidate, ANSWER, _AROUND["content"] if type(content) is dict else None)
        for key in _LOGPROBS:
            found.spells(candidate, key)
        for span in _cited(candidate):
            target = _cited_text(span, texts) if group is None else (group, "text")
            found.points(span, "startIndex", "endIndex", target, in_bytes=True, quote="text")
            found.points(span, "start_index", "end_index", target, in_bytes=True, quote="text")
        if group is not None and either(candidate, "finishReason"):
            # Some models and gateways give a reason with every chunk, so only the body's end ends the text.
            found.closes = [*found.closes, (group, "call")]
            found.ending = True

    def _read_call(self, part: dict[str, Any], call: dict[str, Any], group: str, found: Reading) -> None:
        """Read a call, or in a stream one piece of it."""
        pieces, goes_on = objects(either(call, "partialArgs")), either(call, "willContinue")
        tool, had_text = self._calls.pop(group, (None, False))
        start = len(found.segments)
        found.tool = call["name"] if type(call.get("name")) is str else tool
        found.walk(part, ANSWER)
        for segment in found.segments[start:]:
            if group and segment.key in _STRING_VALUE:
                segment.channel = (group, "call"), str(either(segment.holder, "jsonPath"))
        found.segments += [
            _Number(piece, key, dumps(piece[key]).decode(), _CALL, 0, found.tool)
            for piece in pieces
            for key in _NUMBER_VALUE
            if piece.get(key) and type(piece[key]) not in (str, list, dict)
        ]
        had_text = had_text or len(found.segments) > start
        if goes_on:
            self._calls[group] = found.tool, had_text
        else:
            found.closes = [*found.closes, (group, "call")]
            if not had_text:
                found.field({"": ""}, "", _CALL)
        found.tool = None

    def framer(self, content_type: str, headers: Mapping[str, str], limit: int) -> Framer | None:
        as_array = self.path.endswith(":streamgeneratecontent") and "alt=sse" not in self.headers.get(":path", "")
        if as_array and content_type != SSE_TYPE and headers.get(":status", "200").startswith("2"):
            return JsonArray(limit)
        return super().framer(content_type, headers, limit)

    def refuse(self, refusal: Refusal) -> Reply:
        error = _error(refusal.status, refusal.message, refusal.code.upper(), {"blocked_by": refusal.blocked_by or ""})
        return Reply(refusal.status, error)

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        marks = {"checks": ",".join(retraction.checks), "categories": ",".join(retraction.categories)}
        error = _error(400, retraction.message, "GUARDRAIL_RETRACTED", marks | {"retract": "true"})
        error["error"] |= retraction_marks(retraction)
        # Older SDKs ignore an error in a stream, and see only that the candidate was stopped.
        content = {"role": "model", "parts": [{"text": ""}]}
        candidate = {"content": content, "finishReason": "SAFETY", "finishMessage": retraction.message, "index": 0}
        events = {"candidates": [candidate]}, error
        if isinstance(framer, JsonArray):
            return framer.ending(*events)
        return b"".join(framer.event(event) for event in events).replace(b"\n\n", b"\r\n\r\n")


def _error(status: int, message: str, reason: str, metadata: dict[str, str]) -> dict[str, dict[str, Any]]:
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": reason,
        "domain": "guardrail",
        "metadata": metadata,
    }
    name = _STATUSES.get(status, "INVALID_ARGUMENT")
    return {"error": {"code": status, "message": message, "status": name, "details": [info]}}
