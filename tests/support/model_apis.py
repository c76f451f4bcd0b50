"""Bodies of the Responses, Completions and Gemini APIs."""

import json

from tests.support.play import DONE
from tests.support.upstream import sse

RESPONSES = "/v1/responses"
COMPLETIONS = "/v1/completions"
GEMINI = "/v1beta/models/gemini-pro:generateContent"
GEMINI_ARRAY = "/v1beta/models/gemini-pro:streamGenerateContent"
GEMINI_SSE = GEMINI_ARRAY + "?alt=sse"


def text_part(text, **more):
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []} | more


def message_item(*parts):
    content = [text_part(part) if isinstance(part, str) else part for part in parts]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}


def call_item(name, arguments, call_id="call_1"):
    return {"type": "function_call", "id": "fc_1", "call_id": call_id, "name": name, "arguments": arguments}


def response(*items, **more):
    fixed = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    return fixed | {"output": list(items), "parallel_tool_calls": True, "tool_choice": "auto", "tools": []} | more


def message_events(*pieces, **part):
    """One message in all its copies but the last, and the finished item."""
    text, at = "".join(pieces), {"item_id": "msg_1", "content_index": 0}
    item = message_item(done := text_part(text, **part))
    return item, [
        ("output_item.added", {"item": message_item()}),
        ("content_part.added", at | {"part": text_part("")}),
        *(("output_text.delta", at | {"delta": piece, "logprobs": []}) for piece in pieces),
        *(("output_text.annotation.added", at | {"annotation": each}) for each in done["annotations"]),
        ("output_text.done", at | {"text": text, "logprobs": done["logprobs"]}),
        ("content_part.done", at | {"part": done}),
        ("output_item.done", {"item": item}),
    ]


def call_events(name, *pieces):
    item = call_item(name, "".join(pieces))
    return item, [
        ("output_item.added", {"item": call_item(name, "")}),
        *(("function_call_arguments.delta", {"item_id": "fc_1", "delta": piece}) for piece in pieces),
        ("function_call_arguments.done", {"item_id": "fc_1", "arguments": item["arguments"]}),
        ("output_item.done", {"item": item}),
    ]


def response_stream(*outputs, **more):
    """Each output is an item and its events."""
    events = [
        ("created", {"response": response(status="in_progress", **more)}),
        *((name, body | {"output_index": index}) for index, (_, own) in enumerate(outputs) for name, body in own),
        ("completed", {"response": response(*(item for item, _ in outputs), **more)}),
    ]
    return tuple(
        sse({"type": f"response.{name}", "sequence_number": number, **body}, f"response.{name}")
        for number, (name, body) in enumerate(events)
    )


def completion(text, finish="stop", **more):
    choice = {"index": 0, "text": text, "finish_reason": finish, "logprobs": None} | more
    return {"id": "c", "object": "text_completion", "created": 1, "model": "m", "choices": [choice]}


def completion_stream(*pieces):
    return (*(sse(completion(piece, None)) for piece in pieces), sse(completion("")), DONE)


def content(role, *parts):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def gemini_request(*contents, **more):
    return {"contents": [content("user", each) if isinstance(each, str) else each for each in contents], **more}


def gemini_answer(*parts, finish="STOP", **more):
    candidate = {"content": content("model", *parts), "index": 0} | ({"finishReason": finish} if finish else {}) | more
    return {"candidates": [candidate], "usageMetadata": {"totalTokenCount": 12}, "modelVersion": "gemini-pro"}


def gemini_chunks(*parts, **last):
    """The last chunk has both text and the finish, as the API sends it."""
    return [*(gemini_answer(part, finish=None) for part in parts[:-1]), gemini_answer(parts[-1], **last)]


def as_sse(chunks):
    return tuple(b"data: %b\r\n\r\n" % json.dumps(chunk).encode() for chunk in chunks)


def as_array(chunks):
    elements = [json.dumps(chunk, indent=2, ensure_ascii=False).encode() for chunk in chunks]
    return (b"[" + elements[0], *(b",\r\n" + element for element in elements[1:]), b"]")


def gemini_parts(chunks):
    return [part for chunk in chunks for each in chunk.get("candidates", ()) for part in each["content"]["parts"]]


def gemini_text(chunks):
    return "".join(part.get("text", "") for part in gemini_parts(chunks) if not part.get("thought"))
