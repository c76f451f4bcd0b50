"""The official OpenAI and Anthropic SDKs, unmodified, through Envoy."""

import json

import anthropic
import openai
import pytest

from tests.support.client import Call, post
from tests.support.play import (
    AWS_KEY,
    CHAT,
    MESSAGES,
    SSN,
    anthropic_answer,
    anthropic_block,
    anthropic_stream,
    anthropic_text,
    call_deltas,
    chat,
    chat_answer,
    chat_stream,
    control,
    every,
    policy,
    tool_turn,
    user,
)
from tests.support.stack import eventually
from tests.support.upstream import Gate, stream, whole

MASK = policy(control("pii", ["input", "output"], "redact"))
BLOCK = policy(control("secrets", ["input", "output"], "block"), block_message="Not that.")
ANSWER = "write to kim.lee@example.org today"


class OpenAI:
    path, refusal = CHAT, openai.PermissionDeniedError
    answer = staticmethod(chat_answer)
    frames = staticmethod(chat_stream)

    def __init__(self, stack):
        self.client = openai.OpenAI(base_url=f"{stack.url}/v1", api_key="k")

    def ask(self, *messages):
        return self.client.chat.completions.create(**chat(*messages)).choices[0].message.content

    def stream(self, *messages):
        with self.client.chat.completions.stream(**chat(*messages)) as events:
            yield from (event.delta for event in events if event.type == "content.delta")

    @staticmethod
    def looping():
        return [user("go"), *(message for n in range(4) for message in tool_turn("ls", {}, "same", f"c{n}"))]


class Anthropic:
    path, refusal = MESSAGES, anthropic.BadRequestError
    frames = staticmethod(anthropic_text)

    def __init__(self, stack):
        self.client = anthropic.Anthropic(base_url=stack.url, api_key="k")

    @staticmethod
    def answer(text):
        return anthropic_answer({"type": "text", "text": text})

    def ask(self, *messages):
        return self.client.messages.create(**chat(*messages), max_tokens=9).content[0].text

    def stream(self, *messages):
        with self.client.messages.stream(**chat(*messages), max_tokens=9) as events:
            yield from events.text_stream

    @staticmethod
    def looping():
        return [user("go"), *(message for n in range(4) for message in anthropic_turn("ls", {}, "same", f"c{n}"))]


def anthropic_turn(name, arguments, result, call_id):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]},
        user([{"type": "tool_result", "tool_use_id": call_id, "content": result}]),
    ]


both = pytest.mark.parametrize("sdk", [OpenAI, Anthropic])


@both
def test_both_directions_are_masked(guarded, upstream, sdk):
    client = sdk(guarded(MASK))
    upstream.reply(whole(sdk.answer(ANSWER)), stream(*sdk.frames(*every(3, ANSWER))))
    assert client.ask(f"I am {SSN}") == "write to [EMAIL] today"
    assert upstream.last.json()["messages"] == [user("I am [US_SSN]")]
    assert upstream.last.headers["content-length"] == str(len(upstream.last.body))
    assert "".join(client.stream("hi")) == "write to [EMAIL] today"


@both
def test_a_refusal_reaches_no_upstream_and_is_not_retried(guarded, upstream, sdk):
    stack = guarded(BLOCK)
    before = stack.metric("guardrails_requests_total", outcome="blocked")
    with pytest.raises(sdk.refusal, match="Not that"):
        sdk(stack).ask(AWS_KEY)
    assert (upstream.requests, stack.metric("guardrails_requests_total", outcome="blocked")) == ([], before + 1)


@both
def test_a_whole_answer_is_refused(guarded, upstream, sdk):
    upstream.reply(whole(sdk.answer(AWS_KEY)))
    with pytest.raises(sdk.refusal, match="Not that"):
        sdk(guarded(BLOCK)).ask("hi")
    assert len(upstream.requests) == 1


@both
def test_a_halt_is_a_429_that_is_not_retried(guarded, upstream, sdk):
    stack = guarded()
    before = stack.metric("guardrails_requests_total", outcome="halted")
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="repeated 4x") as raised:
        sdk(stack).ask(*sdk.looping())
    assert raised.value.response.headers["x-ace-multi-agent-depth"] == "4"
    assert raised.value.response.headers["x-ace-multi-agent-halt"]
    assert (upstream.requests, stack.metric("guardrails_requests_total", outcome="halted")) == ([], before + 1)


def test_shadow_mode_only_sets_the_headers(guarded, upstream):
    reply = post(guarded({"loop": {"mode": "shadow"}}).url + CHAT, chat(*OpenAI.looping()))
    assert (reply.status, reply.headers["x-ace-multi-agent-depth"]) == (200, "4")
    assert reply.headers["x-ace-multi-agent-halt"]


@both
def test_a_retraction_raises_our_message_has_the_trailer_and_cancels_the_upstream(guarded, upstream, sdk):
    stack = guarded(BLOCK)
    frames = sdk.frames("Look: ", *every(5, f"{AWS_KEY} and so on"))
    upstream.default = stream(*frames[:-2], Gate(), *frames[-2:])
    seen = []
    with pytest.raises((openai.APIError, anthropic.APIStatusError), match="Not that") as raised:
        seen.extend(sdk(stack).stream("hi"))
    error = raised.value.body.get("error", raised.value.body)
    assert error["guardrail"] == {"stage": "output", "categories": ["AWS_ACCESS_KEY"], "checks": ["secrets"]}
    assert ("".join(seen), error["retract"], upstream.last.wait_cancelled()) == ("Look: ", True, True)
    reply = post(stack.url + sdk.path, chat("hi"))
    assert (reply.complete, reply.trailers) == (True, {"x-guardrails-retract": "secrets"})


@pytest.mark.parametrize(("text", "marked"), [("fine", {}), (AWS_KEY, {"x-guardrails-retract": "secrets"})])
def test_an_upstreams_own_trailers_end_the_text(guarded, upstream, text, marked):
    upstream.reply(stream(*chat_stream(text)[:-2], trailers={"x-usage": "3"}))
    reply = post(guarded(BLOCK).url + CHAT, chat("hi"))
    assert (reply.complete, reply.trailers) == (True, {"x-usage": "3"} | marked)
    assert (text in reply.text) != bool(marked)


@both
def test_when_the_upstream_pauses_only_the_tail_is_held(guarded, upstream, sdk):
    gate = Gate()
    frames = sdk.frames("Please write to kim.l", "ee@example.org today")
    position = next(n for n, frame in enumerate(frames) if b"ee@" in frame)
    upstream.reply(stream(*frames[:position], gate, *frames[position:]))
    pieces = filter(None, sdk(guarded(MASK)).stream("hi"))
    assert next(pieces) == "Please write to "
    gate.open()
    assert "".join(pieces) == "[EMAIL] today"


def test_an_agent_edits_a_file_whose_key_the_provider_never_sees(guarded, upstream):
    client = Anthropic(guarded()).client
    content = f'[aws]\nkey = "{AWS_KEY}"\n'
    history = [user("copy it"), *anthropic_turn("read", {"path": "a"}, content, "c1")]
    raw = {}

    def write_back(request):
        raw.update(content=request.json()["messages"][-1]["content"][0]["content"])
        call = {"type": "tool_use", "id": "c2", "name": "write", "input": {}}
        return stream(*anthropic_stream(anthropic_block(0, call, "partial_json", *every(4, json.dumps(raw)))))

    upstream.reply(write_back, whole(Anthropic.answer("done")))
    with client.messages.stream(**chat(*history), max_tokens=9) as events:
        (call,) = events.get_final_message().content
    assert call.input == {"content": content}
    client.messages.create(**chat(*history, *anthropic_turn("write", call.input, "ok", "c2")), max_tokens=9)
    first, second = (request.json()["messages"] for request in upstream.requests)
    assert second == [*first, *anthropic_turn("write", raw, "ok", "c2")]
    assert all(AWS_KEY.encode() not in request.body for request in upstream.requests)


def test_a_key_that_the_model_writes_into_a_file_is_untouched_and_flagged(guarded, upstream):
    stack = guarded()
    labels = {"stage": "output", "check": "secrets", "outcome": "flagged", "enforced": "true"}
    before = stack.metric("guardrails_decisions_total", **labels)
    frames = chat_stream(*call_deltas("write", *every(5, json.dumps({"content": AWS_KEY}))))
    upstream.reply(stream(*frames))
    assert post(stack.url + CHAT, chat("hi")).body == b"".join(frames)
    assert stack.metric("guardrails_decisions_total", **labels) == before + 1


def test_large_bodies(guarded, upstream):
    stack = guarded(MASK)
    filler = "many ordinary words. " * 300_000
    upstream.reply(whole(chat_answer(filler + SSN)), stream(*chat_stream(filler[:100_000] + " " + SSN)))
    assert OpenAI(stack).ask(filler + SSN) == filler + "[US_SSN]"
    assert upstream.last.json() == chat(filler + "[US_SSN]")
    assert "".join(OpenAI(stack).stream("hi")) == filler[:100_000] + " [US_SSN]"


@both
def test_bad_input_gets_an_error_in_the_callers_dialect(guarded, upstream, sdk):
    url = guarded().url + sdk.path
    reply = post(url, body=b'{"messages": [')
    assert (reply.status, reply.json()["error"]["code"]) == (400, "unreadable_request")
    assert ("type" in reply.json()) == (sdk is Anthropic)
    assert post(url, body=b" " * (33 << 20)).json()["error"]["code"] == "request_too_large"
    assert not upstream.requests
    assert post(url, chat("hi")).status == 200


def test_a_websocket_does_not_slip_past(guarded, upstream):
    upgrade = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    reply = Call(guarded().url + CHAT, method="GET", headers=upgrade).finish()
    assert (reply.status, reply.json()["error"]["code"], upstream.requests) == (426, "upgrade_not_guarded", [])


def test_a_canary_reaches_no_log_label_or_row(guarded, upstream):
    stack = guarded(policy(control("pii", ["input", "output"], "block") | {"name": "canary"}))
    key = "sk-canary-api-key"
    upstream.reply(stream(*chat_stream(*every(3, f"{SSN} x"))))
    replies = [
        post(stack.url + CHAT, body=body, headers={"authorization": f"Bearer {key}", "x-agent-id": SSN})
        for body in (json.dumps(chat("hi")), json.dumps(chat(SSN)), f'{{"a": "{SSN}')
    ]
    rows = eventually(lambda: (found := json.dumps(stack.api("events"))).count("canary") >= 2 and found)
    metrics = Call(f"{stack.admin_url}/metrics", method="GET").finish().text
    for text in (stack.logs, rows, metrics, *(reply.text for reply in replies)):
        assert SSN not in text and key not in text
