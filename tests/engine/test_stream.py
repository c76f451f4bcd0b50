import json

import pytest

from extproc.checks import Check, register
from tests.support.play import (
    AWS_KEY,
    CARD,
    DONE,
    MESSAGES,
    SSN,
    anthropic_block,
    anthropic_stream,
    call_deltas,
    chat,
    chat_answer,
    chat_chunk,
    chat_stream,
    control,
    deltas,
    events,
    every,
    play,
    policy,
    streamed_arguments,
    streamed_text,
    tool_turn,
)
from tests.support.upstream import sse

MASK = policy(control("pii", "output", "redact"), control("secrets", "output", "redact"))


@register
class Brittle(Check):
    name, label, description = "test_brittle", "Brittle", "Raises on one word."
    reports_spans, max_match = True, 4

    def scan(self, text, stage, context):
        if "boom" in text:
            raise RuntimeError(text)
        return []


def through(*frames, rules=MASK, request=None, **options):
    return play(rules, request or chat("hi"), frames, **options)


def test_choices_and_tool_calls_are_separate_channels():
    first, second = call_deltas("a", '{"x":"kim.l', 'ee@example.org"}'), call_deltas("b", '{"y":"', 'z"}', index=1)
    mixed = [delta for pair in zip(first, second, strict=True) for delta in pair]
    body = through(
        chat_chunk("write to kim.l"),
        chat_chunk("ee@", index=1),
        chat_chunk("ee@example.org today"),
        *map(chat_chunk, mixed),
    ).client.body
    assert (streamed_text(body), streamed_text(body, index=1)) == ("write to [EMAIL] today", "ee@")
    assert (streamed_arguments(body), streamed_arguments(body, 1)) == ('{"x":"[EMAIL]"}', '{"y":"z"}')


def test_the_tail_of_the_reasoning_does_not_hold_up_the_answer():
    result = through(chat_chunk({"reasoning": "so it is fine"}), *[chat_chunk("Yes, ")] * 30, chat_chunk({}, "stop"))
    assert len(result.client.chunks) > 20


def test_an_upstream_that_ends_mid_key_leaks_none_of_it():
    opening = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEowIBAAKCAQEAx7" + "Qm9keQ" * 8
    body = through(*map(chat_chunk, every(9, f"Here: {opening}")), chat_chunk(AWS_KEY)[:-9]).client.body
    assert streamed_text(body) == "Here: [REDACTED]"
    assert b"AKIA" not in body


def test_a_field_never_seen_before_is_a_channel_too():
    body = through(chat_chunk({"musings": SSN[:5]}), chat_chunk({"musings": SSN[5:]}, aside=SSN)).client.body
    assert streamed_text(body, "musings") == "[US_SSN]"
    assert SSN.encode() not in body


def test_structured_output_stays_json():
    request = chat("hi", response_format={"type": "json_object"})
    body = through(*chat_stream(*every(3, f'[{CARD}, {{"a": "{SSN}"}}]')), request=request).client.body
    assert json.loads(streamed_text(body)) == ["[CREDIT_CARD]", {"a": "[US_SSN]"}]


def test_logprobs_never_spell_what_is_masked():
    def chunk(token, other="x"):
        return chat_chunk(token, logprobs={"content": [{"token": token, "top_logprobs": [{"token": other}]}]})

    body = through(chunk("Hi, "), chunk("oh, ", SSN), chunk(SSN[:4]), chunk(SSN[4:]), chunk(", bye.")).client.body
    assert [bool(event["choices"][0]["logprobs"]) for event in events(body)] == [True, False, False, False, True]


def test_citations_point_at_the_same_words():
    text = "Ask kim.lee@example.org about otters."
    note = [{"url_citation": {"start_index": text.index("otters"), "end_index": len(text) - 1}}]
    body = through(*map(chat_chunk, every(5, text)), chat_chunk({"annotations": note}, "stop")).client.body
    whole = json.loads(play(MASK, chat("hi"), chat_answer(text, annotations=note)).client.body)
    for holder in (deltas(body)[-1], whole["choices"][0]["message"]):
        span = holder["annotations"][0]["url_citation"]
        assert streamed_text(body)[span["start_index"] : span["end_index"]] == "otters"


def test_many_chunks_and_copies_make_one_decision():
    frames = [chat_chunk(piece, text=piece) for piece in every(4, f"{SSN} and a@example.org")]
    (decision,) = through(*frames).report.decisions
    assert (decision.match_count, decision.categories) == (2, ("US_SSN", "EMAIL"))


@pytest.mark.parametrize(
    "rules", [policy(control("pii", "output", "flag")), policy(control("pii", "output", "block"), mode="monitor_only")]
)
def test_what_only_watches_holds_nothing(rules):
    chunks = tuple(every(7, b"".join(chat_stream(*every(2, SSN)))))
    result = play(rules, chat("hi"), chunks)
    assert tuple(result.client.chunks) == chunks
    assert [each.check for each in result.report.decisions] == ["pii"]


def test_a_local_check_that_raises_lets_nothing_past_it(caplog):
    result = through(
        *chat_stream("fine so far, ", "bo", "om"), rules=policy(control("test_brittle", "output", "redact"))
    )
    assert "bo" not in streamed_text(result.client.body)
    assert events(result.client.body)[-1]["error"]["retract"] is True
    assert [(each.outcome, each.detail) for each in result.report.decisions] == [
        ("not_evaluated", "the check raised RuntimeError")
    ]


SOURCE = "The otter is a playful mammal that lives near rivers and coasts, and feeds mostly on fish and shellfish."
GROUNDED = policy(control("groundedness", "output", "block", min_words=5))


def test_a_check_of_the_whole_answer_lets_text_flow_and_holds_the_ending():
    request = chat("otters?", *tool_turn("search", {}, SOURCE))
    invented = "Otters were first bred on the moon by a family of retired accountants."
    frames = chat_stream(*every(9, invented), *call_deltas("post", "{}"))
    body = through(*frames, rules=GROUNDED, request=request).client.body
    assert streamed_text(body) == invented
    assert events(body)[-1]["error"]["guardrail"]["categories"] == ["UNGROUNDED"]
    assert DONE not in body and b'"stop"' not in body
    frames = chat_stream(*every(9, SOURCE))
    assert through(*frames, rules=GROUNDED, request=request).client.body == b"".join(frames)


def test_a_tool_call_is_not_complete_before_the_last_verdict():
    frames = anthropic_stream(
        anthropic_block(0, {"type": "tool_use", "id": "t", "name": "post", "input": {}}, "partial_json", "{}"),
        anthropic_block(1, {"type": "text", "text": ""}, "text", "Nothing at all was ever retrieved for this one."),
    )
    shapes = [event["type"] for event in events(through(*frames, rules=GROUNDED, path=MESSAGES).client.body)]
    assert shapes == ["message_start", "content_block_start", "content_block_delta", "error"]


def test_a_generic_stream_is_joined_by_field_and_retracted_in_two_events():
    frames = [sse({"type": "answer", "answer": piece}) for piece in every(4, f"It is {SSN}.")]
    assert "".join(each["answer"] for each in events(through(*frames, path="/ask").client.body)) == "It is [US_SSN]."
    blocking = policy(control("pii", "output", "block"), block_message="No.")
    assert events(through(*frames, rules=blocking, path="/ask").client.body)[-2:] == [
        {
            "type": "guardrail",
            "guardrail": {"stage": "output", "categories": ["US_SSN"], "checks": ["pii"]},
            "retract": True,
        },
        {"type": "error", "error": "No."},
    ]


@pytest.mark.parametrize(
    ("content_type", "frames", "expected"),
    [
        ("text/plain", (b"\xc3", b"\xa9 536-2", b"2-8471!"), "é [US_SSN]!"),
        ("text/event-stream", (b"data: a 536-2\n\n", b"data: 2-8471\n\n"), "data: a [US_SSN]\n\ndata: \n\n"),
        (
            "text/event-stream",
            (b"data: 536-\n\ndata: 22\n\n", b"data: -8471\n\n"),
            "data: [US_SSN]\n\ndata: \n\ndata: \n\n",
        ),
        ("application/x-ndjson", (b'{"r":"536-2"}\n{"r', b'":"2-8471"}\n'), '{"r":"[US_SSN]"}\n{"r":""}\n'),
        ("text/event-stream", (b'{"error":\n "536-22-8471"}',), '{"error":"[US_SSN]"}'),
        (
            "text/event-stream",
            (b'id: 1\r\ndata: {"a":\r\ndata: "536-22-8471"}\r\n\r\n',),
            'id: 1\ndata: {"a":"[US_SSN]"}\r\n\r\n',
        ),
    ],
)
def test_other_framings(content_type, frames, expected):
    result = through(*frames, path="/ask", response_headers={"content-type": content_type})
    assert result.client.body.decode() == expected


def test_a_stream_under_the_wrong_content_type_is_still_a_stream():
    chunks = every(3, b"".join(chat_stream(*every(4, SSN))))
    assert streamed_text(through(*chunks, response_headers={"content-type": ""}).client.body) == "[US_SSN]"


def test_geminis_finish_reason_on_every_chunk_does_not_end_the_text():
    chunks = [{"content": {"parts": [{"text": piece}]}, "finishReason": "STOP"} for piece in every(4, f"is {SSN}")]
    frames = tuple(sse({"candidates": [chunk]}) for chunk in chunks)
    body = play(MASK, {"contents": []}, frames, path="/v1/models/m:streamGenerateContent?alt=sse").client.body
    assert "".join(event["candidates"][0]["content"]["parts"][0]["text"] for event in events(body)) == "is [US_SSN]"
