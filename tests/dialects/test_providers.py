"""Where providers differ from OpenAI's Chat and Anthropic's Messages, and what those two keep or batch."""

import json

import pytest

from tests.support.model_apis import COMPLETIONS, completion, completion_stream
from tests.support.play import (
    CHAT,
    MESSAGES,
    anthropic_answer,
    chat,
    chat_answer,
    chat_chunk,
    chat_stream,
    deltas,
    events,
    every,
    play,
    tool_turn,
)
from tests.support.readings import EMAIL, INBOUND, MASKING, conversation, dialect_at
from tests.support.recordings import denying

ASK = chat("hello")


def call(name, arguments, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


def test_content_may_change_between_parts_and_a_string():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    stream = chat_stream(
        {"content": [thinking("ann.l")]},
        {"content": [thinking("ee@example.org"), {"type": "text", "text": "kim.l"}]},
        "ee@example.org",
    )
    assert [delta["content"] for delta in deltas(play(MASKING, ASK, stream).client.body)[1:4]] == [
        [thinking("[EMAIL]")],
        [thinking(""), {"type": "text", "text": "[EMAIL]"}],
        "",
    ]


def test_the_answer_so_far_does_not_give_away_half_a_match():
    def chunk(delta, so_far, finish=None):
        return chat_chunk(delta, finish, message={"role": "assistant", "content": so_far})

    stream = chunk("kim.l", "kim.l"), chunk("ee@example.org ", f"{EMAIL} "), chunk("ok", f"{EMAIL} ok", "stop")
    body = play(MASKING, ASK, stream).client.body
    assert b"kim" not in body
    assert events(body)[-1]["choices"][0]["message"]["content"] == "[EMAIL] ok"


@pytest.mark.parametrize(
    ("pieces", "calls"),
    [
        ([call("ls", "{}", id=""), call("rm", "{}", id=""), call("rm", "{}", id="")], ["ls", "rm", "rm"]),
        ([call("ls", '{"a', id="1"), call("ls", "", id="1"), call("ls", '":1}', id="2")], ["ls"]),
        ([{"tool_calls": [{"id": "1", "function": {"name": "ls"}}]}, call(None, "{}")], ["ls"]),
    ],
)
def test_each_call_is_one_channel_that_knows_its_tool(pieces, calls):
    dialect = dialect_at(CHAT)
    found = [s for event in events(b"".join(chat_stream(*pieces))) for s in dialect.read_event(event, "").segments]
    assert [tool for _, tool in dict.fromkeys((segment.channel, segment.tool) for segment in found)] == calls


def test_parallel_calls_with_one_id_are_no_loop():
    turns = [tool_turn("get", {"city": city}, "sunny", "") for city in "abcd"]
    calls = {"role": "assistant", "tool_calls": [turn[0]["tool_calls"][0] for turn in turns]}
    assert play({}, chat("go", calls, *(turn[1] for turn in turns)), chat_answer("ok")).refusal is None


@pytest.mark.parametrize(
    "body",
    [
        {"detail": f"bad input: {EMAIL}"},
        {"error": {"code": "tool_use_failed", "failed_generation": EMAIL}},
        chat_answer(executed_tools=[{"type": "python", "code": EMAIL}]),
        {"object": "list", "data": [completion(EMAIL, logprobs={"content": [{"token": "kim"}]})]},
        {"object": "list", "data": [{"role": "user", "content_parts": [{"type": "text", "text": EMAIL}]}]},
    ],
)
def test_errors_and_stored_completions_are_masked(body):
    received = play(MASKING, ASK, body).client.body
    assert b"[EMAIL]" in received and b"kim" not in received


@pytest.mark.parametrize(
    "request_body",
    [
        chat({"role": "tool", "tool_call_id": "c", "content": {"id": EMAIL}}),
        chat({"role": "assistant", "content": [{"type": "reasoning.text", "text": EMAIL}]}, "go"),
        chat({"role": "assistant", "thinking_blocks": [{"type": "thinking", "thinking": EMAIL}]}, "go"),
        chat("go", tools=[{"function": {"parameters": {"properties": {"usage": {"description": EMAIL}}}}}]),
    ],
)
def test_text_under_an_unlucky_name_is_masked(request_body):
    sent = play(MASKING, request_body, chat_answer("ok")).upstream.body
    assert b"[EMAIL]" in sent and b"kim" not in sent


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        (CHAT, {"provider": {"only": ["auto"]}, "web_search_options": {"search_context_size": "auto"}}),
        (CHAT, {"data_sources": [{"parameters": {"authentication": {"type": "api_key", "key": "auto"}}}]}),
        (MESSAGES, {"mcp_servers": [{"name": "auto", "url": "https://m.example/auto"}], "speed": "auto"}),
        (MESSAGES, {"tools": [{"type": "mcp_toolset", "mcp_server_name": "auto", "allowed_callers": ["auto"]}]}),
    ],
)
def test_settings_and_credentials_are_left_alone(path, settings):
    body = chat("hello", **settings)
    assert json.loads(play(denying(["auto"], *INBOUND), body, {}, path=path).upstream.body) == body


@pytest.mark.parametrize(
    "event",
    [
        {"choices": [], "usage": {"prompt_tokens": 4, "completion_tokens": 5}},
        {"choices": [], "x_groq": {"usage": {"total_tokens": 9}}},
        {"choices": [{"delta": {}, "usage": {"total_tokens": 9}}]},
    ],
)
def test_usage_is_found_where_each_provider_puts_it(event):
    assert dialect_at(CHAT).read_event(event, "").tokens == 9


def test_completions_mask_across_chunks_and_drop_what_spells_the_text():
    body = play(MASKING, {"prompt": "p"}, completion_stream(*every(3, f"to {EMAIL}.")), path=COMPLETIONS).client.body
    assert "".join(event["choices"][0]["text"] for event in events(body)) == "to [EMAIL]."
    answer = completion(EMAIL, logprobs={"tokens": ["kim"], "top_logprobs": [{"kim": -1}]}, token_ids=[7])
    received = json.loads(play(MASKING, {"prompt": "p"}, answer, path=COMPLETIONS).client.body)
    assert received == completion("[EMAIL]", token_ids=None)


def test_a_batch_is_counted_by_its_longest_conversation_and_its_results_are_masked():
    requests = [{"custom_id": "a", "params": chat("a")}, {"custom_id": "b", "params": chat("a", "b", "c")}]
    assert conversation("/v1/messages/batches", {"requests": requests}).message_count == 3
    line = json.dumps({"custom_id": "a", "result": {"message": anthropic_answer({"type": "text", "text": EMAIL})}})
    path, binary = "/v1/messages/batches/b/results", {"content-type": "application/binary"}
    body = play(MASKING, None, f"{line}\n{line}\n".encode(), path=path, response_headers=binary).client.body
    assert [*map(json.loads, body.splitlines())] == [json.loads(line.replace(EMAIL, "[EMAIL]"))] * 2


THOUGHT = {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm", "signature": "s"}]}
ADAPTIVE = {"type": "adaptive"}


def test_after_masking_the_provider_may_drop_thinking_that_no_longer_fits():
    body = chat(EMAIL, THOUGHT, "go", model="claude-x", thinking=ADAPTIVE)
    sent = play(MASKING, body, {}, path=MESSAGES, headers={"anthropic-beta": "own"}).upstream
    assert json.loads(sent.body)["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert json.loads(sent.body)["messages"][1] == THOUGHT
    assert sent.headers["anthropic-beta"] == "own,thinking-binding-controls-2026-08-01"


@pytest.mark.parametrize(
    "body",
    [
        chat("clean", THOUGHT, "go", model="claude-x", thinking=ADAPTIVE),
        chat(EMAIL, model="claude-x", thinking=ADAPTIVE),
        chat(EMAIL, THOUGHT, "go", model="glm", thinking=ADAPTIVE),
        chat(EMAIL, THOUGHT, "go", model="claude-x", thinking={"type": "disabled"}),
        chat(EMAIL, THOUGHT, "go", model="claude-x", thinking=ADAPTIVE | {"block_binding": {}}),
    ],
)
def test_otherwise_the_thinking_settings_stay_as_they_are(body):
    sent = play(MASKING, body, {}, path=MESSAGES).upstream
    assert json.loads(sent.body)["thinking"] == body["thinking"]
    assert "anthropic-beta" not in sent.headers
