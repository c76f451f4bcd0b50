"""OpenAI Responses, with its stored responses and conversations."""

from collections.abc import Mapping
from typing import Any

from extproc.dialects.base import Dialect, retraction_error
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape
from extproc.dialects.framing import Framer
from extproc.dialects.layout import OPAQUE, TOKEN, Rule
from extproc.dialects.openai_chat import ROLE_KINDS, total_tokens
from extproc.dialects.openai_responses_layout import ITEM, LAYOUT, RESPONSE
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import (
    ANSWER,
    ARGUMENTS,
    EARLIER_ANSWER,
    ECHO,
    OPERATOR,
    PERSON,
    REASONING,
    RESULT,
    Kind,
    Segment,
    within,
)
from extproc.vocabulary import Retraction

_ITEM_OF_DATA = {**ITEM, "output": Rule(RESULT, data=True)}
_AROUND_INPUT = LAYOUT.but(input=OPAQUE, items=OPAQUE)
_THOUGHT, _CALL, _QUOTED = (within(ANSWER, inner) for inner in (REASONING, ARGUMENTS, ECHO))
#: Each text that comes as `response.NAME.delta`: its kind, and the field of `response.NAME.done` that repeats it.
_STREAMED: dict[str, tuple[Kind, str]] = {
    "response.output_text": (ANSWER, "text"),
    "response.refusal": (ANSWER, "refusal"),
    "response.reasoning": (_THOUGHT, "text"),
    "response.reasoning_text": (_THOUGHT, "text"),
    "response.reasoning_summary_text": (_THOUGHT, "text"),
    "response.function_call_arguments": (_CALL, "arguments"),
    "response.mcp_call_arguments": (_CALL, "arguments"),
    "response.custom_tool_call_input": (_CALL, "input"),
    "response.code_interpreter_call_code": (_CALL, "code"),
    "response.shell_call_command": (_CALL, "command"),
    "response.shell_call_output_content": (within(ANSWER, RESULT), "output"),
}
_UNKNOWN = ANSWER, "text"
_AROUND = {
    key: LAYOUT.but(name=TOKEN, **{key: OPAQUE})
    for key in ("delta", "response", "item", "part", *(key for _, key in _STREAMED.values()))
}
_ENDINGS = frozenset({"response.completed", "response.incomplete", "response.failed"})
_MODEL_ITEMS = ("_call", "reasoning", "compaction", "item_reference", "program", "_list_tools", "_approval_request")
_REQUEST_KEYS = frozenset({"input", "items", "instructions", "prompt", "previous_response_id", "conversation"})


def _kind_of(item: dict[str, Any]) -> Kind:
    shape = str(item.get("type"))
    if shape.endswith("_output"):
        return RESULT
    return EARLIER_ANSWER if shape.endswith(_MODEL_ITEMS) else ROLE_KINDS.get(str(item.get("role")), PERSON)


def _tool_of(item: dict[str, Any]) -> str | None:
    """A built-in tool, such as `shell` or `apply_patch`, is named by its item's type."""
    name, shape = item.get("name"), str(item.get("type"))
    if not shape.endswith(("_call", "_approval_request")):
        return None
    return name if type(name) is str else shape.removesuffix("_call")


def _arguments_of(item: dict[str, Any]) -> Any:
    return next((item[key] for key in ("arguments", "input", "action", "actions", "operation") if key in item), None)


def _walk_item(item: dict[str, Any], kind: Kind, found: Reading) -> None:
    output = item.get("output")
    found.walk(item, kind, _ITEM_OF_DATA if type(output) is dict and "type" not in output else ITEM)


def _note_copies(part: dict[str, Any], text: Segment | None, found: Reading) -> None:
    found.spells(part, "logprobs", [])
    for annotation in objects(part.get("annotations")):
        _note_offsets(annotation, text, found)


def _note_offsets(annotation: Any, text: Any, found: Reading) -> None:
    found.points(annotation, "start_index", "end_index", text)
    found.points(annotation, "", "index", text)


class OpenAIResponses(Dialect):
    name = "openai_responses"
    has_choices = False
    # The last two are WebSockets, which are known so that they are refused.
    paths = (
        r"/responses(?:/[^/]+(?:/input_items|/cancel)?)?|/conversations(?:/conv_[^/]+|/[^/]+/items(?:/[^/]+)?)?"
        r"|/realtime(?:/translations)?|/live/sessions(?:/[^/]+/(?:attach|fork))?"
    )
    layout = LAYOUT

    def __init__(self, path: str, headers: Mapping[str, str], fields: Mapping[str, str]) -> None:
        super().__init__(path, headers, fields)
        # What is put in a conversation is answered later, in a request that does not hold the real values.
        self.restores = "/conversations" not in path or "/responses" in path
        self._tools: dict[str, str | None] = {}
        #: The open groups of each output item.
        self._open: dict[str, set[str]] = {}
        self._identity: dict[str, Any] = {}
        self._sequence: Any = -1

    def read_request(self, body: dict[str, Any]) -> Conversation:
        key = "input" if "input" in body else "items"
        items = body.get(key) or []
        if _REQUEST_KEYS.isdisjoint(body) or type(items) not in (str, list) or ("input" in body and "items" in body):
            raise UnexpectedShape
        found = Conversation(LAYOUT)
        found.model = body.get("model")
        asked = body["text"].get("format") if type(body.get("text")) is dict else None
        found.structured = type(asked) is dict and asked.get("type") != "text"
        found.walk(body, OPERATOR, _AROUND_INPUT)
        if type(items) is str:
            found.message_count = 1
            found.begin(by_model=False)
            found.field(body, key, PERSON)
            return found
        found.message_count = len(items)
        for item in items:
            if type(item) is not dict:
                raise UnexpectedShape
            kind = _kind_of(item)
            found.begin(by_model=kind is EARLIER_ANSWER)
            if kind is RESULT:
                found.answered(item.get("call_id") or item.get("id"), item.get("output", item.get("tools")), item)
            elif kind is EARLIER_ANSWER and "role" not in item:
                found.tool = _tool_of(item)
                found.called(item.get("call_id") or item.get("id"), found.tool, _arguments_of(item))
            _walk_item(item, kind, found)
        return found

    def read_response(self, body: dict[str, Any]) -> Reading:
        found = Reading(LAYOUT)
        if "type" in body:
            self._read_item(body, found)
        else:
            self._read_response(body, found)
        return found

    def _read_response(self, body: dict[str, Any], found: Reading) -> None:
        found.walk(body, ANSWER, RESPONSE)
        found.tokens = total_tokens(body)
        for key in ("output", "data"):
            items = body.get(key)
            if type(items) is list and len(objects(items)) == len(items):
                for item in items:
                    self._read_item(item, found, stored=key == "data")
            elif items:
                found.field(body, key, ANSWER)

    def _read_item(self, item: dict[str, Any], found: Reading, stored: bool = False) -> None:
        start = len(found.segments)
        found.tool = _tool_of(item)
        _walk_item(item, _QUOTED if stored and _kind_of(item) is not EARLIER_ANSWER else ANSWER, found)
        found.tool = None
        if parts := [part for part in objects(item.get("content")) if part.get("annotations") or part.get("logprobs")]:
            texts = {id(segment.holder): segment for segment in found.segments[start:] if segment.key == "text"}
            for part in parts:
                _note_copies(part, texts.get(id(part)), found)

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        found = Reading(LAYOUT)
        shape = str(event.get("type", name))
        stem, _, step = shape.rpartition(".")
        self._sequence = event.get("sequence_number", self._sequence)
        if step == "delta" and "delta" in event:
            self._read_delta(event, stem, "delta", found)
            found.divisible = True
        elif type(response := event.get("response")) is dict:
            self._identity = {key: response[key] for key in ("id", "created_at", "model") if key in response}
            found.walk(event, ANSWER, _AROUND["response"])
            self._read_response(response, found)
            found.ending = found.last = shape in _ENDINGS
        elif type(event.get("item")) is dict:
            self._read_item_event(event, step, found)
        elif type(part := event.get("part")) is dict:
            found.walk(event, ANSWER, _AROUND["part"])
            found.walk(part, ANSWER)
            _note_copies(part, found.segment_at(part, "text"), found)
            if step == "added":
                stem = f"response.{part.get('type')}".replace("summary_text", "reasoning_summary_text")
                self._begin(event, part, stem, found)
        elif stem in _STREAMED and step == "added":
            self._read_delta(event, stem, _STREAMED[stem][1], found)
        elif step == "done":
            self._read_done(event, stem, found)
        else:
            found.walk(event, ANSWER)
            if "annotation" in event:
                _note_offsets(event["annotation"], (_group(event, "response.output_text"), ""), found)
        return found

    def _opened(self, event: dict[str, Any], stem: str) -> str:
        group = _group(event, stem)
        self._open.setdefault(str(event.get("output_index")), set()).add(group)
        return group

    def _read_delta(self, event: dict[str, Any], stem: str, key: str, found: Reading) -> None:
        found.walk(event, ANSWER, _AROUND[key])
        if event.get(key) and stem != "response.audio":
            found.tool = self._tools.get(str(event.get("output_index")))
            found.field(event, key, _STREAMED.get(stem, _UNKNOWN)[0], None, (self._opened(event, stem), ""))
        if event.get("logprobs"):
            found.spells(event, "logprobs", [])

    def _read_done(self, event: dict[str, Any], stem: str, found: Reading) -> None:
        kind, key = _STREAMED.get(stem, _UNKNOWN)
        item, group = str(event.get("output_index")), _group(event, stem)
        found.walk(event, ANSWER, _AROUND[key])
        found.tool = self._tools.get(item)
        if key in event:
            # With no deltas before it, this is the text's one delta, which the later copies repeat.
            channel = None if group in self._open.get(item, ()) else (self._opened(event, stem), "")
            found.field(event, key, kind, None, channel)
        _note_copies(event, found.segment_at(event, key), found)
        found.closes = [group]

    def _read_item_event(self, event: dict[str, Any], step: str, found: Reading) -> None:
        item, index = event["item"], str(event.get("output_index"))
        found.walk(event, ANSWER, _AROUND["item"])
        self._read_item(item, found)
        if step != "added":
            found.closes = sorted(self._open.pop(index, {index}))
            # A call that comes whole is judged here, and not again in the final response.
            for position, segment in enumerate(found.segments if index in found.closes else ()):
                if segment.kind is _CALL and not segment.packed:
                    segment.channel = index, str(position)
            return
        self._tools[index] = _tool_of(item)
        # The call is not made yet: its arguments follow.
        found.segments = [segment for segment in found.segments if segment.text]
        for key in ("arguments", "input", "code"):
            self._begin(event, item, f"response.{item.get('type')}_{key}", found)

    def _begin(self, event: dict[str, Any], holder: dict[str, Any], stem: str, found: Reading) -> None:
        """The text that an item or a part is added with is the first of its deltas."""
        first = found.segment_at(holder, _STREAMED[stem][1]) if stem in _STREAMED else None
        if first is not None and not first.packed:
            first.channel = self._opened(event, stem), ""

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        number = self._sequence + framer.moulded + 1 if type(self._sequence) is int else 0
        error = retraction_error(retraction)
        flat = {"type": "error", "sequence_number": number, **{key: error[key] for key in ("code", "message", "param")}}
        # Codex reads only the second event, and would try again on `content_filter`.
        response = self._identity | {
            "object": "response",
            "status": "failed",
            "error": {"code": "invalid_prompt", "message": retraction.message},
            "output": [],
        }
        failed = {"type": "response.failed", "sequence_number": number + 1, "response": response}
        return framer.event(flat | {"error": error}, "error") + framer.event(failed, "response.failed")


def _group(event: dict[str, Any], stem: str) -> str:
    part = event.get("content_index") or event.get("summary_index") or event.get("command_index") or 0
    return f"{event.get('output_index')} {part} {stem}"
