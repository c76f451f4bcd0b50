"""Bedrock, Kiro, MCP and A2A with a value of the wrong shape in each place: no crash, and no text goes unread."""

import base64
import json

import pytest

from tests.support.aws import EVENT_STREAM, chunk, converse_answer, frame, kiro_request, read_frames, turn
from tests.support.play import SSN, control, play, policy, runtime_for
from tests.support.upstream import sse

MASKS = runtime_for(policy(control("pii", ["input", "retrieval", "tool_result", "output"], "redact")))
ODD = (None, 5, "", [], {}, [5, {"novel": SSN}], [[{"novel": SSN}]], {"novel": SSN})
RPC = {"jsonrpc": "2.0", "id": 1}
CALL = {"toolUseId": "t", "name": "f", "input": {"a": 1}}
DOCUMENT = {"document": {"format": "txt", "name": "n", "source": {"bytes": "aGk="}}}
RESULT = {"toolUseId": "t", "content": [{"json": {"a": 1}}, DOCUMENT]}
THOUGHT = {"reasoningContent": {"reasoningText": {"text": "hm"}}}
CONVERSE = {"messages": [turn("assistant", THOUGHT, {"toolUse": CALL}), turn("user", "hi", {"toolResult": RESULT})]}
COHERE_RESULTS = {"tool_results": [{"call": {"name": "f", "parameters": {}}, "outputs": [{"a": 1}]}]}
MESSAGE = {"messageId": "m", "role": "user", "parts": [{"text": "a"}, {"data": {"a": 1}}]}
ARTIFACT = {"artifactId": "a", "parts": [{"text": "a"}, {"text": "b"}]}
TASK = {"status": {"state": "working", "message": MESSAGE}, "history": [MESSAGE], "artifacts": [ARTIFACT]}
CONTENT = [{"type": "text", "text": "a"}, {"type": "resource", "resource": {"uri": "a:b", "text": "a"}}]

REQUESTS = {
    "converse": ("/model/m/converse", CONVERSE),
    "nova": ("/model/m/invoke", CONVERSE),
    "count": ("/model/m/count-tokens", {"input": {"converse": {"messages": [turn("user", "hi")]}}}),
    "count invoke": ("/model/m/count-tokens", {"input": {"invokeModel": {"body": "e30="}}}),
    "cohere": ("/model/m/invoke", {"message": "a", "chat_history": [{"role": "TOOL", **COHERE_RESULTS}]}),
    "kiro": (
        "/generateAssistantResponse",
        kiro_request(
            {"content": "a", "userInputMessageContext": {"toolResults": [RESULT], "tools": [{}]}},
            {"assistantResponseMessage": {"content": "a", "toolUses": [CALL], **THOUGHT}},
        ),
    ),
    "mcp": ("/mcp", [RPC | {"method": "tools/call", "params": {"name": "f", "arguments": {"a": 1}}}]),
    "mcp reply": ("/mcp", RPC | {"result": {"action": "accept", "content": {"a": 1}}}),
    "a2a": ("/message:send", RPC | {"method": "SendMessage", "params": {"message": MESSAGE}}),
}


def as_frame(name):
    return lambda value: (frame(name, **value),)


#: The path, the sample, and how a stream wraps it.
RESPONSES = {
    "converse": ("/model/m/converse", converse_answer({"text": "a"}, {"toolUse": CALL}), None),
    "converse start": ("/model/m/converse", {"contentBlockIndex": 0, "start": {"toolUse": CALL}}, as_frame("a")),
    "converse delta": ("/model/m/converse", {"contentBlockIndex": 0, "delta": {"text": "a"}}, as_frame("a")),
    "invoke wrapper": ("/model/m/invoke", {"bytes": "e30=", "p": "a"}, as_frame("chunk")),
    "nova": ("/model/m/invoke", {"contentBlockDelta": {"delta": {"text": "a"}}}, lambda value: (chunk(value),)),
    "mistral": ("/model/m/invoke", {"choices": [{"message": {"content": "a"}}]}, lambda value: (chunk(value),)),
    "kiro call": ("/generateAssistantResponse", CALL | {"stop": True}, as_frame("toolUseEvent")),
    "kiro citation": ("/generateAssistantResponse", {"target": {"range": {"start": 0}}}, as_frame("citationEvent")),
    "mcp": ("/mcp", RPC | {"result": {"content": CONTENT, "structuredContent": {"a": 1}}}, None),
    "mcp event": ("/mcp", [RPC | {"result": {"contents": [{"uri": "a:b"}]}}], lambda value: (sse(json.dumps(value)),)),
    "a2a": ("/message:send", {"result": {"task": TASK}}, None),
    "a2a event": ("/message:send", {"artifactUpdate": {"artifact": ARTIFACT, "append": True}}, lambda v: (sse(v),)),
}


def distortions(node):
    """Yield copies of `node`, each with one value at some depth replaced."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        for odd in (*ODD, *(distortions(value) if isinstance(value, dict | list) else ())):
            copy = node.copy()
            copy[key] = odd
            yield copy


@pytest.mark.parametrize("name", REQUESTS)
def test_requests(name):
    path, sample = REQUESTS[name]
    for body in distortions(sample):
        played = play(MASKS, body, {}, path=path, headers={"mcp-param-a": "1"})
        assert SSN.encode() not in played.upstream.body, body
        assert played.refusal is None or played.refusal.status == 400, body


@pytest.mark.parametrize("name", RESPONSES)
def test_responses(name):
    path, sample, wrap = RESPONSES[name]
    binary = wrap is not None and not name.startswith(("mcp", "a2a"))
    for body in distortions(sample):
        response = wrap(body) if wrap else body
        sent = play(MASKS, {}, response, path=path, response_headers=EVENT_STREAM if binary else None).client.body
        inner = [each["bytes"] for _, each in read_frames(sent) if type(each.get("bytes")) is str] if binary else []
        assert sent, body
        assert SSN.encode() not in sent + b"".join(map(base64.b64decode, inner)), body
