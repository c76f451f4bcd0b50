import json
import re

import pytest

from tests.support.model_apis import (
    GEMINI,
    GEMINI_ARRAY,
    GEMINI_SSE,
    as_array,
    as_sse,
    content,
    gemini_answer,
    gemini_chunks,
    gemini_parts,
    gemini_request,
    gemini_text,
)
from tests.support.play import CARD, control, events, every, play, policy
from tests.support.readings import BLOCKING, EMAIL, MASKING, conversation, dialect_at, stages
from tests.support.recordings import denying

ASK = gemini_request("hello")
SAID = f"é🙂 write to {EMAIL} today"
MASKED = "é🙂 write to [EMAIL] today"
JSON = {"content-type": "application/json"}


def by_sse(rules, chunks, request=ASK):
    return events(play(rules, request, as_sse(chunks), path=GEMINI_SSE).client.body)


def by_array(rules, chunks, request=ASK):
    return json.loads(play(rules, request, as_array(chunks), path=GEMINI_ARRAY, response_headers=JSON).client.body)


def whole(rules, answer):
    return json.loads(play(rules, ASK, answer, path=GEMINI).client.body)


def snake_case(body):
    return json.loads(re.sub(r'"\w+":', lambda key: re.sub("([A-Z])", r"_\1", key[0]).lower(), json.dumps(body)))


def call(name, **args):
    return {"functionCall": {"name": name, "args": args}}


def result(name, **response):
    return {"functionResponse": {"name": name, "response": response}}


either_stream = pytest.mark.parametrize("streamed", [by_sse, by_array])
either_spelling = pytest.mark.parametrize("spelled", [dict, snake_case])


@either_stream
@pytest.mark.parametrize("size", [1, 5, 14, 100])
def test_a_match_is_masked_wherever_it_is_cut(streamed, size):
    assert gemini_text(streamed(MASKING, gemini_chunks(*every(size, SAID)))) == MASKED


def test_a_clean_array_passes_byte_for_byte():
    data = b"".join(as_array(gemini_chunks("é🙂 one", " two"))) + b"\n"
    assert play(MASKING, ASK, tuple(every(7, data)), path=GEMINI_ARRAY, response_headers=JSON).client.body == data


@either_stream
@pytest.mark.parametrize("before", [(), ("All is well. ",)])
def test_a_retraction_stops_the_candidate_and_then_fails(streamed, before):
    *sent, stopped, error = streamed(BLOCKING, gemini_chunks(*before, "kim.l", "ee@example.org now", "more"))
    assert gemini_text(sent) == "".join(before)
    assert stopped["candidates"][0]["finishReason"] == "SAFETY"
    assert (error["error"]["message"], error["error"]["retract"]) == ("Not here.", True)
    assert error["error"]["details"][0]["reason"] == "GUARDRAIL_RETRACTED"


@either_stream
def test_the_end_waits_for_a_check_of_the_whole_answer(streamed):
    rules = policy(control("groundedness", "output", "block", min_words=5))
    request = gemini_request("why?", content("model", call("f")), content("user", result("f", a="the sky is blue now")))
    received = streamed(rules, gemini_chunks("cats like to sleep ", "all day in warm places"), request)
    assert "error" in received[-1]
    assert "STOP" not in json.dumps(received)


@either_spelling
def test_offsets_are_bytes_and_logprobs_go(spelled):
    start = SAID.encode().index(b"today")
    span = {"startIndex": start, "endIndex": start + 5}
    more = {
        "groundingMetadata": {"groundingSupports": [{"segment": span | {"text": "today"}}]},
        "citationMetadata": {"citationSources": [span]},
        "logprobsResult": {"chosenCandidates": [{"token": "kim"}]},
    }
    thought = {"text": "let me see", "thought": True}
    for received in (
        whole(MASKING, spelled(gemini_answer(thought, SAID, **more))),
        by_sse(MASKING, [spelled(chunk) for chunk in gemini_chunks(thought, SAID[:15], SAID[15:], **more)]),
    ):
        start, end, *others = map(int, re.findall(r'"(?:start|end)_?[iI]ndex": (\d+)', json.dumps(received)))
        assert (MASKED.encode()[start:end], others) == (b"today", [start, end])
        assert "kim" not in json.dumps(received)


def test_a_quotation_that_cuts_a_match_keeps_none_of_it():
    quoted = "é🙂 write to kim.lee"
    more = {
        "groundingMetadata": {"groundingSupports": [{"segment": {"endIndex": len(quoted.encode()), "text": quoted}}]}
    }
    for received in (whole(MASKING, gemini_answer(SAID, **more)), by_sse(MASKING, gemini_chunks(SAID, "", **more))):
        assert "kim" not in json.dumps(received)


@either_spelling
def test_signatures_and_data_stay_on_their_parts(spelled):
    parts = [
        {"text": "the end", "thoughtSignature": "AA/the+AA"},
        {"inlineData": {"mimeType": "image/png", "data": "AA/the+AA"}},
        {"fileData": {"fileUri": "gs://the/file"}},
    ]
    answer = spelled(gemini_answer(*parts))
    assert whole(denying(["the"], "output"), answer) == json.loads(json.dumps(answer).replace("the end", "*** end"))


@either_stream
def test_arguments_that_stream_are_masked(streamed):
    def piece(path, **value):
        return {"functionCall": {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}}

    parts = [
        {"functionCall": {"name": "send", "willContinue": True}},
        piece("$.to", stringValue="kim.l", willContinue=True),
        piece("$.to", stringValue="ee@example.org"),
        piece("$.card", numberValue=int(CARD)),
        piece("$.count", numberValue=2.5),
        {"functionCall": {}},
    ]
    assert gemini_parts(streamed(MASKING, gemini_chunks(*parts)))[1:5] == [
        piece("$.to", stringValue="[EMAIL]", willContinue=True),
        piece("$.to", stringValue=""),
        piece("$.card", stringValue="[CREDIT_CARD]"),
        parts[4],
    ]


def test_a_call_without_arguments_is_still_a_call():
    found = dialect_at(GEMINI).read_response(gemini_answer({"functionCall": {"name": "wipe"}}))
    assert ([(segment.tool, segment.text) for segment in found.segments], found.tokens) == ([("wipe", "")], 12)


def test_code_assist_wraps_its_chunks():
    received = by_sse(MASKING, [{"response": chunk} for chunk in gemini_chunks(*every(5, SAID))])
    assert gemini_text(chunk["response"] for chunk in received) == MASKED


@either_spelling
def test_a_request_has_its_stages_count_and_trajectory(spelled):
    body = gemini_request(
        "asked",
        content("model", call("look", at="a"), call("look", at="b"), {"codeExecutionResult": {"output": "ran"}}),
        content("user", result("look", id="one"), result("look", id="two")),
        systemInstruction={"parts": {"text": "be kind"}},
        tools={"functionDeclarations": [{"name": "look", "description": "looks"}]},
        generationConfig={"responseMimeType": "application/json"},
    )
    found = conversation(GEMINI, spelled(body))
    assert stages(found) == dict.fromkeys(["be kind", "looks", "asked", '{"at":"a"}', '{"at":"b"}'], "input") | (
        dict.fromkeys(["ran", '{"id":"one"}', '{"id":"two"}'], "tool_result")
    )
    assert (found.message_count, found.model, found.structured) == (3, "gemini-pro", True)
    assert [(call.name, call.arguments) for call in found.trajectory.calls] == [
        ("look", {"at": "a"}),
        ("look", {"at": "b"}),
    ]


def test_a_loop_is_halted_in_geminis_words_but_parallel_calls_are_not_one():
    again = [content("model", call("ls")), content("user", result("ls", files=[]))] * 4
    halt = play({}, gemini_request("go", *again), {}, path=GEMINI).refusal
    assert (halt.status, json.loads(halt.body)["error"]["status"]) == (429, "RESOURCE_EXHAUSTED")
    calls = content("model", *(call("ls", folder=name) for name in "abcd"))
    at_once = gemini_request("go", calls, content("user", *[result("ls", files=[])] * 4))
    assert play({}, at_once, {}, path=GEMINI).refusal is None


def test_a_blocked_result_is_withheld_as_an_object():
    body = gemini_request("go", content("model", call("f")), content("user", result("f", text=SAID)))
    sent = json.loads(play(BLOCKING, body, {}, path=GEMINI).upstream.body)["contents"][2]["parts"][0]
    assert (sent["functionResponse"]["name"], [*sent["functionResponse"]["response"]]) == ("f", ["withheld"])
