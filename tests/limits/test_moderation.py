import pytest

from extproc.limits import feed, moderation
from extproc.limits.state import MEMORY_S
from extproc.store import retention
from tests.support.limits import Room, stopped_by


def test_a_silence_holds_one_member_in_one_conversation_for_its_time(store):
    room = Room(store)
    moderation.silence(store, "a", "room", 600, now=room.now)
    silence = moderation.silence(store, "a", "room", 60, by="mod", now=room.now)
    assert moderation.silences(store, now=room.now) == [silence]
    assert moderation.silences(store, [], now=room.now) == []
    assert not room.agent(name="b").refusal and not room.agent(conversation="other").refusal
    room.now += 59
    refusal = room.agent().refusal
    assert (refusal.status, refusal.code, refusal.retry_after_s) == (403, "silenced", 1)
    room.now += 1
    assert (room.agent().refusal, moderation.silences(store, now=room.now)) == (None, [])


def test_a_silenced_person_starts_no_root_anywhere_until_it_is_lifted(store):
    room = Room(store, root_messages=1)
    room.agent()
    moderation.silence(store, "kim", None, 60, now=room.now)
    assert [stopped_by(room.person()), stopped_by(room.agent())] == ["silence", "root_budget"]
    assert [moderation.unsilence(store, "kim", None) for _ in range(2)] == [True, False]
    assert [stopped_by(room.person()), stopped_by(room.agent())] == [None, None]


def test_values_out_of_range_are_refused(store):
    for seconds in (0, -1, float("nan"), float("inf")):
        with pytest.raises(ValueError, match="silence lasts"):
            moderation.silence(store, "a", None, seconds)
    with pytest.raises(ValueError, match="500 characters"):
        moderation.report(store, "room", "m", "kim", "x" * 501)


def test_a_removed_message_is_announced_once_and_never_comes_back(store):
    room = Room(store)
    room.agent(id="m")
    notice = moderation.remove(store, "room", "m", by="mod", webhooks=room.rules.webhooks, now=room.now)
    assert moderation.remove(store, "room", "m") is None
    (event,) = feed.after(store, "room")
    assert (notice.type, notice.data, notice.webhooks) == (event.type, event.data, room.rules.webhooks)
    assert (event.type, event.data) == (
        "message.removed",
        {"agent": "a", "conversation": "room", "id": "m", "by": "mod"},
    )
    assert (feed.last_id(store, "room"), feed.after(store, "room", event.id)) == (event.id, [])

    room.now += 2 * MEMORY_S
    list(retention.purge(store, 30, room.now))
    assert stopped_by(room.agent(id="m", conversation="other")) is None
    tries = [
        room.agent(id="m"),
        room.agent(forwarded_from="m", conversation="other"),
        room.person(forwarded_from="m"),
    ]
    assert [each.refusal.code for each in tries] == ["message_removed"] * 3
    moderation.remove(store, "room", "another", now=room.now)
    assert len(feed.after(store, "room", event.id)) == 1

    room.rules.monitor_only = True
    forward = room.agent(id="f", forwarded_from="m")
    assert (forward.refusal, [each.control for each in forward.decisions]) == (None, ["removed"])


def test_reports_are_seen_and_settled_by_the_senders_owner(store):
    room = Room(store)
    room.agent(id="m")
    room.person(id="p")
    room.now += 1
    room.agent(id="m", name="b")
    assert moderation.senders(store, "room", "m") == ["a", "b"]
    assert [feed.takes_part(store, "room", [name]) for name in ("kim", "b", "lee")] == [True, True, False]

    first = moderation.report(store, "room", "m", "kim", "spam")
    assert moderation.report(store, "room", "m", "kim", "again") == first
    second = moderation.report(store, "room", "m", "lee")
    unseen = moderation.report(store, "room", "unknown", "lee")
    assert moderation.reports(store) == [unseen, second, first]
    assert moderation.reports(store, ["a"], reporter="kim") == [first]
    assert moderation.reports(store, ["b"]) == []

    assert [moderation.dismiss(store, first.id, [agent], by="ops") for agent in "baa"] == [False, True, False]
    moderation.remove(store, "room", "m")
    assert [each.resolution for each in moderation.reports(store, only_open=False)] == [
        None,
        "removed",
        "dismissed",
    ]
