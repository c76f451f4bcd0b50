"""Known faults of guardrails that belong to no one part: each is tried on every dialect, or in both directions."""

import gzip
import json
import tracemalloc

import pytest

from benchmarks.wires import MESSAGES_ROUTE, WIRES
from tests.support.keys import encoded, url_safe
from tests.support.play import (
    AWS_KEY,
    SSN,
    call_deltas,
    chat,
    chat_answer,
    chat_chunk,
    chat_stream,
    control,
    every,
    play,
    policy,
    runtime_for,
    streamed_text,
)

MASK = policy(control("pii", ["input", "tool_result", "output"], "redact"), routes=[MESSAGES_ROUTE])
MASKING, WATCHING, BUILT_IN = runtime_for(MASK), runtime_for(MASK | {"mode": "monitor_only"}), runtime_for()
JWT = ".".join([encoded('{"alg":"HS256","typ":"JWT"}'), encoded('{"sub":"1234567890","name":"Kim"}'), url_safe(43)])
GZIP = {"content-encoding": "gzip"}


def oddly_spaced(document):
    document = json.loads(document) if isinstance(document, bytes) else document
    return b" \r\n%b\t\n" % json.dumps(document, indent="\t ", separators=(" ,", "  : ")).encode()


def outcomes(result):
    return {(decision.check, decision.outcome) for decision in result.report.decisions}


@pytest.mark.parametrize("form", ["/gateway{}", "{}?api-version=1", "{}/"])
@pytest.mark.parametrize("dialect", sorted(WIRES.keys() - {"messages"}))
def test_a_number_is_masked_on_every_dialects_path(dialect, form):
    wire = WIRES[dialect]
    result = play(MASKING, wire.request([f"mine is {SSN}"]), path=form.format(wire.path))
    assert result.report.dialect == dialect
    assert b"mine is [US_SSN]" in result.upstream.body


@pytest.mark.parametrize(("runtime", "text"), [(WATCHING, SSN), (WATCHING, "é/"), (MASKING, "é/")])
@pytest.mark.parametrize("dialect", WIRES)
def test_odd_spacing_survives_wherever_nothing_is_masked(dialect, runtime, text):
    wire = WIRES[dialect]
    request, answer = oddly_spaced(wire.request([text])), oddly_spaced(wire.answer(text) if wire.answer else {})
    result = play(runtime, request, answer, path=wire.path)
    assert (result.upstream.body, result.client.body) == (request, answer)
    assert bool(result.report.decisions) == (text == SSN)


@pytest.mark.parametrize("value", ["4242 4242 4242 4242", JWT])
def test_a_test_card_or_jwt_that_the_model_writes_into_a_file_is_untouched_and_flagged(value):
    frames = chat_stream(*call_deltas("write", *every(5, json.dumps({"content": f"FIXTURE = '{value}'\n"}))))
    result = play(BUILT_IN, chat("write a test"), frames)
    assert (result.client.body, result.report.outcome) == (b"".join(frames), "flagged")


def test_an_oauth_token_reply_is_untouched_and_flagged():
    reply = json.dumps({"access_token": JWT, "token_type": "Bearer", "expires_in": 3600}).encode()
    form = {"content-type": "application/x-www-form-urlencoded"}
    result = play(BUILT_IN, b"grant_type=client_credentials", reply, path="/oauth/token", headers=form)
    assert (result.client.body, outcomes(result)) == (reply, {("secrets", "flagged")})


def test_a_file_that_is_read_and_written_back_over_mcp_is_untouched_and_flagged():
    mcp, file = WIRES["mcp"], f'[aws]\nkey = "{AWS_KEY}"\n'
    for asked, answered in (("a.toml", file), (file, "written")):
        request, answer = oddly_spaced(mcp.request([asked])), oddly_spaced(mcp.answer(answered))
        result = play(BUILT_IN, request, answer, path=mcp.path)
        assert (result.upstream.body, result.client.body) == (request, answer)
        assert outcomes(result) == {("secrets", "flagged")}


def test_an_error_that_comes_in_gzip_is_masked_and_its_headers_agree():
    body = gzip.compress(json.dumps({"error": {"message": f"bad value {SSN}"}}).encode())
    headers = GZIP | {":status": "400", "content-length": str(len(body))}
    sent = play(MASKING, chat("hi"), body, response_headers=headers).client
    assert json.loads(sent.body) == {"error": {"message": "bad value [US_SSN]"}}
    assert (sent.headers["content-length"], sent.headers.get("content-encoding")) == (str(len(sent.body)), None)


def test_a_gzip_stream_that_is_only_watched_is_read_and_stays_in_gzip():
    body = gzip.compress(b"".join(chat_stream(*every(3, SSN))))
    result = play(WATCHING, chat("hi"), tuple(every(7, body)), response_headers=GZIP)
    assert (result.client.body, result.client.headers["content-encoding"]) == (body, "gzip")
    assert [decision.check for decision in result.report.decisions] == ["pii"]


@pytest.mark.parametrize("streamed", [False, True])
def test_values_that_strict_parsers_refuse_survive_in_an_answer(streamed):
    odd = b'"a":NaN,"b":123456789012345678901234567890,"c":"\\ud83d"'
    body = (chat_chunk(SSN) if streamed else json.dumps(chat_answer(SSN)).encode()).replace(b"{", b"{%b," % odd, 1)
    sent = play(MASKING, chat("hi"), (body,) if streamed else body).client.body
    assert odd in sent and b"[US_SSN]" in sent


def test_an_event_100_000_deep_is_scanned_as_text():
    deep = b"data: %b\n\n" % (b"[" * 100_000 + b'"%b"' % SSN.encode() + b"]" * 100_000)
    sent = play(MASKING, chat("hi"), (chat_chunk("fine "), deep)).client.body
    assert streamed_text(sent) == "fine " and SSN.encode() not in sent and b"[US_SSN]" in sent


def test_a_gzip_bomb_is_refused_in_bounded_memory_in_each_direction():
    runtime, bomb = runtime_for(MASK, max_body_bytes=1 << 20), gzip.compress(b" " * (1 << 20)) * 500
    play(runtime, chat("warm up"), chat_stream("warm up"))
    tracemalloc.start()
    try:
        request = play(runtime, bomb, headers=GZIP)
        answer = play(runtime, chat("hi"), bomb, response_headers=GZIP)
        stream = play(runtime, chat("hi"), (bomb,), response_headers=GZIP)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (request.refusal.status, answer.refusal.status) == (413, 502)
    assert b'"retract":true' in stream.client.body
    assert peak < 16 << 20
