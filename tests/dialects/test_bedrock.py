import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.dialects.bedrock_converse import BedrockConverse
from extproc.dialects.bedrock_invoke import BedrockInvoke
from tests.support.aws import (
    CLAUDE,
    EVENT_STREAM,
    PROFILE,
    b64,
    chunk,
    converse_answer,
    converse_block,
    converse_stream,
    converse_text,
    cut,
    read_chunks,
    read_frames,
    turn,
)
from tests.support.play import AWS_KEY, SSN, control, every, play, policy, runtime_for

CONVERSE = f"/model/{quote(CLAUDE)}/converse"
INVOKE = f"/model/{quote(PROFILE, safe='')}/invoke"
STAGES = ["input", "retrieval", "tool_result", "output"]
MASKS = runtime_for(policy(control("pii", STAGES, "redact"), control("secrets", STAGES, "redact")))
HELLO = {"messages": [turn("user", "hello")]}
TEXT = "é🙂 write to kim.lee@example.org today"
MASKED = "é🙂 write to [EMAIL] today"


def converse(rules, request, response=None):
    return play(rules, request, response or converse_answer({"text": "ok"}), path=CONVERSE)


def streamed(rules, frames, request=HELLO, path=CONVERSE + "-stream"):
    return play(rules, request, tuple(frames), path=path, response_headers=EVENT_STREAM)


def deltas(body):
    return [payload["delta"] for name, payload in read_frames(body) if name == "contentBlockDelta"]


def tool_turns(name, arguments, *content, call_id="t1"):
    return [
        turn("assistant", {"toolUse": {"toolUseId": call_id, "name": name, "input": arguments}}),
        turn("user", {"toolResult": {"toolUseId": call_id, "content": list(content), "status": "success"}}),
    ]


@pytest.mark.parametrize(
    "path",
    [CONVERSE, f"/aws{CONVERSE}-stream/?a=b", f"/model/{PROFILE}/converse", INVOKE.replace("invoke", "converse")],
)
def test_every_text_of_a_converse_request_is_masked(path):
    request = {
        "system": [{"text": SSN}, {"guardContent": {"text": {"text": SSN}}}],
        "promptVariables": {"topic": {"text": SSN}},
        "toolConfig": {
            "tools": [{"toolSpec": {"name": "f", "description": SSN, "inputSchema": {"json": {"title": SSN}}}}]
        },
        "messages": [
            turn("user", SSN, {"searchResult": {"source": "s", "title": SSN, "content": [{"text": SSN}]}}),
            turn("assistant", {"reasoningContent": {"reasoningText": {"text": SSN}}}, {"novel": {"field": SSN}}),
            *tool_turns("f", {"id": SSN}, {"text": SSN}, {"json": {"status": SSN}}),
        ],
    }
    played = play(MASKS, request, converse_answer(), path=path)
    assert played.report.dialect == "bedrock_converse"
    assert json.loads(played.upstream.body) == json.loads(json.dumps(request).replace(SSN, "[US_SSN]"))


def test_a_text_document_is_read_inside_its_base64_and_keeps_a_name_that_bedrock_takes():
    note = {"format": "txt", "name": f"case {SSN}", "source": {"bytes": b64(b"caf\xe9 " + SSN.encode())}}
    image = {"format": "png", "source": {"bytes": f"iVBO/{AWS_KEY}/AA"}}
    played = converse(MASKS, {"messages": [turn("user", {"document": note}, {"image": image})]})
    document, picture = json.loads(played.upstream.body)["messages"][0]["content"]
    assert base64.b64decode(document["document"]["source"]["bytes"]) == b"caf\xe9 [US_SSN]"
    assert document["document"]["name"].startswith("case [US SSN] (")
    assert picture == {"image": image}


def test_a_blocked_result_is_withheld_and_the_turn_goes_on():
    messages = [turn("user", "go"), *tool_turns("f", {}, {"text": "fine"}, {"json": {"ssn": SSN}})]
    played = converse(policy(control("pii", "tool_result", "block")), {"messages": messages})
    result = json.loads(played.upstream.body)["messages"][2]["content"][0]["toolResult"]
    note = result["content"][0]["text"]
    assert "withheld" in note
    assert result == {"toolUseId": "t1", "content": [{"text": note}, {"json": {"withheld": note}}], "status": "success"}


def test_signed_reasoning_goes_back_unchanged_or_not_at_all():
    def sent(said):
        thought = {"reasoningContent": {"reasoningText": {"text": "mail a@example.org", "signature": "c2ln"}}}
        messages = [turn("user", "a"), turn("assistant", said), turn("user", "b"), turn("assistant", thought, "ok")]
        played = converse(MASKS, {"messages": [*messages, turn("user", "c")]})
        return thought, json.loads(played.upstream.body)["messages"][3]["content"]

    thought, content = sent("fine")
    assert content == [thought, {"text": "ok"}]
    assert sent("it is [US_SSN]")[1] == [{"text": "ok"}]


def test_a_loop_is_halted_and_messages_are_counted():
    rounds = [each for n in range(4) for each in tool_turns("read", {"p": 1}, {"text": "same"}, call_id=f"t{n}")]
    request = {"messages": [turn("user", "go"), *rounds]}
    halt = converse({}, request).refusal
    assert (halt.status, json.loads(halt.body)["code"]) == (429, "agent_loop_halted")
    assert halt.headers["x-amzn-errortype"] != "ThrottlingException"
    capped = converse(policy(control("max_messages", "input", "block", limit=8), loop={"mode": "off"}), request)
    assert "message count 9 exceeds limit 8" in json.loads(capped.refusal.body)["message"]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 12), st.lists(st.integers(0, 10_000), max_size=20))
def test_a_converse_stream_is_masked_wherever_text_and_bytes_are_cut(size, places):
    arguments = json.dumps({"to": TEXT})
    frames = converse_stream(
        converse_block(0, *({"reasoningContent": {"text": piece}} for piece in every(size, TEXT))),
        converse_block(1, *({"text": piece} for piece in every(size, TEXT))),
        converse_block(
            2,
            *({"toolUse": {"input": piece}} for piece in every(size, arguments)),
            start={"toolUse": {"toolUseId": "t", "name": "mail"}},
        ),
    )
    body = b"".join(frames)
    got = deltas(streamed(MASKS, cut(body, places)).client.body)
    assert "".join(d["reasoningContent"]["text"] for d in got if "reasoningContent" in d) == MASKED
    assert "".join(d.get("text", "") for d in got) == MASKED
    assert json.loads("".join(d["toolUse"]["input"] for d in got if "toolUse" in d)) == {"to": MASKED}
    assert streamed({}, cut(body, places)).client.body == body


def test_a_stand_in_is_restored_in_streamed_tool_input():
    request = {"messages": [turn("user", f"use {AWS_KEY}")]}
    runtime = runtime_for()
    stand_in = json.loads(converse(runtime, request).upstream.body)["messages"][0]["content"][0]["text"][4:]
    pieces = ({"toolUse": {"input": piece}} for piece in every(5, json.dumps({"key": stand_in})))
    frames = converse_stream(converse_block(0, *pieces, start={"toolUse": {"toolUseId": "t", "name": "save"}}))
    got = deltas(streamed(runtime, frames, request).client.body)
    assert stand_in != AWS_KEY
    assert json.loads("".join(d["toolUse"]["input"] for d in got)) == {"key": AWS_KEY}


def test_a_call_without_arguments_still_needs_its_approval():
    frames = converse_stream(converse_block(0, start={"toolUse": {"toolUseId": "t", "name": "wipe"}}))
    played = streamed(policy(control("approval", "output", "block", tools=["wipe"])), frames)
    assert [name for name, _ in read_frames(played.client.body)] == ["messageStart", "validationException"]


def test_a_corrupt_frame_ends_the_stream_and_is_not_sent():
    start, first, second, *rest = converse_text("fine. ", SSN)
    played = streamed(MASKS, (start, first, second[:-1] + bytes([second[-1] ^ 1]), *rest))
    *_, (name, error) = read_frames(played.client.body)
    assert (name, "checksum" in error["message"]) == ("validationException", True)
    assert SSN.encode() not in played.client.body


def test_a_stream_that_dies_mid_frame_is_judged_where_it_ends():
    frames = converse_text(f"it is {SSN}", "more")
    assert deltas(streamed(MASKS, (*frames[:2], frames[2][:30])).client.body) == [{"text": "it is [US_SSN]"}]


def _claude(piece):
    return {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}


#: For each family: its request, its whole answer and its chunk, given a text.
MODELS = {
    "claude": (
        lambda t: {"anthropic_version": "bedrock-2023-05-31", "messages": [{"role": "user", "content": t}]},
        lambda t: {"type": "message", "content": [{"type": "text", "text": t}]},
        _claude,
    ),
    "claude 2": (
        lambda t: {"prompt": f"\n\nHuman: {t}\n\nAssistant:"},
        lambda t: {"type": "completion", "completion": t, "stop_reason": "stop_sequence"},
        lambda t: {"type": "completion", "completion": t, "stop_reason": None},
    ),
    "chat": (
        lambda t: {"messages": [{"role": "user", "content": [{"type": "text", "text": t}]}]},
        lambda t: {"choices": [{"index": 0, "message": {"role": "assistant", "content": t}}]},
        lambda t: {"choices": [{"index": 0, "delta": {"content": t}}]},
    ),
    "nova": (
        lambda t: {"schemaVersion": "messages-v1", "messages": [turn("user", t)]},
        lambda t: converse_answer({"text": t}),
        lambda t: {"contentBlockDelta": {"delta": {"text": t}, "contentBlockIndex": 0}},
    ),
    "titan": (
        lambda t: {"inputText": t, "textGenerationConfig": {"maxTokenCount": 9}},
        lambda t: {"results": [{"tokenCount": 2, "outputText": t, "completionReason": "FINISH"}]},
        lambda t: {"outputText": t, "index": 0, "completionReason": None},
    ),
    "llama": (lambda t: {"prompt": t}, lambda t: {"generation": t}, lambda t: {"generation": t, "stop_reason": None}),
    "mistral": (
        lambda t: {"prompt": f"<s>[INST] {t} [/INST]"},
        lambda t: {"outputs": [{"text": t, "stop_reason": "stop"}]},
        lambda t: {"outputs": [{"text": t, "stop_reason": None}]},
    ),
    "mistral chat": (
        lambda t: {"messages": [{"role": "user", "content": t}]},
        lambda t: {"choices": [{"index": 0, "message": {"content": t}, "stop_reason": "stop"}]},
        lambda t: {"choices": [{"index": 0, "message": {"content": t}, "stop_reason": None}]},
    ),
    "deepseek": (
        lambda t: {"prompt": t},
        lambda t: {"choices": [{"text": t, "stop_reason": "stop"}]},
        lambda t: {"choices": [{"text": t, "stop_reason": None}]},
    ),
    "cohere": (
        lambda t: {"message": t, "chat_history": [{"role": "USER", "message": t}, {"role": "CHATBOT", "message": t}]},
        lambda t: {"text": t, "chat_history": [{"role": "CHATBOT", "message": t}], "finish_reason": "COMPLETE"},
        lambda t: {"is_finished": False, "event_type": "text-generation", "text": t},
    ),
}


@pytest.mark.parametrize("family", MODELS)
def test_each_model_is_masked_both_ways_and_can_be_refused(family):
    request, answer, _ = MODELS[family]
    played = play(MASKS, request(TEXT), answer(TEXT), path=INVOKE)
    assert played.report.dialect == "bedrock_invoke"
    assert (json.loads(played.upstream.body), json.loads(played.client.body)) == (request(MASKED), answer(MASKED))
    assert play(policy(control("pii", "input", "block")), request(TEXT), path=INVOKE).refusal.status == 403


@pytest.mark.parametrize("family", MODELS)
def test_each_models_chunks_are_one_text(family):
    request, _, delta = MODELS[family]
    frames = [chunk(delta(piece)) for piece in ("write to kim.l", "ee@example.org today")]
    path = INVOKE + "-with-response-stream"
    played = streamed(MASKS, frames, request("hi"), path)
    assert read_chunks(played.client.body) == [delta("write to [EMAIL]"), delta(" today")]
    assert streamed({}, frames, request("hi"), path).client.body == b"".join(frames)


def test_coheres_last_chunk_repeats_the_answer_and_its_results_feed_the_loop_guard():
    request, answer, delta = MODELS["cohere"]
    end = {"is_finished": True, "event_type": "stream-end", "response": answer(TEXT)}
    played = streamed(MASKS, map(chunk, [delta(TEXT), end]), request("hi"), INVOKE + "-with-response-stream")
    assert read_chunks(played.client.body)[1]["response"] == answer(MASKED)
    results = {"role": "TOOL", "tool_results": [{"call": {"name": "f", "parameters": {}}, "outputs": [{"id": SSN}]}]}
    assert SSN.encode() not in play(MASKS, {"message": "", "chat_history": [results]}, {}, path=INVOKE).upstream.body
    assert play({}, {"message": "", "chat_history": [results] * 4}, path=INVOKE).refusal.status == 429


def test_counting_tokens_is_guarded_in_both_forms():
    path = f"/model/{CLAUDE}/count-tokens"
    played = play(MASKS, {"input": {"converse": {"messages": [turn("user", SSN)]}}, "new": SSN}, {}, path=path)
    assert played.upstream.body.count(b"[US_SSN]") == 2
    request = MODELS["claude"][0]
    played = play(MASKS, {"input": {"invokeModel": {"body": b64(request(TEXT))}}}, {}, path=path)
    inner = json.loads(played.upstream.body)["input"]["invokeModel"]["body"]
    assert json.loads(base64.b64decode(inner)) == request(MASKED)
    twice = b64(b'{"prompt": "%b", "prompt": "hi"}' % SSN.encode())
    assert play(MASKS, {"input": {"invokeModel": {"body": twice}}}, path=path).refusal.status == 400


def test_usage_is_read_from_the_body_the_last_chunk_or_the_headers():
    assert BedrockConverse(CONVERSE, {}, {}).read_response(converse_answer()).tokens == 12
    invoke = BedrockInvoke(INVOKE, {}, {})
    last = {"generation": "", "amazon-bedrock-invocationMetrics": {"inputTokenCount": 3, "outputTokenCount": 4}}
    assert invoke.read_event({"bytes": b64(last)}, "chunk").tokens == 7
    invoke.framer("application/json", {f"x-amzn-bedrock-{side}-token-count": "5" for side in ("input", "output")}, 99)
    assert invoke.read_response({"outputs": [{"text": "hi"}]}).tokens == 10
