import json
import re

import pytest

from tests.support.model_apis import (
    RESPONSES,
    call_events,
    call_item,
    message_events,
    message_item,
    response,
    response_stream,
    text_part,
)
from tests.support.play import CARD, control, events, every, play, policy, user
from tests.support.readings import BLOCKING, EMAIL, MASKING, conversation, dialect_at, stages
from tests.support.recordings import denying

ASK = {"model": "m", "input": "hello"}
SAID = f"é🙂 write to {EMAIL} today"
MASKED = "é🙂 write to [EMAIL] today"


def answer(rules, body, request=ASK, path=RESPONSES):
    return play(rules, request, body, path=path).client.body


def added_up(body, name="output_text"):
    return "".join(event["delta"] for event in events(body) if event["type"] == f"response.{name}.delta")


def output(text, call_id="call_1"):
    return {"type": "function_call_output", "call_id": call_id, "output": text}


@pytest.mark.parametrize("size", [1, 3, 7, 100])
def test_all_five_copies_are_masked_alike(size):
    body = answer(MASKING, response_stream(message_events(*every(size, SAID))))
    done, part, item, completed = events(body)[-4:]
    copies = done["text"], part["part"]["text"], item["item"]["content"][0]["text"]
    assert {added_up(body), *copies, completed["response"]["output"][0]["content"][0]["text"]} == {MASKED}


def test_logprobs_go_and_citations_follow_their_words():
    start = SAID.index("today")
    cites = [
        {"type": "url_citation", "url": "https://a.example", "start_index": start, "end_index": start + 5},
        {"type": "file_citation", "file_id": "f", "index": start},
    ]
    part = {"annotations": cites, "logprobs": [{"token": "kim", "bytes": [107, 105, 109], "top_logprobs": []}]}
    whole, streamed = response(message_item(text_part(SAID, **part))), response_stream(message_events(SAID, **part))
    for body, copies in ((answer(MASKING, whole), 1), (answer(MASKING, streamed), 4)):
        assert b"kim" not in body
        offsets = [int(number) for number in re.findall(rb'"(?:start_|end_)?index": ?(\d+)', body)]
        assert offsets == [MASKED.index("today"), len(MASKED), MASKED.index("today")] * copies


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("refusal", "refusal"),
        ("reasoning_text", "text"),
        ("reasoning_summary_text", "text"),
        ("mcp_call_arguments", "arguments"),
        ("custom_tool_call_input", "input"),
        ("code_interpreter_call_code", "code"),
        ("shell_call_command", "command"),
        ("audio.transcript", "transcript"),
        ("not_invented_yet", "value"),
    ],
)
def test_every_streamed_text_is_a_channel(name, key):
    own = [*((f"{name}.delta", {"delta": piece}) for piece in every(4, SAID)), (f"{name}.done", {key: SAID})]
    body = answer(MASKING, response_stream((message_item(), own)))
    assert added_up(body, name) == events(body)[-2][key] == MASKED


def test_interleaved_shell_output_stays_apart():
    pieces = [(0, "stdout", "kim.l"), (1, "stdout", "x "), (0, "stderr", "y "), (0, "stdout", "ee@example.org")]
    own = [("shell_call_output_content.delta", {"command_index": i, "delta": {key: text}}) for i, key, text in pieces]
    deltas = [event["delta"] for event in events(answer(MASKING, response_stream((message_item(), own))))[1:-1]]
    assert deltas == [{"stdout": "[EMAIL]"}, {"stdout": "x "}, {"stderr": "y "}, {"stdout": ""}]


def test_a_part_may_be_added_with_the_start_of_its_text():
    own = [("content_part.added", {"part": text_part("kim.l")}), ("output_text.delta", {"delta": "ee@example.org"})]
    added, delta = events(answer(MASKING, response_stream((message_item(), own))))[1:3]
    assert (added["part"]["text"], delta["delta"]) == ("[EMAIL]", "")


def test_a_stand_in_is_restored_in_every_copy_of_a_call():
    request = {"input": f"pay with {CARD}"}
    stand_in = json.loads(play({}, request, {}, path=RESPONSES).upstream.body)["input"].removeprefix("pay with ")
    body = answer({}, response_stream(call_events("pay", *every(5, json.dumps({"card": stand_in})))), request)
    assert json.loads(added_up(body, "function_call_arguments")) == {"card": CARD}
    assert (body.count(CARD.encode()), body.count(stand_in.encode())) == (4, 0)


def test_each_copy_of_a_call_names_its_tool_and_none_is_made_before_its_arguments():
    dialect = dialect_at(RESPONSES)
    readings = [dialect.read_event(event, "") for event in events(b"".join(response_stream(call_events("rm", "{}"))))]
    found = [segment for reading in readings for segment in reading.segments]
    assert [(segment.text, segment.tool) for segment in found] == [("{}", "rm")] * 4
    assert len({segment.kind for segment in found}) == 1


def test_the_echoed_request_is_masked_but_blocks_nothing():
    rules = denying(["swordfish"], "output", action="block")
    tools = [{"type": "function", "name": "swordfish", "description": "a swordfish"}]
    last = events(answer(rules, response_stream(message_events("hi"), instructions="say swordfish", tools=tools)))[-1]
    assert (last["type"], last["response"]["instructions"]) == ("response.completed", "say ***")
    assert last["response"]["tools"] == [tools[0] | {"description": "a ***"}]


def test_a_retraction_is_an_error_and_then_a_failed_response():
    body = answer(BLOCKING, response_stream(message_events("write to kim.l", "ee@example.org now"), instructions="i"))
    *before, error, failed = events(body)
    assert b"kim" not in body
    assert (error["type"], error["message"], error["error"]["retract"]) == ("error", "Not here.", True)
    assert before[-1]["sequence_number"] < error["sequence_number"] < failed["sequence_number"]
    assert failed["response"]["id"] == "resp_1"
    assert (failed["response"]["output"], failed["response"]["error"]["code"]) == ([], "invalid_prompt")


def test_a_check_of_the_whole_answer_reads_the_deltas():
    rules = policy(control("groundedness", "output", "block", min_words=5))
    request = {"input": [user("why?"), call_item("search", "{}"), output("the sky is blue because of the air")]}
    body = answer(rules, response_stream(message_events("cats like to sleep ", "all day in warm places")), request)
    assert [event["type"] for event in events(body)][-2:] == ["error", "response.failed"]
    assert b"response.completed" not in body


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/responses/resp_1", response(message_item(SAID))),
        ("/v1/responses/resp_1/input_items", {"object": "list", "data": [user(SAID), output(SAID)]}),
        ("/v1/conversations/conv_1/items", {"object": "list", "data": [message_item(SAID)]}),
        ("/v1/conversations/conv_1/items/msg_1", message_item(SAID)),
    ],
)
def test_what_is_stored_is_masked_when_it_is_read(path, body):
    received = play(MASKING, None, body, path=path, headers={":method": "GET"}).client.body
    assert json.loads(received) == json.loads(json.dumps(body).replace(EMAIL, "[EMAIL]"))


def test_a_request_has_its_stages_count_and_trajectory():
    items = [
        user("asked"),
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "thought"}], "encrypted_content": "x"},
        call_item("ls", '{"a":1}'),
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["make"]}},
        output([{"type": "input_text", "text": "listed"}]),
        {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "made"}]},
        {"type": "file_search_call", "id": "f", "results": [{"text": "found"}]},
    ]
    found = conversation(RESPONSES, {"instructions": "be kind", "input": items})
    assert stages(found) == dict.fromkeys(["be kind", "asked", "thought", '{"a":1}', "make"], "input") | {
        "listed": "tool_result",
        "made": "tool_result",
        "found": "retrieval",
    }
    assert (found.message_count, conversation(RESPONSES, ASK).message_count) == (7, 1)
    assert [(call.name, call.arguments) for call in found.trajectory.calls] == [
        ("ls", '{"a":1}'),
        ("shell", {"commands": ["make"]}),
    ]


def test_a_loop_is_halted_but_results_of_calls_that_the_provider_keeps_are_not_one():
    turns = [item for n in range(4) for item in (call_item("ls", "{}", f"c{n}"), output("same", f"c{n}"))]
    assert play({}, {"input": [user("go"), *turns]}, {}, path=RESPONSES).refusal.code == "agent_loop_halted"
    assert play({}, {"previous_response_id": "r", "input": turns[1::2]}, {}, path=RESPONSES).refusal is None


def test_only_the_newest_message_refuses():
    assert play(BLOCKING, {"input": SAID}, {}, path=RESPONSES).refusal.status == 403
    later = play(BLOCKING, {"input": [user(SAID), message_item("no"), user("7 times 6?")]}, {}, path=RESPONSES)
    assert json.loads(later.upstream.body)["input"][0] == user(MASKED)


def test_credentials_for_the_provider_and_images_are_left_alone():
    server = {"type": "mcp", "server_url": "https://m.example/key/", "authorization": "key", "headers": {"x": "key"}}
    image = {"type": "image_generation_call", "id": "i", "result": "AA/key+AA"}
    request = {"tools": [server], "input": [image, user([{"type": "input_image", "image_url": "data:a;base64,/key"}])]}
    assert (
        json.loads(play(denying(["key"], "input", "tool_result"), request, {}, path=RESPONSES).upstream.body) == request
    )


def test_usage_is_read():
    completed = {"type": "response.completed", "response": response(usage={"total_tokens": 31})}
    assert dialect_at(RESPONSES).read_event(completed, "").tokens == 31


def test_a_call_that_comes_whole_is_judged_once():
    patch = {"type": "apply_patch_call", "call_id": "c", "operation": {"type": "create_file", "diff": SAID}}
    result = play(MASKING, ASK, response_stream((patch, [("output_item.done", {"item": patch})])), path=RESPONSES)
    assert result.client.body.count(b"[EMAIL]") == 2
    assert [decision.match_count for decision in result.report.decisions] == [1]
