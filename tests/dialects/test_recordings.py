"""Masking real traffic removes every copy of a word, and nothing else."""

import json
import re
from random import Random

import pytest

from tests.support.data import rows
from tests.support.play import play, runtime_for
from tests.support.recordings import arguments, cited, cut, denying, documents, opaque_fields, survivors

WORDS = {
    "prose": ["the", "of", "and", "is", "a", "in", "to"],
    "subjects": ["Paris", "Mexico", "weather", "capital", "city", "hello", "Pydantic"],
    "the APIs' own": ["text", "search", "function", "message", "completed", "auto", "user", "model", "stop", "high"],
}


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def faults(words, before, after):
    found = [("survives", *survivor) for survivor in survivors(words, after)]
    found += [("changed", *field) for field in set(opaque_fields(before)) - set(opaque_fields(after))]
    masked = arguments(after)
    return found + [("broken", at) for at, text in arguments(before).items() if is_json(text) != is_json(masked[at])]


@pytest.mark.parametrize("words", WORDS.values(), ids=WORDS)
def test_answers_lose_every_copy_and_keep_the_rest(words):
    runtime, random, found = runtime_for(denying(words, "output")), Random(words[0]), {}
    word = re.compile(rf"\b(?:{'|'.join(words)})\b", re.IGNORECASE)
    for row in rows("recorded.jsonl"):
        headers = {":status": str(row["status"]), "content-type": row["content_type"]}
        chunks = cut(row["response"].encode(), random)
        answer = play(runtime, row["request"].encode(), chunks, path=row["path"], response_headers=headers).client.body
        problems = faults(words, row["response"], answer)
        assert len(documents(answer)) == len(documents(row["response"]))
        for old, new in zip(cited(row["response"]), cited(answer), strict=True):
            # Only whole words are compared: a re-serialised recording's offsets may cut one.
            if word.sub("***", old).split()[1:-1] != new.split()[1:-1]:
                problems.append(("cites", old, new))
        if problems:
            found[row["id"]] = problems[:3]
    assert not found


@pytest.mark.parametrize("words", WORDS.values(), ids=WORDS)
def test_requests_lose_every_copy_and_keep_the_rest(words):
    runtime, found = runtime_for(denying(words, "input", "retrieval", "tool_result")), {}
    for row in rows("recorded.jsonl"):
        sent = play(runtime, row["request"].encode(), {}, path=row["path"]).upstream.body
        if problems := faults(words, *map(without_signed_reasoning, (row["request"], sent))):
            found[row["id"]] = problems[:3]
    assert not found


def without_signed_reasoning(request):
    """It goes upstream unchanged or not at all, which the engine's tests hold."""
    body = json.loads(request)
    for message in body.get("messages", ()):
        message.pop("reasoning_details", None)
        if isinstance(message.get("content"), list) and message["role"] == "assistant":
            message["content"] = [block for block in message["content"] if "signature" not in block]
            message["content"] = [block for block in message["content"] if block["type"] != "redacted_thinking"]
    return json.dumps(body)
