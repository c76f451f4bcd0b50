"""Breakers, budgets, approvals, moderation and the event stream, against the real limiter."""

import json
from contextlib import ExitStack

import httpx
import pytest

from extproc.console import stream
from extproc.console.limits import PREVIEW_CHARS
from extproc.limits.limiter import Limiter
from extproc.limits.message import Message
from extproc.store import tokens
from extproc.vocabulary import Caller
from tests.console.admin import ADMIN, API, hold, say, trip
from tests.support.stack import eventually
from tests.support.upstream import Upstream

POLICY = {"agents": {"bot": {"owner": "ops", "limits": {"daily_messages": 40}}, "ledger": {"owner": "finance"}}}


@pytest.fixture
def port(make_port):
    return make_port(POLICY)


@pytest.fixture
def ops(port):
    return port.client_of("owner", "ops")


def test_an_owner_sees_and_resets_only_their_own_breakers(port, ops):
    trip(port, "bot")
    trip(port, "ledger")
    assert len(port.admin.get("breakers").json()["breakers"]) == 2
    seen = ops.get("breakers").json()
    assert [(each["agent"], each["reason"]) for each in seen["breakers"]] == [("bot", "repetition")]
    assert [each["agent"] for each in seen["recent"]] == ["bot"]
    assert ops.post("reset_guard", json={"agent_id": "ledger"}).status_code == 403
    assert say(port, "bot", "something new").refusal
    assert ops.post("reset_guard", json={"agent": "bot", "conversation": "room"}).json() == {"closed": 1}
    assert not say(port, "bot", "something new").refusal
    assert say(port, "ledger", "something new").refusal


def test_a_conversation_is_reset_for_the_agents_that_the_token_manages(port, ops):
    trip(port, "bot")
    trip(port, "bot", conversation="elsewhere")
    trip(port, "ledger")
    assert ops.post("reset_guard", json={}).status_code == 400
    assert ops.post("reset_guard", json={"conversation_id": "room"}).json() == {"closed": 1}
    still_open = {(each["agent"], each["conversation"]) for each in port.admin.get("breakers").json()["breakers"]}
    assert still_open == {("bot", "elsewhere"), ("ledger", "room")}


def test_budgets_show_the_agents_own_limits_and_never_the_floors(make_port):
    port = make_port({**POLICY, "floor": {"limits": {"daily_messages": 17}}})
    say(port, "bot", "hello")
    say(port, "ledger", "hello")
    reply = port.client_of("owner", "ops").get("budgets").json()
    assert [(each["agent"], each["messages"], each["chars"], each["daily_messages"]) for each in reply["budgets"]] == [
        ("bot", 1, 5, 40)
    ]
    assert reply["floor_applies"]


def test_an_approval_is_read_and_decided_once_by_its_owner(port, ops):
    text = "x" * PREVIEW_CHARS + "the end"
    hold(port, "a", "bot", text)
    hold(port, "b", "ledger", "not theirs")
    assert [(each["id"], each["truncated"]) for each in ops.get("approvals").json()["approvals"]] == [("a", True)]
    assert ops.get("approvals/a").json()["text"] == text
    assert ops.get("approvals/b").status_code == ops.post("approvals/b", json={"approved": True}).status_code == 404
    assert port.client_of("user", "ops").get("approvals").status_code == 403
    assert ops.post("approvals/a", json={"approved": "no"}).status_code == 400
    assert [ops.post("approvals/a", json={"approved": True}).status_code for _ in range(2)] == [204, 404]
    assert [each["id"] for each in port.admin.get("approvals").json()["approvals"]] == ["b"]


def test_a_report_reaches_the_senders_owner_and_no_other_user(port, ops):
    say(port, "bot", "hello", id="m1")
    kim, message = port.client_of("user", "kim"), {"conversation": "room", "message_id": "m1"}
    made = kim.post("reports", json={**message, "reason": "spam"}).json()
    assert (made["reporter"], made["sender"]) == ("kim", None)
    assert kim.post("reports", json={**message, "reporter": "ana"}).status_code == 403
    finance = port.client_of("owner", "finance")
    readers = (kim, port.client_of("user", "ana"), ops, finance, port.admin)
    assert [len(each.get("reports").json()["reports"]) for each in readers] == [1, 0, 1, 0, 1]
    assert [each.delete(f"reports/{made['id']}").status_code for each in (kim, finance, ops)] == [
        403,
        404,
        204,
    ]
    assert ops.get("reports").json()["reports"] == []
    assert kim.get("reports?resolved=true").json()["reports"][0]["resolution"] == "dismissed"


def test_silences(port, ops):
    silence = {"member": "bot", "seconds": 60}
    assert ops.post("silences", json={**silence, "member": "ledger"}).status_code == 403
    assert ops.post("silences", json={**silence, "seconds": 0}).status_code == 400
    assert ops.post("silences", json=silence).status_code == 201
    assert say(port, "bot", "one").refusal.code == "silenced"
    assert ops.delete("silences?member=bot").status_code == 204
    assert not say(port, "bot", "two").refusal
    port.admin.post("silences", json=silence)
    assert ops.delete("silences?member=bot").status_code == ops.post("silences", json=silence).status_code == 403
    assert [each["by"] for each in ops.get("silences").json()["silences"]] == ["admin"]
    assert port.client_of("owner", "finance").get("silences").json() == {"silences": []}


def test_removal_tells_the_backend_once_and_stops_forwarding(make_port):
    with Upstream() as backend:
        port = make_port({**POLICY, "webhooks": [{"url": f"{backend.url}/hook"}]})
        ops = port.client_of("owner", "ops")
        say(port, "bot", "hello", id="m1")
        say(port, "ledger", "hello", id="m2")

        def remove(message_id):
            return ops.post("removals", json={"conversation": "room", "message_id": message_id})

        assert remove("m2").status_code == remove("unknown").status_code == 403
        assert [remove("m1").json()["removed"] for _ in range(2)] == [True, False]
        eventually(lambda: backend.requests)
        port.app.state.deployment.journal.close()
        assert [(each.json()["type"], each.json()["data"]["id"]) for each in backend.requests] == [
            ("message.removed", "m1")
        ]
    assert say(port, "ledger", "look", forwarded_from="m1").refusal.code == "message_removed"


@pytest.fixture
def follow(port, monkeypatch):
    """`follow(token)` opens the stream of "room", and gives its status and its frames."""
    monkeypatch.setattr(stream, "POLL_S", 0.02)
    monkeypatch.setattr(stream, "KEEP_ALIVE_S", 0.1)

    def frames(response):
        frame = {}
        for line in response.iter_lines():
            if line:
                frame.update([line.split(": ", 1)])
            else:
                yield frame
                frame = {}

    with port.serving() as url, httpx.Client(timeout=20) as client, ExitStack() as streams:

        def open_stream(token, **headers):
            headers["authorization"] = f"Bearer {token}"
            request = client.stream("GET", f"{url}{API}stream?conversation=room", headers=headers)
            response = streams.enter_context(request)
            return response, frames(response)

        yield open_stream


def next_event(frames):
    return next(frame for frame in frames if "event" in frame)


def test_the_stream_sends_each_event_once_and_resumes(port, follow):
    response, frames = follow(ADMIN)
    assert response.headers["content-type"].startswith("text/event-stream")
    trip(port, "ledger", conversation="elsewhere")
    trip(port, "bot")
    stopped = next_event(frames)
    data = json.loads(stopped["data"])
    assert (stopped["event"], data["agent"], data["state"]) == ("agent.state", "bot", "stopped")
    port.admin.post("reset_guard", json={"agent_id": "bot"})
    active = next_event(frames)
    assert json.loads(active["data"])["state"] == "active"
    assert next_event(follow(ADMIN)[1]) == stopped
    assert next_event(follow(ADMIN, **{"last-event-id": stopped["id"]})[1]) == active


def test_a_user_gets_the_stream_only_while_they_take_part_and_hold_a_token(port, follow):
    trip(port, "bot")
    record, secret = tokens.create(port.store, "user", "kim")
    _, frames = follow(secret)
    assert [next(frames) for _ in range(2)] == [{"": "open"}] * 2
    person = Message(Caller(user="kim", is_person=True), "stop that", id="p1", conversation="room")
    Limiter(port.store, port.keyring).admit(person, port.policy.current.default)
    assert next_event(frames)["event"] == "agent.state"
    tokens.revoke(port.store, record.id)
    assert all("event" not in frame for frame in frames)


def test_one_user_holds_a_bounded_number_of_streams(port, follow, monkeypatch):
    monkeypatch.setitem(stream.MAX_STREAMS, "user", 2)
    token = port.token("user", "ana")
    responses = [follow(token)[0] for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    responses[0].close()
    assert eventually(lambda: follow(token)[0].status_code == 200)
