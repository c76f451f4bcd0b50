"""The Model Context Protocol over streamable HTTP. Each event is a whole message."""

import re
from collections.abc import Mapping
from typing import Any

from extproc.dialects.base import Dialect, Reply, retraction_marks
from extproc.dialects.conversation import Conversation
from extproc.dialects.document import UnexpectedShape
from extproc.dialects.framing import Frame, Framer
from extproc.dialects.generic import read_any_response
from extproc.dialects.json_rpc import failure, id_of, is_message, may_be_json
from extproc.dialects.layout import DATA, LINK, OPAQUE, TOKEN, Layout, Rule, each
from extproc.dialects.mcp_headers import Mirrors, mirrors_in
from extproc.dialects.mcp_results import Structured, Uri
from extproc.dialects.reading import Reading
from extproc.dialects.segments import ANSWER, ARGUMENTS, DOCUMENT, OPERATOR, RESULT, kind, within
from extproc.vocabulary import Author, Refusal, Retraction, Stage, Traffic

_NAMED = Rule(fields={"name": TOKEN})
_LAYOUT = Layout(
    each(
        TOKEN,
        """jsonrpc method protocolVersion supportedVersions requestState cursor nextCursor progressToken requestId
        taskId elicitationId toolUseId mimeType blob resultType cacheScope status level mode action audience
        lastModified createdAt lastUpdatedAt taskSupport includeContext stopReason theme sizes x-mcp-header $id
        traceparent io.modelcontextprotocol/protocolVersion io.modelcontextprotocol/subscriptionId""",
    )
    | each(_NAMED, "tools ref argument")
    | each(LINK, "uri src url")
    | {"prompts": Rule(fields={"name": TOKEN, "arguments": _NAMED})},
    types=each(Rule(fields={"data": TOKEN}), "image audio")
    | each(Rule(DOCUMENT), "resource resource_link")
    | {"tool_use": Rule(fields={"name": TOKEN, "input": DATA})},
)
_FREE_FORM = Rule(fields=_LAYOUT.but(data=DATA))
_FORM = Rule(fields=_LAYOUT.but(content=DATA))
_SERVER_MESSAGE = _LAYOUT.but(params=_FREE_FORM, error=_FREE_FORM, result=OPAQUE)
_CLIENT_MESSAGE = _LAYOUT.but(params=OPAQUE, error=OPAQUE, result=OPAQUE)
_CALL_RESULT = _LAYOUT.but(structuredContent=DATA)
_RESOURCE_KEYS = ("contents", "resources", "resourceTemplates")
_AROUND_RESOURCES = _LAYOUT.but(**dict.fromkeys(_RESOURCE_KEYS, OPAQUE))
#: The parameters that a person or a model fills in. The others are the client program's.
_WRITTEN_PARAMS = {"arguments": DATA, "inputResponses": DATA, "context": DATA, "argument": _NAMED, "uri": LINK}
_AROUND_WRITTEN = _LAYOUT.but(name=TOKEN, **dict.fromkeys(_WRITTEN_PARAMS, OPAQUE))
_CALL = within(ANSWER, ARGUMENTS)
_WRITTEN = kind(Stage.OUTPUT, Stage.INPUT, author=Author.PERSON)
_MAYBE_RETRIEVED = within(RESULT, DOCUMENT)
_HEADERS = frozenset({"mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name"})
_METHODS = re.compile(
    r"initialize|ping|(?:tools|resources|prompts|completion|logging|notifications|server|subscriptions)/.+"
)
_TASK_METHODS = ("tasks/get", "tasks/result", "tasks/cancel", "tasks/update")
#: Outside the range that JSON-RPC and MCP reserve.
_ERROR_CODE = -31000


def _messages(body: Any) -> list[dict[str, Any]]:
    messages = body if type(body) is list else [body]
    if not messages or not all(type(m) is dict and ("jsonrpc" in m or "method" in m) for m in messages):
        raise UnexpectedShape
    return messages


class Mcp(Dialect):
    name = "mcp"
    traffic = Traffic.OTHER
    paths = r"/mcp"
    layout = _LAYOUT
    response_stages = frozenset({Stage.TOOL_RESULT, Stage.RETRIEVAL})
    response_kind = RESULT
    restores = False
    _mirrors: Mirrors | None = None
    _is_batch = False

    def __init__(self, path: str, headers: Mapping[str, str], fields: Mapping[str, str]) -> None:
        super().__init__(path, headers, fields)
        self._mirrored = mirrors_in(headers)
        self.text_in_headers = bool(self._mirrored)
        #: The id of each request, and the tool that it calls.
        self._asked: dict[str | int | None, str | None] = {}

    @classmethod
    def claims_headers(cls, headers: Mapping[str, str]) -> bool:
        return not _HEADERS.isdisjoint(headers) and may_be_json(headers)

    @classmethod
    def claims_body(cls, body: Any) -> bool:
        first = body[0] if type(body) is list and body else body
        if not is_message(first):
            return False
        if "method" not in first:
            # Only an MCP client posts replies.
            return "result" in first or "error" in first
        method, params = str(first["method"]), first.get("params")
        # A2A has tasks too, and names them by `id`.
        is_task = method in _TASK_METHODS and type(params) is dict and "taskId" in params
        return is_task or _METHODS.fullmatch(method) is not None

    def read_any_request(self, body: Any) -> Conversation:
        found = Conversation(_LAYOUT)
        self._is_batch = type(body) is list
        for message in _messages(body):
            found.walk(message, OPERATOR, _CLIENT_MESSAGE)
            for key in ("result", "error"):
                if key in message:
                    # The fields of an elicited form have names of the server's choosing.
                    is_form = type(message[key]) is dict and "action" in message[key]
                    found.field(message, key, _WRITTEN, _FORM if is_form else _FREE_FORM)
            tool = self._read_params(message, found) if "params" in message else None
            if "method" in message and "id" in message:
                self._asked[id_of(message)] = tool
        if self._mirrored:
            self._mirrors = Mirrors(self._mirrored, None if self._is_batch else body.get("params"))
            found.walk(self._mirrors.unpaired, _WRITTEN)
        return found

    def _read_params(self, message: dict[str, Any], found: Conversation) -> str | None:
        """Read a request's parameters, and return the name of the tool if it is a call."""
        params = message["params"]
        if type(params) is not dict:
            found.field(message, "params", _WRITTEN, DATA)
            return None
        found.walk(params, OPERATOR, _AROUND_WRITTEN)
        tool = str(params.get("name")) if message.get("method") == "tools/call" else None
        for key, rule in _WRITTEN_PARAMS.items():
            if key == "arguments" and tool is not None:
                found.tool = tool
                # A call without arguments is still a call.
                found.field(params if params.get(key) is not None else {key: ""}, key, _CALL, rule)
                found.tool = None
            elif key in params:
                found.field(params, key, _WRITTEN, rule)
        return tool

    def rewritten_headers(self, body: Any) -> Mapping[str, str | None]:
        return self._mirrors.changes(None if self._is_batch else body.get("params")) if self._mirrors else {}

    def read_any_response(self, body: Any) -> Reading:
        found = Reading(_LAYOUT)
        for message in _messages(body):
            found.walk(message, RESULT, _SERVER_MESSAGE)
            if type(result := message.get("result")) is dict:
                self._read_result(result, self._asked.get(id_of(message)), found)
            elif result:
                found.field(message, "result", RESULT, DATA)
        for position, segment in enumerate(found.segments):
            if segment.key == "uri" or (segment.key == "structuredContent" and segment.packed):
                careful = Structured if segment.packed else Uri
                place = segment.kind, 0, segment.tool, segment.unit, None, segment.packed
                found.segments[position] = careful(segment.holder, segment.key, segment.text, *place)
        return found

    def _read_result(self, result: dict[str, Any], tool: str | None, found: Reading) -> None:
        """A result is known by its shape, since a resumed stream answers requests that we never saw."""
        if "content" in result or "structuredContent" in result:
            start = len(found.segments)
            found.tool = tool
            # A tool that we can't name may be one of `retrieval.tools`.
            found.walk(result, RESULT if tool else _MAYBE_RETRIEVED, _CALL_RESULT)
            found.tool = None
            for segment in found.segments[start:]:
                segment.unit = result
            return
        found.walk(result, RESULT, _AROUND_RESOURCES)
        for key in _RESOURCE_KEYS:
            if key in result:
                found.field(result, key, DOCUMENT)

    def read_event(self, event: Any, name: str) -> Reading:
        try:
            return self.read_any_response(event)
        except UnexpectedShape:
            return read_any_response([event], RESULT)

    def read_other(self, frame: Frame) -> Reading:
        if type(frame.value[0]) is list:
            return self.read_event(frame.value[0], frame.name)
        # The older transport's first event is the address for requests, with the session in it.
        return Reading(_LAYOUT) if frame.name == "endpoint" else read_any_response(frame.value, RESULT)

    def _failures(self, message: str, data: dict[str, Any]) -> list[dict[str, Any]]:
        error = {"code": _ERROR_CODE, "message": message, "data": data}
        return [failure(request_id, error) for request_id in self._asked or [None]]

    def refuse(self, refusal: Refusal) -> Reply:
        data = {"type": "policy_violation", "code": refusal.code, "blocked_by": refusal.blocked_by}
        failures = self._failures(refusal.message, data)
        return Reply(refusal.status, failures if self._is_batch else failures[0])

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        failures = self._failures(retraction.message, retraction_marks(retraction))
        return b"".join(framer.event(each, "message") for each in failures)
