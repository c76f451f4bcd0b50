"""The Agent2Agent protocol, 0.3 and 1.0, as JSON-RPC and as REST."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from extproc.dialects.base import Dialect, Reply, retraction_marks
from extproc.dialects.conversation import Conversation
from extproc.dialects.framing import Framer
from extproc.dialects.json_rpc import failure, id_of, is_message, may_be_json
from extproc.dialects.layout import DATA, LINK, OPAQUE, TOKEN, Layout, Rule, each
from extproc.dialects.pieces import read_together
from extproc.dialects.post import Post, sender_kind
from extproc.dialects.reading import Reading, objects
from extproc.dialects.segments import ANSWER, Segment, kind
from extproc.vocabulary import Author, Refusal, Retraction, Traffic


def _spelled_both_ways(rule: Rule, names: str) -> dict[str, Rule]:
    """Protobuf's JSON parsers also take a field's name in snake case."""
    return each(rule, names + " " + re.sub(r"[A-Z]", lambda capital: "_" + capital[0].lower(), names))


_PUSH = Rule(fields=each(TOKEN, "url token"))
_LAYOUT = Layout(
    _spelled_both_ways(
        TOKEN,
        """jsonrpc method kind state timestamp tenant messageId taskId contextId artifactId referenceTaskIds extensions
        mediaType mimeType acceptedOutputModes raw bytes fileWithBytes token credentials scheme schemes pageToken
        nextPageToken protected @type""",
    )
    | _spelled_both_ways(_PUSH, "pushNotification pushNotificationConfig taskPushNotificationConfig")
    | _spelled_both_ways(LINK, "url uri fileWithUri")
    | each(DATA, "data metadata")
)
#: The fields through which an answer is opened one level at a time.
_WRAPPERS = frozenset({"result", "task", "tasks", "artifactUpdate", "statusUpdate"})
_OPENED = _WRAPPERS | {"history", "artifacts", "artifact"}
_AROUND = _LAYOUT.but(**dict.fromkeys(_OPENED, OPAQUE))
_METHODS = re.compile(
    r"message/(?:send|stream)|tasks/(?:resubscribe|pushNotificationConfig/\w+)|agent/getAuthenticatedExtendedCard"
    r"|Send(?:Streaming)?Message|(?:Get|Cancel|SubscribeTo)Task|ListTasks|\w+TaskPushNotificationConfigs?"
    r"|GetExtendedAgentCard"
)
_TASK_PATH = re.compile(r"/tasks/[\w-]+/?(?:\?|\Z)")
_OF_A_TASK = frozenset({"contextId", "context_id", "artifacts", "history"})
_CALLERS_ROLE = ("user", "ROLE_USER", 1)
#: A task is at work in these states. In any other, the agent has had its say.
_AT_WORK = (None, "submitted", "working", "TASK_STATE_SUBMITTED", "TASK_STATE_WORKING", 1, 2)
_STATUSES = {403: "PERMISSION_DENIED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 502: "INTERNAL", 503: "UNAVAILABLE"}
#: Beside an HTTP error, the SDKs show the message only of an error that they know.
_INVALID_REQUEST = -32600


def _name(holder: dict[str, Any], *keys: str) -> str | None:
    return next((str(holder[key]) for key in keys if holder.get(key)), None)


def _is_announced(headers: Mapping[str, str]) -> bool:
    return "a2a-version" in headers or "a2a+json" in headers.get("content-type", "")


def _may_ask_for_task(headers: Mapping[str, str]) -> bool:
    """0.3 sends no header of its own, and any to-do application has this path too."""
    is_read = headers.get(":method") == "GET" and "upgrade" not in headers
    return is_read and _TASK_PATH.search(headers.get(":path", "")) is not None


class A2a(Dialect):
    name = "a2a"
    traffic = Traffic.MESSAGES
    paths = r"/message:(?:send|stream)|/tasks/[^/]+:(?:cancel|subscribe)"
    layout = _LAYOUT
    restores = False
    #: None until a body has been read.
    _is_rpc: bool | None = None
    _id: str | int | None = None

    def __init__(self, path: str, headers: Mapping[str, str], fields: Mapping[str, str]) -> None:
        super().__init__(path, headers, fields)
        #: How many texts each artifact has begun.
        self._begun = Counter[str]()

    @classmethod
    def claims_headers(cls, headers: Mapping[str, str]) -> bool:
        return may_be_json(headers) if _is_announced(headers) else _may_ask_for_task(headers)

    def owns_answer(self, body: Any) -> bool:
        if _is_announced(self.headers) or not _may_ask_for_task(self.headers):
            return True
        return type(body) is dict and type(body.get("status")) is dict and not _OF_A_TASK.isdisjoint(body)

    @classmethod
    def claims_body(cls, body: Any) -> bool:
        first = body[0] if type(body) is list and body else body
        if not is_message(first):
            return False
        method, params = str(first.get("method")), first.get("params")
        # MCP has tasks too, and names them by `taskId`.
        is_task = method in ("tasks/get", "tasks/cancel") and type(params) is dict and "taskId" not in params
        return is_task or _METHODS.fullmatch(method) is not None

    def read_any_request(self, body: Any) -> Conversation:
        if type(body) is not list:
            return super().read_any_request(body)
        # A2A has no batches. One is counted as a message all the same, in case the server takes it.
        self._is_rpc = True
        found = Conversation(_LAYOUT)
        found.field([body], 0, sender_kind(self.from_person))
        found.post = Post(to_agent=True, text="".join(segment.text for segment in found.segments))
        return found

    def read_request(self, body: dict[str, Any]) -> Conversation:
        self._is_rpc, self._id = "jsonrpc" in body or "method" in body, id_of(body)
        found = Conversation(_LAYOUT)
        found.walk(body, sender_kind(self.from_person))
        params = body.get("params") if self._is_rpc else None
        params = params if type(params) is dict else body
        # 0.3's protobuf names the message `request`.
        if type(message := params.get("message") or params.get("request")) is dict:
            parts = set(map(id, objects(message.get("parts") or message.get("content"))))
            found.message_count = 1
            found.post = Post(
                _name(message, "messageId", "message_id"),
                _name(message, "contextId", "context_id", "taskId", "task_id"),
                to_agent=True,
                text="\n".join(s.text for s in found.segments if id(s.holder) in parts and s.key in ("text", "data")),
            )
        return found

    def read_response(self, body: dict[str, Any]) -> Reading:
        found = Reading(_LAYOUT)
        self._read(body, found, streamed=False)
        return found

    def read_event(self, event: dict[str, Any], name: str) -> Reading:
        found = Reading(_LAYOUT)
        self._read(event, found, streamed=True)
        return found

    def _read(self, node: dict[str, Any], found: Reading, streamed: bool) -> None:
        found.walk(node, ANSWER, _AROUND)
        for key, value in node.items():
            if key not in _OPENED:
                continue
            inner = [value] if type(value) is dict else objects(value)
            if type(value) is not dict and inner != value:
                found.field(node, key, ANSWER)
            elif key in _WRAPPERS:
                for wrapped in inner:
                    self._read(wrapped, found, streamed)
            elif key == "history":
                self._read_history(inner, found)
            else:
                for artifact in inner:
                    texts = _read_artifact(artifact, found)
                    if streamed and key == "artifact":
                        self._continue(node, artifact, texts, found)
                    else:
                        read_together(found, texts)
        status = node.get("status")
        if node.get("final") is True or (type(status) is dict and status.get("state") not in _AT_WORK):
            found.ending = found.last = True

    def _read_history(self, messages: list[dict[str, Any]], found: Reading) -> None:
        """The caller's own words come back under the stages that they passed on their way out."""
        said = kind(*sender_kind(self.from_person).stages, author=Author.OPERATOR, echo=True)
        for message in messages:
            found.walk(message, said if message.get("role") in _CALLERS_ROLE else ANSWER)

    def _continue(self, update: dict[str, Any], artifact: dict[str, Any], texts: list[Segment], found: Reading) -> None:
        """An update's first text continues the artifact's last, if it appends. Any other is a text of its own."""
        name = str(artifact.get("artifactId"))
        first = self._begun[name]
        appends = update.get("append") is True
        current = first + (not appends)
        for position, text in enumerate(texts):
            current += position > 0
            text.channel = ((name, current), "text")
        self._begun[name] = current = current + (update.get("lastChunk") is True)
        if current > first:
            found.closes = [(name, number) for number in range(first, current)]
        found.divisible = appends and bool(texts) and len(artifact["parts"]) == 1

    def _error(self, status: int, message: str, metadata: dict[str, str], marks: dict[str, Any]) -> dict[str, Any]:
        info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "INVALID_REQUEST"}
        details = [info | {"domain": "a2a-protocol.org", "metadata": metadata}]
        is_rest = self.headers.get(":method") == "GET" or re.search(self.paths, self.path)
        if self._is_rpc or (self._is_rpc is None and not is_rest):
            return failure(self._id, {"code": _INVALID_REQUEST, "message": message, "data": details, **marks})
        error = {"code": status, "status": _STATUSES.get(status, "INVALID_ARGUMENT"), "message": message}
        # 1.0 reads the first field, and 0.3 the others.
        return {"error": error | {"details": details, **marks}, "type": "InvalidRequestError", "message": message}

    def refuse(self, refusal: Refusal) -> Reply:
        metadata = {"code": refusal.code, "blocked_by": refusal.blocked_by or ""}
        return Reply(refusal.status, self._error(refusal.status, refusal.message, metadata, {}))

    def retract(self, retraction: Retraction, framer: Framer) -> bytes:
        metadata = {"checks": ",".join(retraction.checks), "retract": "true"}
        error = self._error(403, retraction.message, metadata, retraction_marks(retraction))
        return framer.event(error, "" if "jsonrpc" in error else "error")


def _read_artifact(artifact: dict[str, Any], found: Reading) -> list[Segment]:
    """Read an artifact, and return the segments of its text parts."""
    start = len(found.segments)
    found.walk(artifact, ANSWER)
    parts = artifact.get("parts")
    return [s for s in found.segments[start:] if s.key == "text"] if type(parts) is list else []
