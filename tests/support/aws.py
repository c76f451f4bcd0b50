"""AWS event streams, written without the code under test and read back by botocore."""

import base64
import json
import zlib
from itertools import pairwise

from botocore.eventstream import EventStreamBuffer

EVENT_STREAM = {"content-type": "application/vnd.amazon.eventstream"}
CLAUDE = "anthropic.claude-sonnet-4-5-20250929-v1:0"
PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3"


def wrap(headers, payload):
    lengths = (16 + len(headers) + len(payload)).to_bytes(4) + len(headers).to_bytes(4)
    body = lengths + zlib.crc32(lengths).to_bytes(4) + headers + payload
    return body + zlib.crc32(body).to_bytes(4)


def header(name, text):
    return bytes([len(name)]) + name.encode() + b"\7" + len(text).to_bytes(2) + text.encode()


def frame(name, /, **payload):
    headers = header(":event-type", name) + header(":content-type", "application/json")
    return wrap(headers + header(":message-type", "event"), json.dumps(payload, ensure_ascii=False).encode())


def b64(value):
    return base64.b64encode(value if isinstance(value, bytes) else json.dumps(value).encode()).decode()


def chunk(value):
    return frame("chunk", bytes=b64(value), p="abcdefgh")


def read_frames(body):
    """Return each frame's name and payload. botocore raises on a wrong length or checksum."""
    buffer = EventStreamBuffer()
    buffer.add_data(body)
    messages = list(buffer)
    assert sum(message.prelude.total_length for message in messages) == len(body)
    return [(m.headers.get(":event-type") or m.headers[":exception-type"], json.loads(m.payload)) for m in messages]


def read_chunks(body):
    return [json.loads(base64.b64decode(payload["bytes"])) for name, payload in read_frames(body) if name == "chunk"]


def converse_block(index, *deltas, start=None):
    return (
        *([frame("contentBlockStart", contentBlockIndex=index, start=start)] if start else []),
        *(frame("contentBlockDelta", contentBlockIndex=index, delta=delta, p="abc") for delta in deltas),
        frame("contentBlockStop", contentBlockIndex=index),
    )


def converse_stream(*blocks):
    return (
        frame("messageStart", role="assistant"),
        *(event for block in blocks for event in block),
        frame("messageStop", stopReason="end_turn"),
        frame("metadata", usage={"inputTokens": 3, "outputTokens": 9, "totalTokens": 12}, metrics={"latencyMs": 1}),
    )


def converse_text(*pieces):
    return converse_stream(converse_block(0, *({"text": piece} for piece in pieces)))


def converse_answer(*blocks):
    usage = {"inputTokens": 3, "outputTokens": 9, "totalTokens": 12}
    message = {"role": "assistant", "content": list(blocks)}
    return {"output": {"message": message}, "stopReason": "end_turn", "usage": usage, "metrics": {"latencyMs": 1}}


def turn(role, *blocks):
    return {"role": role, "content": [{"text": block} if isinstance(block, str) else block for block in blocks]}


def kiro_request(current, *history):
    current = {"content": current} if isinstance(current, str) else current
    state = {"chatTriggerType": "MANUAL", "history": list(history), "currentMessage": {"userInputMessage": current}}
    return {"conversationState": state}


def kiro_text(*pieces):
    return tuple(frame("assistantResponseEvent", content=piece) for piece in pieces)


def cut(data, places):
    """Return `data` in pieces, cut at those places."""
    places = sorted({0, len(data), *(place % len(data) for place in places)})
    return tuple(data[start:end] for start, end in pairwise(places))
