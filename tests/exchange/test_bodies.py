"""Bodies as they really come: odd JSON, compressed, too large, or not text."""

import gzip
import json
import random
import zlib
from compression import zstd

import brotli
import pytest

from extproc.dialects.document import TooLarge
from extproc.exchange.commands import SendBody
from extproc.exchange.encoding import inflater_for
from extproc.exchange.exchange import Exchange
from tests.support.play import (
    AWS_KEY,
    CHAT,
    MESSAGES,
    SSN,
    chat,
    chat_answer,
    chat_stream,
    control,
    every,
    play,
    policy,
    runtime_for,
    streamed_text,
    tool_turn,
    user,
)

MASK = policy(control("pii", ["input", "tool_result", "output"], "redact"), control("secrets", "input", "redact"))
PROMPT = json.dumps(chat(SSN)).encode()
CODINGS = {
    "gzip": gzip.compress,
    "GZIP": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "deflate": zlib.compress,
    "Deflate": lambda data: zlib.compress(data, wbits=-15),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
    "gzip, br": lambda data: brotli.compress(gzip.compress(data)),
}


def error(result):
    return result.refusal.status, json.loads(result.refusal.body)["error"]["code"]


@pytest.mark.parametrize(
    "path", ["/openai/v1/chat/completions?a=1", f"{CHAT}/", "//V1/Chat/%63ompletions", f"{MESSAGES}?beta=true"]
)
def test_a_path_is_known_in_any_spelling_and_read_whatever_its_content_type(path):
    result = play({}, PROMPT, path=path, headers={"content-type": "image/png"})
    assert result.report.dialect != "generic" and b"[US_SSN_" in result.upstream.body


def test_values_that_strict_parsers_refuse_are_forwarded_unchanged():
    odd = b'"a":NaN,"b":123456789012345678901234567890,"c":0.10000000000000000001,"d":1e400,"e":"\\ud83d"'
    result = play(MASK, b'{%b,"messages":[{"role":"user","content":"\\ud83d %b"}]}' % (odd, SSN.encode()))
    assert result.upstream.body == b'{%b,"messages":[{"role":"user","content":"\\ud83d [US_SSN]"}]}' % odd
    assert result.upstream.headers["content-length"] == str(len(result.upstream.body))


def test_a_key_twice_forwards_only_what_was_scanned():
    result = play(MASK, b'{"messages":[{"role":"user","content":"%b","content":"hi"}]}' % SSN.encode())
    assert result.upstream.body == b'{"messages":[{"role":"user","content":"hi"}]}'
    frame = b'data: {"choices":[{"delta":{"content":"%b","content":"hi"}}]}\n\n' % SSN.encode()
    assert play(MASK, chat("hi"), (frame,)).client.body == b'data: {"choices":[{"delta":{"content":"hi"}}]}\n\n'


def test_earlier_arguments_are_masked_and_still_parse():
    turn = tool_turn("mail", {"to": "kim@example.org", "password": "hunter2x9"}, "sent")
    function = turn[0]["tool_calls"][0]["function"]
    function["arguments"] = function["arguments"].replace("@", "\\u0040")
    sent = json.loads(play(MASK, chat("go", *turn)).upstream.body)["messages"][1]["tool_calls"][0]["function"]
    assert json.loads(sent["arguments"]) == {"to": "[EMAIL]", "password": "[REDACTED]"}


def test_opaque_fields_are_left_alone():
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,a+/{AWS_KEY}/+a"}}
    body = json.dumps(chat(user([image]), signature=AWS_KEY), indent=3).encode()
    assert play(MASK, body).upstream.body == body


@pytest.mark.parametrize(
    "body", [b'{"messages": [', b"\xff\xfe\xfa", b"[" * 100_000, b'{"a":NaN,"b":' + b"[" * 500 + b"]" * 500 + b"}"]
)
@pytest.mark.parametrize("path", [CHAT, MESSAGES])
def test_an_unreadable_request_is_refused_but_passes_in_monitor_mode(body, path):
    assert error(play(MASK, body, path=path)) == (400, "unreadable_request")
    watched = play(MASK | {"mode": "monitor_only"}, body, path=path)
    assert (watched.upstream.body, watched.report.outcome) == (body, "not_evaluated")


@pytest.mark.parametrize(
    "body", [[SSN], SSN, {"messages": SSN}, {"messages": [[SSN]]}, {"messages": [{"role": [], "x": SSN}]}]
)
def test_an_unexpected_shape_is_scanned_string_by_string(body):
    result = play(MASK, body, chat_answer("ok"))
    assert result.upstream.body == json.dumps(body, separators=(",", ":")).replace(SSN, "[US_SSN]").encode()
    assert result.client.headers["x-ace-multi-agent-depth"] == "0"


@pytest.mark.parametrize("coding", CODINGS)
def test_compressed_bodies_are_guarded(coding):
    squeeze, headers = CODINGS[coding], {"content-encoding": coding}
    frames = tuple(every(5, squeeze(b"".join(chat_stream(*every(3, SSN))))))
    result = play(MASK, squeeze(PROMPT), frames, headers=headers, response_headers=headers)
    assert json.loads(result.upstream.body) == chat("[US_SSN]")
    assert streamed_text(result.client.body) == "[US_SSN]"
    assert "content-encoding" not in result.upstream.headers | result.client.headers
    clean = squeeze(json.dumps(chat("hi")).encode())
    result = play(MASK, clean, headers=headers)
    assert (result.upstream.body, result.upstream.headers["content-encoding"]) == (clean, coding)
    assert error(play(MASK, squeeze(PROMPT)[:-6], headers=headers)) == (400, "unreadable_request")


@pytest.mark.parametrize(("coding", "member"), [("gzip", 7), ("zstd", 7), ("gzip", 99_999), ("br", 99_999)])
def test_a_compressed_body_of_any_members_is_inflated_whole_and_up_to_the_limit(coding, member):
    plain = random.Random(0).randbytes(40_000).hex().encode()
    packed = b"".join(map(CODINGS[coding], every(member, plain)))
    inflater = inflater_for(coding)
    assert inflater.feed(packed, len(plain)) == plain
    inflater.finish()
    with pytest.raises(TooLarge):
        inflater_for(coding).feed(packed, len(plain) - 1)


@pytest.mark.parametrize("coding", ["gzip", "br", "zstd"])
def test_a_small_body_that_inflates_past_the_limit(coding):
    runtime = runtime_for(MASK, max_body_bytes=100_000)
    bomb = CODINGS[coding](b" " * 20_000_000)
    assert error(play(runtime, bomb, headers={"content-encoding": coding})) == (413, "request_too_large")
    assert runtime.buffered_bytes == 0


def test_the_limit_holds_in_both_directions():
    runtime = runtime_for(MASK, max_body_bytes=500)
    assert error(play(runtime, (b"x" * 300, b"x" * 300))) == (413, "request_too_large")
    assert error(play(runtime, chat("hi"), chat_answer("x" * 600))) == (502, "response_too_large")
    assert b'"retract":true' in play(runtime, chat("hi"), (b"data: " + b"x" * 600,)).client.body
    watched = play(runtime_for(MASK | {"mode": "monitor_only"}, max_body_bytes=500), (b"x" * 300,) * 3)
    assert (watched.upstream.body, watched.report.outcome) == (b"x" * 900, "not_evaluated")


def test_past_the_limit_of_buffered_bytes_a_new_request_gets_503():
    runtime = runtime_for(MASK, max_buffered_bytes=10)
    runtime.buffered_bytes = 11
    result = play(runtime, PROMPT)
    assert (error(result), result.refusal.headers["retry-after"]) == ((503, "overloaded"), "1")


def test_a_large_body_is_guarded_the_same():
    text = "plain words here. " * 60_000
    result = play(MASK, chat(f"{text}\\n{SSN}"), chat_answer(f"{text}é\u200b{SSN}"))
    assert json.loads(result.upstream.body) == chat(f"{text}\\n[US_SSN]")
    assert SSN.encode() not in result.client.body


@pytest.mark.parametrize(
    ("content_type", "body", "expected"),
    [
        (
            "application/json",
            b'{"id":"536-22-8471","password":"hunter2x9"}',
            b'{"id":"[US_SSN]","password":"[REDACTED]"}',
        ),
        ("text/plain", b"\xe9 536-22-8471", b"\xe9 [US_SSN]"),
        ("application/x-www-form-urlencoded", b"to=kim%40example.org&n=1", b"to=%5BEMAIL%5D&n=1"),
    ],
)
def test_text_on_an_unknown_path(content_type, body, expected):
    assert play(MASK, body, path="/x", headers={"content-type": content_type}).upstream.body == expected
    untouched = play({}, body, path="/x", headers={"content-type": content_type})
    assert untouched.upstream.body == body


def test_fail_open_decides_for_what_is_not_text():
    upload = {"path": "/v1/files", "headers": {"content-type": "multipart/form-data; boundary=x"}}
    result = play(MASK, b"\0\1", **upload)
    assert (result.upstream.body, result.report.outcome) == (b"\0\1", "not_evaluated")
    assert error(play(MASK | {"fail_open": False}, b"\0\1", **upload)) == (403, "request_blocked")


def test_routes():
    rules = MASK | {"routes": [{"path": "/raw/*", "dialect": "none"}, {"path": "/Ask", "dialect": "anthropic"}]}
    left = play(rules, PROMPT, path=f"/raw{CHAT}")
    assert (left.upstream.body, left.report.outcome) == (PROMPT, "not_evaluated")
    assert play(rules, PROMPT, path="/ask/?x=1").report.dialect == "anthropic"


def test_a_signed_request_is_refused_rather_than_broken():
    signed = {"authorization": "AWS4-HMAC-SHA256 Credential=x/y", "accept-encoding": "gzip"}
    assert b"SigV4" in play(MASK, PROMPT, headers=signed).refusal.body
    assert play(MASK, chat("hi"), headers=signed).upstream.headers["accept-encoding"] == "gzip"


@pytest.mark.parametrize("mode", ["scan_all", "monitor_only"])
def test_a_request_that_stalls_for_a_minute_gives_up_its_buffer(mode):
    runtime = runtime_for(MASK | {"mode": mode})
    exchange = Exchange(runtime, {":method": "POST", ":path": CHAT}, {})
    exchange.begin_request(False)
    for piece in (PROMPT[:9], PROMPT[9:20]):
        exchange.request.body(piece, False)
        for _ in range(119):
            exchange.tick()
    assert (runtime.buffered_bytes, list(exchange.commands)) == (20, [])
    exchange.tick()
    last = exchange.commands[-1]
    assert last.status == 408 if mode == "scan_all" else last == SendBody(0, PROMPT[:20], False)
    assert runtime.buffered_bytes == 0
