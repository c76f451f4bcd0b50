"""However text and bytes are cut, the client gets what a scan of the whole answer gives."""

import json
import statistics
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.checks import Check, Finding, register
from extproc.dialects.framing import Sse
from extproc.dialects.openai_chat import OpenAIChat
from extproc.engine.review import Review
from extproc.engine.stream import Stream
from extproc.vocabulary import Traffic
from tests.support.data import rows
from tests.support.play import (
    AWS_KEY,
    CARD,
    KEYRING,
    SSN,
    call_deltas,
    chat,
    chat_answer,
    chat_chunk,
    chat_stream,
    control,
    events,
    every,
    play,
    policy,
    runtime_for,
    streamed_arguments,
    streamed_text,
)


@register
class Ticket(Check):
    """It gives only its longest match, so it gets a fixed window."""

    name, label, description = "test_ticket", "Ticket", "Finds one ticket number."
    reports_spans, max_match = True, 9

    def scan(self, text, stage, context):
        starts = [at for at in range(len(text)) if text.startswith("TKT-00417", at)]
        return [Finding("TICKET", at, at + 9, "[TICKET]") for at in starts]


def detectors(action):
    entities = ["EMAIL", "PHONE", "US_SSN", "CREDIT_CARD", "IBAN", "IPV4"]
    return [
        control("pii", "output", action, entities=entities),
        control("secrets", "output", action),
        control("denylist", "output", action, terms=["Acme", "Acme Corp", "机密", "C++", "nemo"]),
        control("url", "output", action, allow_hosts=["example.com"]),
    ]


MASKING = runtime_for(policy(*detectors("redact")))
WITH_FIXED_WINDOW = runtime_for(
    policy(
        *detectors("redact"),
        control("test_ticket", "output", "redact"),
        control("pattern", "output", "redact", pattern=r"zq\d{3}", replacement="<n>"),
    )
)
BLOCKING = runtime_for(policy(*detectors("block")))
RESTORING = runtime_for(policy(control("pii", "input", "pseudonymize"), *detectors("redact")))
PRIVATE_KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + ("MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2 + "\n") * 3
MATCHES = [
    "kim.lee@example.org",
    "kim\u200b.lee＠example.org",
    "kim\\u0040example.org",
    "202-555-0143",
    SSN,
    CARD,
    "4539 1488 0343 6467",
    "DE89 3704 0044 0532 0130 00",
    AWS_KEY,
    "Acme Corp",
    "机密",
    "https://evil.example/a?b=c",
    PRIVATE_KEY + "-----END " + "PRIVATE KEY-----",
]
FILLERS = [
    *[" ", " ", "\n", ", ", ". ", "-", "@", '"', "\\", "\\n", "\\nemo", "[", "]", "*", "é🙂", "\u200d", "１", "\ud83d"],
    *["word", "the ", "12", "sk-", "Acme", "C++", "password=", "hunter2x9", "[EMAIL]", "TKT-00417", "zq12345"],
    *["https://example.com/", "and then some rather ordinary words, enough to pass the lookbehind. ", PRIVATE_KEY],
    KEYRING.stand_in("EMAIL", "typed@example.org"),
    KEYRING.stand_in("EMAIL", "system@example.org"),
]
PROMPT = chat({"role": "system", "content": "Copy system@example.org."}, "I am typed@example.org.")
texts = st.lists(st.sampled_from(MATCHES + FILLERS + FILLERS), max_size=14).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=250, database=None)


def cut(draw, whole):
    if draw(st.booleans()):
        return every(draw(st.integers(1, 7)), whole)
    places = draw(st.sets(st.integers(0, len(whole)), max_size=12))
    return [whole[start:end] for start, end in pairwise(sorted({0, len(whole), *places}))]


def streamed(draw, runtime, deltas):
    frames = chat_stream(*deltas)
    return play(runtime, PROMPT, tuple(cut(draw, b"".join(frames))) if draw(st.booleans()) else frames)


def whole(runtime, **message):
    return json.loads(play(runtime, PROMPT, chat_answer(**message)).client.body)["choices"][0]["message"]


@pytest.mark.parametrize("runtime", [MASKING, WITH_FIXED_WINDOW, RESTORING], ids=["masks", "fixed", "stand-ins"])
@seeded
@given(text=texts, data=st.data())
def test_prose(runtime, text, data):
    result = streamed(data.draw, runtime, cut(data.draw, text))
    assert streamed_text(result.client.body) == whole(runtime, text=text)["content"]


@pytest.mark.parametrize("runtime", [MASKING, RESTORING], ids=["masks", "stand-ins"])
@seeded
@given(key=texts, text=texts, number=st.sampled_from([1, int(CARD), -int(CARD), True]), data=st.data())
def test_tool_arguments_stay_json(runtime, key, text, number, data):
    value = {key: [text, number], "nested": json.dumps({"text": text})}
    arguments = json.dumps(value, ensure_ascii=data.draw(st.booleans()))
    result = streamed(data.draw, runtime, call_deltas("write", *cut(data.draw, arguments)))
    call = {"id": "c", "type": "function", "function": {"name": "write", "arguments": arguments}}
    expected = whole(runtime, tool_calls=[call])["tool_calls"][0]["function"]["arguments"]
    assert streamed_arguments(result.client.body) == expected
    assert isinstance(json.loads(expected), dict)


@seeded
@given(before=st.sampled_from(["", "Here it is: ", "é🙂\n" * 40]), match=st.sampled_from(MATCHES), data=st.data())
def test_no_character_of_a_blocking_match_is_sent(before, match, data):
    result = streamed(data.draw, BLOCKING, cut(data.draw, f"{before}{match} and more"))
    assert before.startswith(streamed_text(result.client.body))
    assert events(result.client.body)[-1]["error"]["retract"] is True


@seeded
@given(
    text=st.lists(st.sampled_from(["word", "the", "12", "sk-", "[", "é🙂", "\\n", "Acmes", "a@"]), max_size=30).map(
        " ".join
    ),
    data=st.data(),
)
def test_a_stream_with_no_match_passes_byte_for_byte(text, data):
    body = b"".join(chat_stream(*cut(data.draw, text.replace("12", "12,"))))
    body = body.replace(b"\n", data.draw(st.sampled_from([b"\n", b"\r\n", b"\r"])))
    assert play(MASKING, PROMPT, tuple(cut(data.draw, body))).client.body == body


def held_after_each_delta(text):
    review = Review(MASKING.plan(MASKING.policy().default, Traffic.MODEL))
    dialect = OpenAIChat("", {}, {})
    stream = Stream(Sse(1 << 20), lambda frame: dialect.read_event(frame.value[0], ""), review)
    waiting = []
    for delta in every(4, text):
        waiting.append(len(delta))
        stream.feed(chat_chunk(delta))
        del waiting[: len(events(stream.output()))]
        yield sum(waiting)


@pytest.mark.parametrize("source", ["own", "public"])
def test_ordinary_prose_is_barely_held(source):
    prose = ["The harbour was quiet that morning, and nobody expected the ferry before nine. She waited anyway."]
    if source == "public":
        prose = [row["text"] for row in rows("benign.jsonl") if row["kind"] == "answer"]
    held = sorted(size for text in prose for size in held_after_each_delta(text))
    print(f"median {statistics.median(held)}, p99 {held[len(held) * 99 // 100]}, of {len(held)} deltas")
    assert statistics.median(held) <= 8
    assert held[len(held) * 99 // 100] <= 64
