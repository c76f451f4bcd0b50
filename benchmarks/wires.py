"""The same texts in each dialect: as a request, as a whole answer and as a stream."""

import base64
import json
import struct
from binascii import crc32
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from benchmarks.traffic import PATH, streamed_answer, whole_answer
from benchmarks.workloads import MODEL, deltas
from tests.support.play import anthropic_answer, anthropic_text
from tests.support.upstream import sse

Texts = list[str]
_FRAMES = "application/vnd.amazon.eventstream"
MESSAGES_ROUTE = {"path": "/chat/send", "dialect": "messages"}


class Wire(NamedTuple):
    path: str
    request: Callable[[Texts], Any]
    answer: Callable[[str], Any] | None = None
    stream: Callable[[str], list[bytes]] | None = None
    stream_type: str = "text/event-stream"
    #: Where the stream has a path of its own.
    stream_path: str | None = None


def _turns(texts: Texts, turn: Callable[[str, str], Any], model: str = "assistant") -> list[Any]:
    """A person and the model take turns, and the person has the last."""
    return [turn("user" if (len(texts) - place) % 2 else model, text) for place, text in enumerate(texts)]


def _messages(texts: Texts) -> list[Any]:
    return _turns(texts, lambda role, text: {"role": role, "content": text})


def _frame(kind: str, payload: Mapping[str, Any]) -> bytes:
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame = lengths + crc32(lengths).to_bytes(4) + headers + body
    return frame + crc32(frame).to_bytes(4)


def _response(*texts: str) -> dict[str, Any]:
    output = [
        {"id": "msg_1", "type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        for text in texts
    ]
    return {"id": "resp_1", "object": "response", "status": "completed", "model": MODEL, "output": output}


def _response_stream(text: str) -> list[bytes]:
    (item,) = _response(text)["output"]
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    events = [
        ("created", {"response": _response() | {"status": "in_progress"}}),
        ("output_item.added", {"output_index": 0, "item": item | {"content": []}}),
        ("content_part.added", place | {"part": {"type": "output_text", "text": ""}}),
        *(("output_text.delta", place | {"delta": piece, "logprobs": []}) for piece in deltas(text)),
        ("output_text.done", place | {"text": text}),
        ("content_part.done", place | {"part": item["content"][0]}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": _response(text)}),
    ]
    return [
        sse({"type": f"response.{kind}", "sequence_number": number, **fields}, f"response.{kind}")
        for number, (kind, fields) in enumerate(events)
    ]


def _completion(text: str, finish: str | None = "stop") -> dict[str, Any]:
    choice = {"text": text, "index": 0, "logprobs": None, "finish_reason": finish}
    return {"id": "cmpl-1", "object": "text_completion", "created": 1741569952, "model": MODEL, "choices": [choice]}


def _candidate(text: str, **more: str) -> dict[str, Any]:
    return {
        "candidates": [{"content": {"parts": [{"text": text}], "role": "model"}, "index": 0, **more}],
        "usageMetadata": {"promptTokenCount": 500, "totalTokenCount": 500},
        "modelVersion": "gemini-2.5-flash",
        "responseId": "x1FZaNbyLv2k1dkP",
    }


def _converse_stream(text: str) -> list[bytes]:
    return [
        _frame("messageStart", {"role": "assistant"}),
        *(
            _frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": piece}, "p": "abcdefgh"})
            for piece in deltas(text)
        ),
        _frame("contentBlockStop", {"contentBlockIndex": 0}),
        _frame("messageStop", {"stopReason": "end_turn"}),
    ]


def _invoke_stream(text: str) -> list[bytes]:
    payloads = (event.partition(b"data: ")[2].strip() for event in anthropic_text(*deltas(text)))
    return [_frame("chunk", {"bytes": base64.b64encode(each).decode(), "p": "abcdefgh"}) for each in payloads]


def _kiro_request(texts: Texts) -> dict[str, Any]:
    *history, last = _turns(
        texts,
        lambda role, text: {"userInputMessage" if role == "user" else role: {"content": text}},
        "assistantResponseMessage",
    )
    return {"conversationState": {"chatTriggerType": "MANUAL", "history": history, "currentMessage": last}}


def _rpc(**fields: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, **fields}


def _a2a_message(role: str, texts: Texts) -> dict[str, Any]:
    return {"kind": "message", "role": role, "parts": [{"kind": "text", "text": text} for text in texts]}


def _a2a_stream(text: str) -> list[bytes]:
    task = {"taskId": "task-1", "contextId": "context-1"}
    updates = [
        *(
            {
                "kind": "artifact-update",
                "append": place > 0,
                "artifact": {"artifactId": "answer", "parts": [{"kind": "text", "text": piece}]},
            }
            for place, piece in enumerate(deltas(text))
        ),
        {"kind": "status-update", "status": {"state": "completed"}, "final": True},
    ]
    return [sse(_rpc(result=task | update)) for update in updates]


WIRES = {
    "openai_chat": Wire(
        PATH, lambda texts: {"model": MODEL, "messages": _messages(texts)}, whole_answer, streamed_answer
    ),
    "openai_responses": Wire(
        "/v1/responses", lambda texts: {"model": MODEL, "input": _messages(texts)}, _response, _response_stream
    ),
    "openai_completions": Wire(
        "/v1/completions",
        lambda texts: {"model": MODEL, "prompt": texts},
        _completion,
        lambda text: [*(sse(_completion(piece, None)) for piece in deltas(text)), sse(_completion("")), sse("[DONE]")],
    ),
    "openai_embeddings": Wire("/v1/embeddings", lambda texts: {"model": MODEL, "input": texts}),
    "anthropic": Wire(
        "/v1/messages",
        lambda texts: {"model": MODEL, "max_tokens": 1000, "messages": _messages(texts)},
        lambda text: anthropic_answer({"type": "text", "text": text}),
        lambda text: list(anthropic_text(*deltas(text))),
    ),
    "gemini": Wire(
        "/v1beta/models/gemini:generateContent",
        lambda texts: {
            "contents": _turns(texts, lambda role, text: {"role": role, "parts": [{"text": text}]}, "model")
        },
        lambda text: _candidate(text, finishReason="STOP"),
        lambda text: [*(sse(_candidate(piece)) for piece in deltas(text)), sse(_candidate("", finishReason="STOP"))],
        stream_path="/v1beta/models/gemini:streamGenerateContent?alt=sse",
    ),
    "bedrock_converse": Wire(
        "/model/nova/converse",
        lambda texts: {"messages": _turns(texts, lambda role, text: {"role": role, "content": [{"text": text}]})},
        lambda text: {
            "output": {"message": {"role": "assistant", "content": [{"text": text}]}},
            "stopReason": "end_turn",
        },
        _converse_stream,
        _FRAMES,
        "/model/nova/converse-stream",
    ),
    "bedrock_invoke": Wire(
        "/model/claude/invoke",
        lambda texts: {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 1000, "messages": _messages(texts)},
        lambda text: anthropic_answer({"type": "text", "text": text}),
        _invoke_stream,
        _FRAMES,
        "/model/claude/invoke-with-response-stream",
    ),
    "kiro": Wire(
        "/generateAssistantResponse",
        _kiro_request,
        stream=lambda text: [_frame("assistantResponseEvent", {"content": piece}) for piece in deltas(text)],
        stream_type=_FRAMES,
    ),
    "mcp": Wire(
        "/mcp",
        lambda texts: _rpc(method="tools/call", params={"name": "search", "arguments": {"queries": texts}}),
        lambda text: _rpc(result={"content": [{"type": "text", "text": text}]}),
    ),
    "a2a": Wire(
        "/a2a",
        lambda texts: _rpc(method="message/send", params={"message": _a2a_message("user", texts)}),
        lambda text: _rpc(result=_a2a_message("agent", [text])),
        _a2a_stream,
    ),
    "messages": Wire(MESSAGES_ROUTE["path"], lambda texts: {"text": texts[-1], "quotes": texts[:-1]}),
    "generic": Wire(
        "/ask",
        lambda texts: {"questions": texts},
        lambda text: {"answer": text},
        lambda text: [sse({"token": piece}) for piece in deltas(text)],
    ),
}
