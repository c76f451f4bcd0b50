from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from extproc.limits import breakers, feed
from extproc.limits.settings import AgentLimits
from extproc.limits.state import MEMORY_S
from extproc.store import Store, retention, tables
from extproc.store.tables import DAY_S
from extproc.vocabulary import Caller, Outcome
from tests.support.journal import counted
from tests.support.limits import NOON, Room, dump, person, stopped_by


def states(store):
    return [(event.data["state"], event.data["reason"]) for event in feed.after(store, "room")]


def test_two_agents_get_exactly_fifty_messages_under_a_root(store):
    room = Room(store)
    room.rules.limits = AgentLimits()
    trips = counted("limit_trips_total", agent="a", limit="root_budget", enforced="true")
    room.person(id="p", wake=["a"])
    admissions = []
    for n in range(56):
        room.now += 1
        ids = {
            "id": ["p", str(n), None][n % 3],
            "reply_to": [None, "p", "made up", str(n), str(n - 1)][n % 5],
        }
        admissions.append(room.agent(name="ab"[n % 2], **ids))
    assert list(map(stopped_by, admissions)) == [None] * 50 + ["root_budget"] * 6
    refusal = admissions[-1].refusal
    assert (refusal.status, refusal.code, refusal.retry_after_s, trips()) == (429, "rate_limited", None, 3)

    (notice,) = [notice for each in admissions for notice in each.notices]
    (event,) = feed.after(store, "room")
    assert (notice.type, notice.data, notice.webhooks) == ("agent.state", event.data, room.rules.webhooks)
    assert event.data == {
        "agent": "a",
        "conversation": "room",
        "owner": "ops",
        "state": "stopped",
        "reason": "root_budget",
        "until": None,
    }
    room.person()
    assert stopped_by(room.agent()) is None


def test_each_root_is_stopped_once_and_before_any_other_limit(store):
    room = Room(store, root_messages=2, depth=2, burst=2)
    for _ in range(2):
        room.now += 5
        room.person(id="0")
        sent = [room.agent(str(room.now), id=f"{room.now}{n}", reply_to=f"{room.now}{n - 1}") for n in range(2)]
        sent += [room.agent(str(room.now), reply_to=f"{room.now}1") for _ in range(2)]
        assert list(map(stopped_by, sent)) == [None, None, "root_budget", "root_budget"]
    assert states(store) == [("stopped", "root_budget")] * 2


def test_nothing_but_a_persons_message_in_that_conversation_renews_a_root(store):
    room = Room(store, root_messages=1)
    room.agent()
    room.person(conversation="elsewhere", id="p")
    breakers.reset_guard(store, "a", "room", now=room.now)
    for caller in (Caller("b"), Caller("a", "kim"), Caller()):
        assert stopped_by(room.limiter.admit(room.message(caller, reply_to="p"), room.rules)) == "root_budget"
    pinned = room.message(Caller("a", conversation="room"), conversation="fresh")
    assert stopped_by(room.limiter.admit(pinned, room.rules)) == "root_budget"
    for _ in range(3):
        room.now += MEMORY_S - 1
        assert stopped_by(room.agent()) == "root_budget"


@pytest.mark.parametrize(
    ("limit", "name", "conversations"),
    [("root_messages", "root_budget", 1), ("daily_messages", "daily_messages", 9), ("burst", "rate", 1)],
)
def test_replicas_that_race_admit_exactly_the_limit(store, store_url, limit, name, conversations):
    with ExitStack() as replicas, ThreadPoolExecutor(8) as pool:
        rooms = [Room(replicas.enter_context(closing(Store(store_url))), **{limit: 25}) for _ in range(3)]
        agents = 4 if name == "root_budget" else 1

        def send(n):
            return rooms[n % 3].agent(str(n), name=f"a{n % agents}", conversation=f"c{n % conversations}")

        admissions = list(pool.map(send, range(60)))
    assert sorted(str(stopped_by(each)) for each in admissions) == ["None"] * 25 + [name] * 35
    assert sum(each.messages for each in breakers.spending(store, now=NOON)) == 25
    assert sum(len(each.notices) for each in admissions) == len(feed.recent(store)) == (name == "root_budget")


def test_depth_opens_the_breaker_one_past_the_limit(store):
    room = Room(store, depth=3)
    room.person(id="0")
    chain = [room.agent(name="ab"[n % 2], id=str(n), reply_to=str(n - 1)) for n in range(1, 5)]
    assert list(map(stopped_by, chain)) == [None, None, None, "depth"]
    assert stopped_by(room.agent(reply_to="0")) == "breaker"
    assert [stopped_by(room.agent(name="b", reply_to="0")) for _ in range(5)] == [None] * 5
    room.person(id="again", reply_to="3")
    assert stopped_by(room.agent(name="b", reply_to="again")) is None
    assert states(store) == [("stopped", "depth")]


@pytest.mark.parametrize("ids", [("same", "same"), (None, "made up")])
def test_a_reused_or_made_up_id_does_not_shorten_a_chain(store, ids):
    room = Room(store, depth=3)
    assert [stopped_by(room.agent(id=ids[0], reply_to=ids[1])) for _ in range(4)] == [None] * 3 + ["depth"]


def test_an_id_sent_again_keeps_its_depth(store):
    room = Room(store, depth=2)
    room.agent(id="1")
    room.agent(id="2", reply_to="1")
    room.agent(id="2")
    assert stopped_by(room.agent(reply_to="2")) == "depth"


@pytest.mark.parametrize(
    ("texts", "last"),
    [("xxx", "repetition"), ("xaxbx", "repetition"), ("xabxcx", None), ("xxy", None), ("    ", None)],
)
def test_the_third_of_five_is_a_repetition(store, texts, last):
    room = Room(store)
    assert [stopped_by(room.agent(text)) for text in texts] == [None] * (len(texts) - 1) + [last]


def test_a_breaker_holds_one_agent_in_one_conversation_for_the_cooldown(store):
    room = Room(store)
    third = [room.agent("x") for _ in range(3)][-1]
    assert (third.refusal.retry_after_s, len(third.notices)) == (60, 1)
    assert breakers.open_breakers(store, now=room.now) == [("a", "room", "repetition", NOON + 60)]
    assert breakers.open_breakers(store, ["b"], now=room.now) == []
    assert not room.agent("x", name="b").refusal and not room.agent("x", conversation="other").refusal

    room.now += 59.5
    held = room.agent()
    assert (stopped_by(held), held.refusal.retry_after_s, held.notices) == ("breaker", 0.5, [])
    room.now += 0.5
    assert stopped_by(room.agent()) is None
    assert breakers.open_breakers(store, now=room.now) == []


@pytest.mark.parametrize(("where", "closed"), [("room", 1), (None, 2)])
def test_reset_guard_closes_the_breaker_and_forgets_the_repeats(store, where, closed):
    room = Room(store)
    for conversation in ("room", "other") * 3:
        room.agent("x", conversation=conversation)
    assert breakers.reset_guard(store, "b", where, now=room.now) == 0
    assert breakers.reset_guard(store, "a", where, now=room.now) == closed
    assert len(breakers.open_breakers(store, now=room.now)) == 2 - closed
    assert stopped_by(room.agent("x")) is None
    assert states(store) == [("stopped", "repetition"), ("active", "reset")]


def test_five_at_once_then_one_a_second(store):
    room = Room(store, burst=5)
    assert [stopped_by(room.agent()) for _ in range(6)] == [None] * 5 + ["rate"]
    assert not room.agent(name="b").refusal and not room.agent(conversation="other").refusal
    room.now += 0.99
    assert room.agent().refusal.retry_after_s == 0.01
    room.now += 0.01
    assert [stopped_by(room.agent()) for _ in range(2)] == [None, "rate"]
    room.now -= 30
    assert stopped_by(room.agent()) == "rate"
    room.now += 1000
    assert [stopped_by(room.agent()) for _ in range(6)] == [None] * 5 + ["rate"]


def test_daily_messages_survive_a_restart_and_free_at_midnight(store, store_url):
    before = Room(store, daily_messages=2)
    assert not any(before.agent(conversation=name).refusal for name in ("one", None))
    with closing(Store(store_url)) as reopened:
        room = Room(reopened, daily_messages=2)
        room.now += DAY_S / 2 - 1
        refusal = room.agent().refusal
        assert (refusal.code, refusal.blocked_by, refusal.retry_after_s) == (
            "budget_exceeded",
            "daily_messages",
            1,
        )
        assert stopped_by(room.agent(name="b")) is None
        room.now += 1
        assert stopped_by(room.agent()) is None


def test_daily_characters_count_a_stream_and_refuse_what_does_not_fit(store):
    room = Room(store, daily_chars=10)
    assert room.agent("x" * 11).refusal.retry_after_s is None
    ticket = room.agent("é🙂", streamed=True).ticket
    assert [stopped_by(room.limiter.charge(ticket, chars=n)) for n in (5, 4, 2)] == [
        None,
        "daily_chars",
        None,
    ]
    assert [stopped_by(room.agent(text)) for text in ("ab", "a", "b")] == ["daily_chars", None, "daily_chars"]
    assert breakers.spending(store, now=room.now) == [("a", 2, 10, 0)]


def test_a_streamed_message_is_a_repetition_by_its_whole_text(store):
    room = Room(store)

    def upload(text):
        return room.limiter.conclude(room.agent("same start", streamed=True).ticket, text)

    sent = [upload("a"), room.agent("x"), upload("b"), upload("x"), upload("x"), room.agent()]
    assert list(map(stopped_by, sent)) == [None] * 4 + ["repetition", "breaker"]
    assert states(store) == [("stopped", "repetition")]


def test_fan_out_moves_the_rest_to_deliver_only(store):
    room = Room(store)
    assert room.agent(wake=list("aabcde")).deliver_only == ()
    for cut in (room.agent(wake=list("aabcdefg")), room.person(wake=list("abcdefg"))):
        assert (cut.refusal, cut.wake, cut.deliver_only) == (None, tuple("abcde"), ("f", "g"))
        assert [each.control for each in cut.decisions] == ["fan_out"]


def test_a_message_that_the_backend_rejects_spends_nothing(store):
    room = Room(store, root_messages=2, burst=2, daily_messages=2, daily_chars=4, depth=2)
    room.agent("k")
    for _ in range(4):
        ticket = room.agent("x", id="m").ticket
        room.limiter.charge(ticket, chars=2)
        room.limiter.refund(ticket)
        room.limiter.refund(ticket)
    assert breakers.spending(store, now=room.now) == [("a", 1, 1, 0)]
    assert [stopped_by(room.agent("x")) for _ in range(2)] == [None, "root_budget"]


def test_a_refund_goes_to_the_root_and_the_days_that_paid(store):
    room = Room(store, root_messages=1)
    ticket = room.agent("abc", streamed=True).ticket
    room.now += DAY_S
    room.limiter.charge(ticket, chars=5)
    room.person()
    room.agent("z")
    room.limiter.refund(ticket)
    assert stopped_by(room.agent()) == "root_budget"
    assert [breakers.spending(store, now=day) for day in (NOON, room.now)] == [
        [("a", 0, 0, 0)],
        [("a", 1, 1, 0)],
    ]


def test_a_persons_message_that_the_backend_rejects_is_no_root(store):
    room = Room(store, root_messages=3)
    room.agent()
    rejected = room.person().ticket
    room.agent()
    room.limiter.refund(rejected)
    for _ in range(20):
        room.limiter.refund(room.person().ticket)
    assert [stopped_by(room.agent()) for _ in range(2)] == [None, "root_budget"]


def test_flags_follow_a_message_through_forwards_whatever_is_done_with_its_id(store):
    room = Room(store)
    assert room.agent(id="m", flags=["ROLE_HIJACK"]).flags == ("ROLE_HIJACK",)
    room.limiter.refund(room.agent(id="m").ticket)
    room.agent(id="m", conversation="other")
    once = room.agent(id="f", forwarded_from="m", conversation="other", streamed=True)
    room.limiter.conclude(once.ticket, "text", ["FAKE_TURN"])
    assert room.agent(name="b", forwarded_from="f", conversation="third").flags == (
        "FAKE_TURN",
        "ROLE_HIJACK",
    )
    assert room.agent(forwarded_from="unknown").flags == room.agent(reply_to="m").flags == ()


def test_people_are_left_alone_until_an_agent_writes_or_is_woken(store):
    room = Room(store, root_messages=1, burst=1, daily_messages=1, daily_chars=9)
    for _ in range(4):
        admission = room.person("the same long text")
        assert (admission.refusal, admission.decisions, admission.flags, admission.wake) == (None, [], (), ())

    def guarded(**fields):
        return room.limiter.involves_agents(room.message(person(), **fields))

    assert [guarded(), guarded(conversation=None), guarded(wake=["a"]), guarded(to_agent=True)] == [
        0,
        0,
        1,
        1,
    ]
    room.person(wake=["a"])
    room.agent(conversation="other")
    assert guarded() and guarded(conversation="other") and not guarded(conversation="third")


def test_messages_in_no_conversation_share_no_root(store):
    room = Room(store, root_messages=1, burst=3)
    assert [stopped_by(room.agent(conversation=None)) for _ in range(4)] == [None] * 3 + ["rate"]


@pytest.mark.parametrize(
    ("limits", "name"),
    [
        ({"root_messages": 2}, "root_budget"),
        ({"depth": 2}, "depth"),
        ({"repeats": 3}, "repetition"),
        ({"burst": 2}, "rate"),
        ({"daily_messages": 2}, "daily_messages"),
        ({"daily_chars": 2}, "daily_chars"),
    ],
)
def test_monitor_only_counts_and_changes_nothing(store, limits, name):
    room = Room(store, **{"repeats": 9} | limits)
    room.rules.monitor_only = True
    trips = counted("limit_trips_total", agent="a", limit=name, enforced="false")
    last = [room.agent("x", id="m", reply_to="m", wake=list("abcdef"), flags=["F"]) for _ in range(3)][-1]
    assert (last.refusal, last.notices, last.flags, last.deliver_only) == (None, [], (), ())
    assert [(each.control, each.enforced) for each in last.decisions] == [(name, False), ("fan_out", False)]
    assert (trips(), states(store), breakers.open_breakers(store, now=room.now)) == (1, [], [])
    assert breakers.spending(store, now=room.now) == [("a", 3, 3, 0)]
    room.rules.monitor_only = False
    assert stopped_by(room.agent("x", reply_to="m")) == name


@pytest.mark.parametrize(("fail_open", "monitor_only", "refused"), [(1, 0, False), (0, 0, True), (0, 1, False)])
def test_fail_open_decides_when_the_store_is_down(tmp_path, fail_open, monitor_only, refused):
    (tmp_path / "file").touch()
    room = Room(Store(tmp_path / "file" / "store.db"))
    room.rules.fail_open, room.rules.monitor_only = fail_open, monitor_only
    admission = room.agent(wake=list("abcdef"), flags=["F"])
    assert (admission.decisions[0].outcome, bool(admission.refusal)) == (Outcome.NOT_EVALUATED, refused)
    assert (admission.deliver_only, admission.flags) == ((("f",), ("F",)) if fail_open else ((), ()))
    assert room.limiter.involves_agents(room.message(person()))


def test_limits_resume_where_they_were_after_an_outage(postgres):
    with closing(Store(postgres.new_database())) as store:
        room = Room(store, root_messages=2)
        ticket = room.agent(streamed=True).ticket
        postgres.stop()
        assert [len(room.limiter.charge(ticket, chars=1).decisions) for _ in range(2)] == [1, 0]
        postgres.start()
        assert [stopped_by(room.agent()) for _ in range(2)] == [None, "root_budget"]


def test_any_string_is_a_name_and_no_text_is_stored(store):
    room, odd = Room(store, root_messages=3), "\0\ud800" + "".join(map(chr, range(0x20000, 0x21000)))
    ids = {"id": odd, "reply_to": odd, "forwarded_from": odd, "flags": [odd]}
    sent = [room.limiter.admit(room.message(Caller(odd), "canary" + odd, odd, **ids), room.rules) for _ in range(3)]
    assert list(map(stopped_by, sent)) == [None, None, "repetition"]
    assert "canary" not in dump(store) + repr(sent)
    (breaker,) = breakers.open_breakers(store, now=room.now)
    assert breakers.reset_guard(store, breaker.agent, breaker.conversation, now=room.now) == 1


def test_all_state_expires(store):
    room = Room(store)
    for _ in range(3):
        room.agent("x", id="m", flags=["F"])
    list(retention.purge(store, 30, room.now + 59))
    assert stopped_by(room.agent()) == "breaker"
    list(retention.purge(store, 30, room.now + MEMORY_S))
    with store.read() as connection:
        assert not any(connection.execute(table.select()).all() for table in tables.metadata.sorted_tables)
