import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.dialects.kiro import Kiro
from tests.support.aws import EVENT_STREAM, cut, frame, kiro_request, kiro_text, read_frames
from tests.support.play import SSN, control, every, play, policy, runtime_for

TARGET = {
    "x-amz-target": "AmazonCodeWhispererStreamingService.GenerateAssistantResponse",
    "content-type": "application/x-amz-json-1.0",
}
MASKS = runtime_for(policy(control("pii", ["input", "tool_result", "output"], "redact")))
HELLO = kiro_request("hello")
OK = kiro_text("ok")


def kiro(rules, request=HELLO, frames=OK, path="/", headers=TARGET, response_headers=EVENT_STREAM):
    return play(rules, request, tuple(frames), path=path, headers=headers, response_headers=response_headers)


def user(message):
    return {"userInputMessage": {"content": message} if isinstance(message, str) else message}


def assistant(text="", **more):
    return {"assistantResponseMessage": {"content": text, **more}}


def call(call_id, arguments):
    return assistant(toolUses=[{"toolUseId": call_id, "name": "read", "input": arguments}])


def results(call_id, *content, said=""):
    context = {
        "toolResults": [{"toolUseId": call_id, "content": list(content), "status": "success"}],
        "editorState": {"document": {"relativeFilePath": "a.py", "text": "print(1)"}},
    }
    return {"content": said, "userInputMessageContext": context}


@pytest.mark.parametrize(("path", "headers"), [("/", TARGET), ("/q/generateAssistantResponse/?a=b", {}), ("/x", {})])
def test_every_text_of_a_request_is_masked(path, headers):
    current = results("t", {"text": SSN}, {"json": {"id": SSN}}, said=SSN)
    current["userInputMessageContext"] |= {
        "tools": [{"toolSpecification": {"name": "read", "description": SSN}}],
        "shellState": {"shellHistory": [{"command": SSN}]},
    }
    request = kiro_request(current, user(SSN), assistant(SSN), user("and?"), call("t", {"type": SSN}), {"novel": SSN})
    played = kiro(MASKS, request, path=path, headers=headers)
    assert played.report.dialect == "kiro"
    assert json.loads(played.upstream.body) == json.loads(json.dumps(request).replace(SSN, "[US_SSN]"))


def test_only_the_newest_message_can_refuse():
    rules = policy(control("pii", "input", "block"))
    refusal = kiro(rules, kiro_request(SSN, user("a"), assistant("b"))).refusal
    assert (refusal.status, json.loads(refusal.body)["__type"]) == (403, "AccessDeniedException")
    played = kiro(rules, kiro_request("what is 7 times 6?", user(SSN), assistant("b")))
    assert played.refusal is None
    assert SSN.encode() not in played.upstream.body


def test_a_loop_is_halted_until_a_person_speaks_and_history_plus_one_is_counted():
    history = [user("go")]
    for n in range(4):
        history += [call(f"t{n}", {"path": "a"}), user(results(f"t{n}", {"text": "same"}))]
    stuck = kiro_request(history.pop()["userInputMessage"], *history)
    assert kiro({}, stuck).refusal.status == 429
    assert kiro({}, kiro_request(results("t3", {"text": "same"}, said="try b"), *history)).refusal is None
    capped = kiro(policy(control("max_messages", "input", "block", limit=8), loop={"mode": "off"}), stuck)
    assert "message count 9 exceeds limit 8" in json.loads(capped.refusal.body)["message"]


def test_signed_reasoning_is_dropped_once_what_came_before_it_differs():
    thought = {"reasoningText": {"text": "hm", "signature": "c2ln"}}
    history = [user("a"), assistant("it is [US_SSN]", reasoningContent=thought), user("b")]
    played = kiro(MASKS, kiro_request("c", *history, assistant("ok", reasoningContent=thought)))
    assert json.loads(played.upstream.body) == kiro_request("c", *history, assistant("ok"))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 12), st.lists(st.integers(0, 10_000), max_size=20))
def test_a_stream_is_masked_wherever_text_and_bytes_are_cut(size, places):
    text, named = "é🙂 write to kim.lee@example.org", {"name": "mail", "toolUseId": "t"}
    body = b"".join(
        [
            *(frame("reasoningContentEvent", text=piece) for piece in every(size, text)),
            *kiro_text(*every(size, text)),
            frame("toolUseEvent", **named),
            *(frame("toolUseEvent", **named, input=piece) for piece in every(size, json.dumps({"to": text}))),
            frame("toolUseEvent", **named, stop=True),
            frame("followupPromptEvent", followupPrompt={"content": text}),
        ]
    )
    *got, followup = [payload for _, payload in read_frames(kiro(MASKS, frames=cut(body, places)).client.body)]
    thought, said, arguments = ("".join(each.get(key, "") for each in got) for key in ("text", "content", "input"))
    assert {thought, said, json.loads(arguments)["to"], followup["followupPrompt"]["content"]} == {
        "é🙂 write to [EMAIL]"
    }
    assert kiro({}, frames=cut(body, places)).client.body == body


def test_a_stream_that_is_labelled_json_is_still_read_as_frames():
    played = kiro(
        MASKS, frames=kiro_text("it is 536-", "22-8471"), response_headers={"content-type": "application/json"}
    )
    assert [payload["content"] for _, payload in read_frames(played.client.body)] == ["it is [US_SSN]", ""]


def test_a_reference_still_points_at_its_code():
    span = {"start": 12, "end": 16}
    frames = (*kiro_text(f"{SSN} code "), frame("codeReferenceEvent", references=[{"recommendationContentSpan": span}]))
    (_, said), (_, cited) = read_frames(kiro(MASKS, frames=frames).client.body)
    span = cited["references"][0]["recommendationContentSpan"]
    assert said["content"][span["start"] : span["end"]] == "code"


def test_usage_is_read():
    assert Kiro("/", {}, {}).read_event({"tokenUsage": {"totalTokens": 12}}, "metadataEvent").tokens == 12
