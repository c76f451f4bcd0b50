"""Whatever a field is replaced with, a dialect neither fails nor skips the text."""

import json
from random import Random

import pytest

from tests.support import model_apis as apis
from tests.support.play import (
    CHAT,
    MESSAGES,
    SSN,
    anthropic_text,
    call_deltas,
    chat,
    chat_answer,
    chat_stream,
    events,
    play,
    runtime_for,
    tool_turn,
)
from tests.support.readings import MASKING
from tests.support.upstream import sse

CALL = {"functionCall": {"name": "f", "partialArgs": [{"jsonPath": "$.a", "stringValue": "b"}], "willContinue": True}}
RESULT = {"functionResponse": {"name": "f", "response": {}}}
CITES = {"groundingSupports": [{"segment": {"endIndex": 1, "text": "a"}}]}
OUTPUT = {"type": "function_call_output", "call_id": "call_1", "output": "b"}
CITATION = {"type": "url_citation", "start_index": 0, "end_index": 1}
SAMPLES = {
    CHAT: (chat("a", *tool_turn("f", {}, "b")), chat_answer("a"), chat_stream("a", *call_deltas("f", "{}"))),
    MESSAGES: (chat("a"), {"content": [{"type": "text", "text": "a"}]}, anthropic_text("a")),
    apis.COMPLETIONS: ({"prompt": ["a"]}, apis.completion("a"), apis.completion_stream("a")),
    apis.RESPONSES: (
        {"input": [apis.message_item("a"), apis.call_item("f", "{}"), OUTPUT], "text": {"format": {"type": "text"}}},
        apis.response(apis.message_item(apis.text_part("a", annotations=[CITATION]))),
        apis.response_stream(apis.message_events("a", annotations=[CITATION]), apis.call_events("f", "{}")),
    ),
    apis.GEMINI_SSE: (
        apis.gemini_request("a", apis.content("model", CALL), apis.content("user", RESULT)),
        apis.gemini_answer("a", CALL, groundingMetadata=CITES),
        apis.as_sse(apis.gemini_chunks("a", CALL, "b", groundingMetadata=CITES)),
    ),
}
EMPTY = [None, 7, True, [], {}, ""]
OBJECTS = [{"odd": SSN}, [[{"odd": SSN}], 7]]
#: A name or an id may be any string, so these stand only where an object or a list did.
STRINGS = [SSN, [{}, SSN]]
#: These hold no text, and are not read.
UNREAD = {"usage", "usageMetadata", "tool_choice", "logprobs", "type", "index", "finish_reason"}


def variants(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        strings = STRINGS if isinstance(value, dict | list) and key != "format" else ()
        for odd in EMPTY if key in UNREAD else (*EMPTY, *OBJECTS, *strings, *variants(value)):
            changed = node.copy()
            changed[key] = odd
            yield changed


@pytest.mark.parametrize("path", SAMPLES)
def test_odd_shapes_are_scanned(path):
    runtime = runtime_for(MASKING)
    request, answer, stream = SAMPLES[path]
    for odd in variants(request):
        sent = play(runtime, odd, {}, path=path).upstream.body
        assert sent and SSN.encode() not in sent, odd
    streams = [odd for odd in variants(events(b"".join(stream))) if all(isinstance(event, dict) for event in odd)]
    for odd in (*variants(answer), *Random(1).sample(streams, min(len(streams), 400))):
        body = tuple(map(sse, odd)) if isinstance(odd, list) else odd
        received = play(runtime, request, body, path=path).client.body
        assert received and SSN.encode() not in received, json.dumps(odd)
