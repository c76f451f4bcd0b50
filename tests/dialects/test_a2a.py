import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.dialects.a2a import A2a
from extproc.dialects.post import Post
from tests.support.play import AWS_KEY, SSN, control, events, every, play, policy, runtime_for
from tests.support.upstream import sse

IDENTITY = {"agent": {"header": "x-agent-id"}, "user": {"header": "x-user-id"}}
BUILT_IN = runtime_for({"identity": IDENTITY})
MASKS = runtime_for(policy(control("pii", "output", "redact")))
PERSON, AGENT = {"x-user-id": "kim"}, {"x-agent-id": "bot"}
TEXT = "é🙂 write to kim.lee@example.org today, or call 202-555-0143."
MASKED = "é🙂 write to [EMAIL] today, or call [PHONE]."


def message(*parts, role="ROLE_USER", **more):
    return {"messageId": "m", "role": role, "parts": [{"text": p} if isinstance(p, str) else p for p in parts], **more}


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def reply(result):
    return {"jsonrpc": "2.0", "id": 7, "result": result}


def task(*texts, **more):
    artifact = {"artifactId": "a", "parts": [{"text": text} for text in texts]}
    return {"id": "t", "status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": [artifact], **more}


def update(*texts, artifact="a", **more):
    return {"taskId": "t", "artifact": {"artifactId": artifact, "parts": [{"text": t} for t in texts]}, **more}


HELLO = rpc("SendMessage", message=message("hello"))
#: Each binding: its path, its request given a message, and its event given an artifact's update.
BINDINGS = {
    "1.0 JSON-RPC": ("/", lambda m: rpc("SendMessage", message=m), lambda u: reply({"artifactUpdate": u})),
    "0.3 JSON-RPC": (
        "/a",
        lambda m: rpc("message/stream", message=m),
        lambda u: reply({"kind": "artifact-update", **u}),
    ),
    "1.0 REST": ("/tenant/message:send/?a=b", lambda m: {"message": m}, lambda u: {"artifactUpdate": u}),
    "0.3 REST": ("/v1/message:stream", lambda m: {"request": {"content": m["parts"]}}, lambda u: {"artifactUpdate": u}),
}


def stream_of(rules, *updates, binding="1.0 REST"):
    path, request, event = BINDINGS[binding]
    body = play(rules, request(message("hi")), tuple(sse(event(each)) for each in updates), path=path).client.body
    results = [each.get("result", each) for each in events(body)]
    return [each.get("artifactUpdate", each) for each in results]


def texts_of(artifact):
    return [part["text"] for part in artifact["parts"]]


def stored(rules, *texts):
    played = play(rules, None, task(*texts), path="/v1/tasks/t-1?historyLength=1", headers={":method": "GET"})
    return texts_of(json.loads(played.client.body)["artifacts"][0])


@pytest.mark.parametrize(
    ("media", "body"),
    [
        ("application/json", json.dumps({"id": 1, "status": "open", "note": SSN}).encode()),
        ("application/json", json.dumps({"id": 1, "status": {"state": "open"}, "note": SSN}).encode()),
        ("text/html", f"<p>{SSN}</p>".encode()),
        ("application/pdf", b"%PDF\0" + SSN.encode()),
    ],
)
def test_another_applications_task_is_ordinary_traffic(media, body):
    asked = {"path": "/api/tasks/17", "headers": {":method": "GET"}, "response_headers": {"content-type": media}}
    played = play(BUILT_IN, None, body, **asked)
    assert (played.client.body, played.report.dialect) == (body, "generic")


def test_a_task_without_a_version_header_is_known_by_its_answer():
    assert stored(BUILT_IN, SSN) == ["[US_SSN]"]


@pytest.mark.parametrize("binding", BINDINGS)
def test_the_built_in_set_masks_an_agents_message_and_leaves_a_persons(binding):
    path, request, _ = BINDINGS[binding]
    parts = (SSN, {"data": {"id": SSN}, "metadata": {"kind": SSN}}, {"raw": f"AA/{AWS_KEY}/AA", "filename": SSN})
    body = json.dumps(request(message(*parts))).encode()
    played = play(BUILT_IN, body, {}, path=path, headers=AGENT)
    assert played.report.dialect == "a2a"
    assert json.loads(played.upstream.body) == json.loads(body.replace(SSN.encode(), b"[US_SSN]"))
    assert play(BUILT_IN, body, {}, path=path, headers=PERSON).upstream.body == body


def test_history_keeps_a_persons_words_and_masks_the_agents():
    history = [message(SSN), message(SSN, role="ROLE_AGENT")]
    answer = task(SSN, history=history) | {"status": {"state": "completed", "message": message(SSN, role="agent")}}
    for result in (answer, {"task": answer}, {"tasks": [answer]}):
        body = play(BUILT_IN, HELLO, reply(result), path="/", headers=PERSON).client.body
        assert (body.count(SSN.encode()), body.count(b"[US_SSN]")) == (1, 3)
        assert json.dumps(history[0], separators=(",", ":")).encode() in body
        assert SSN.encode() not in play(BUILT_IN, HELLO, reply(result), path="/", headers=AGENT).client.body


def test_push_credentials_are_left_alone():
    push = {"url": "https://example.org/hook", "token": AWS_KEY, "authentication": {"credentials": AWS_KEY}}
    body = json.dumps(rpc("SendMessage", message=message("hi"), configuration={"taskPushNotificationConfig": push}))
    assert play(BUILT_IN, body.encode(), {}, path="/").upstream.body == body.encode()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 20), st.sampled_from(list(BINDINGS)))
def test_appended_chunks_are_one_text_in_a_stream_and_in_the_stored_task(size, binding):
    pieces = every(size, TEXT)
    updates = [update(piece, artifact=name, append=n > 0) for n, piece in enumerate(pieces) for name in "ab"]
    got = [each["artifact"] for each in stream_of(MASKS, *updates, binding=binding)]
    for name in "ab":
        assert "".join(texts_of(each)[0] for each in got if each["artifactId"] == name) == MASKED
    assert "".join(stored(MASKS, *pieces)) == MASKED


def test_parts_that_were_never_one_text_are_each_masked():
    parts = [f"a@example.org, {SSN}", "second, b@example.org.", f" {SSN}"]
    expected = ["[EMAIL], [US_SSN]", "second, [EMAIL].", " [US_SSN]"]
    assert stored(MASKS, *parts) == expected
    assert texts_of(stream_of(MASKS, update(*parts))[0]["artifact"]) == expected


def test_an_update_that_does_not_append_begins_a_new_text():
    got = stream_of(MASKS, update(SSN), update("1 more", lastChunk=True))
    assert [texts_of(each["artifact"]) for each in got] == [["[US_SSN]"], ["1 more"]]


def test_refusals_and_retractions_follow_the_binding():
    rules = runtime_for(policy(control("pii", "output", "block"), block_message="No."))
    over_rpc = json.loads(play(rules, rpc("message/send", message=message(SSN)), path="/").refusal.body)
    assert (over_rpc["id"], over_rpc["error"]["message"]) == (7, "No.")
    over_rest = json.loads(play(rules, {"message": message(SSN)}, path="/message:send").refusal.body)
    assert (over_rest["error"]["code"], over_rest["error"]["status"]) == (403, "PERMISSION_DENIED")
    for binding in BINDINGS:
        *cleared, last = stream_of(rules, update("fine. "), update(SSN, append=True), binding=binding)
        assert [texts_of(each["artifact"]) for each in cleared] == [["fine. "]]
        assert (last["error"]["retract"], last["error"]["guardrail"]["categories"]) == (True, ["US_SSN"])


def test_only_sending_is_a_post():
    def post(body):
        return A2a("/", {}, {}).read_any_request(body).post

    sent = message("one", {"data": {"n": 2}}, contextId="c", metadata={"text": "not said"})
    assert post(rpc("SendMessage", message=sent)) == Post("m", "c", to_agent=True, text='one\n{"n":2}')
    assert post({"message": sent}).conversation == "c"
    assert post([rpc("SendMessage", message=sent)]).to_agent
    assert post(rpc("GetTask", id="t")) is None


@pytest.mark.parametrize(("params", "dialect"), [({"id": "t"}, "a2a"), ({"taskId": "t"}, "mcp")])
def test_tasks_are_told_from_mcps(params, dialect):
    assert play({}, rpc("tasks/get", **params), {}, path="/").report.dialect == dialect
