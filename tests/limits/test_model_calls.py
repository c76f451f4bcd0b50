from extproc.limits import breakers, feed
from extproc.limits.model_calls import model_call
from extproc.limits.state import SHORT_MEMORY_S
from extproc.vocabulary import Caller
from tests.support.limits import KEYRING, Room, person, stopped_by

IN_ROOM = Caller("a", conversation="room")


def call(room, *person_said, caller=IN_ROOM, text=None):
    text = text or room.message(caller).text
    return room.limiter.admit(model_call(KEYRING, caller, person_said, text), room.rules)


def test_the_root_is_the_last_thing_a_person_said(store):
    room = Room(store, root_messages=2)
    for said in (["fix it"], ["fix it", "go on"], ["fix it", "go on", "go on"]):
        assert [stopped_by(call(room, *said)) for _ in range(4)] == [None, None, "root_budget", "root_budget"]
    assert stopped_by(call(room, "fix it")) == "root_budget"
    assert len(feed.after(store, "room")) == 3


def test_requests_that_name_no_conversation_are_told_apart(store):
    room = Room(store, root_messages=1, burst=1)
    runs = [(Caller("a"), "one"), (Caller("a"), "two"), (Caller("a", "lee"), "one"), (person(), "one")]
    for expected in (None, "root_budget"):
        assert [stopped_by(call(room, said, caller=caller)) for caller, said in runs] == [expected] * 4


def test_a_job_that_sends_one_prompt_every_hour_is_not_a_loop(store):
    room = Room(store, root_messages=2)
    for _ in range(4):
        assert stopped_by(call(room, "summarise", text="summarise")) is None
        room.now += 2 * SHORT_MEMORY_S


def test_a_model_call_does_not_renew_the_conversations_root(store):
    room = Room(store, root_messages=1)
    room.agent()
    assert stopped_by(call(room, "a person never said this")) is None
    assert stopped_by(room.agent()) == "root_budget"


def test_reset_guard_closes_a_breaker_that_model_calls_opened(store):
    room = Room(store)
    assert [stopped_by(call(room, "go", text="same")) for _ in range(3)] == [None, None, "repetition"]
    assert breakers.reset_guard(store, "a", "room", now=room.now) == 1
    assert [event.data["state"] for event in feed.after(store, "room")] == ["stopped", "active"]


def test_tokens_refuse_the_call_after_the_one_that_used_them_up(store):
    room = Room(store, daily_tokens=100)
    for tokens in (99, -50, 1):
        assert room.limiter.charge(call(room, "go").ticket, tokens=tokens).refusal is None
    refusal = call(room, "go").refusal
    assert (refusal.code, refusal.blocked_by) == ("budget_exceeded", "daily_tokens")
    ticket = room.agent().ticket
    assert room.limiter.charge(ticket, tokens=10**30).decisions == []
