import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.store import events, retention, tables
from extproc.store.events import Filter, Scope
from extproc.store.tables import DAY_S
from tests.support.journal import row

CHOICES = {
    "agent": ["a", "b", "c", None],
    "user": ["kim", "lee", None],
    "check": ["pii", "url"],
    "stage": ["input", "output"],
    "outcome": list(events.TOTALS),
    "enforced": [True, False],
}
FILTERS = st.builds(
    Filter,
    scope=st.none()
    | st.builds(Scope, st.sampled_from(["kim", "", None]), st.lists(st.sampled_from(["a", "b", ""]), unique=True)),
    days=st.sampled_from([None, 1, 3, 365]),
    **{name: st.none() | st.sampled_from(values) for name, values in CHOICES.items()},
)


def matches(one, where):
    scope = where.scope
    if scope and not (one["agent"] in scope.agents or (scope.user and one["user"] == scope.user)):
        return False
    recent = where.days is None or one["time"] // DAY_S > time.time() // DAY_S - where.days
    return recent and all(getattr(where, name) in (None, one[name]) for name in CHOICES)


def test_pages_and_summaries_agree_with_a_plain_filter(store):
    pick, now = random.Random(5), time.time()
    rows = [
        row(
            request_id=str(n),
            time=now - pick.randrange(6) * DAY_S,
            **{k: pick.choice(v) for k, v in CHOICES.items()},
        )
        for n in range(400)
    ]
    events.append(store, "w", 1, rows[:150])
    events.append(store, "w", 2, rows[150:])
    newest_first = sorted(rows, key=lambda one: one["time"])[::-1]

    @settings(derandomize=True, deadline=None, max_examples=80)
    @given(FILTERS, st.integers(0, 5))
    def check(where, offset):
        expected = [one for one in newest_first if matches(one, where)]
        ids = [one["request_id"] for one in expected]
        assert [e.request_id for e in events.page(store, where, limit=7, offset=offset)] == ids[offset : offset + 7]
        assert [e.request_id for e in events.scan(store, where, step=40)] == ids
        summary = events.summary(store, where)
        assert +Counter(summary.totals) == Counter(events.TOTALS[one["outcome"]] for one in expected)
        assert {tally[:4]: tally.total for tally in summary.breakdown} == Counter(
            (one["check"], one["stage"], one["outcome"], one["enforced"]) for one in expected
        )
        assert len(summary.series) == (where.days or 30)
        assert +Counter({day: sum(sums.values()) for day, sums in summary.series.items()}) == Counter(
            datetime.fromtimestamp(one["time"], UTC).date() for one in expected
        )

    check()


def test_a_user_reads_no_other_users_rows(store):
    users = ["kim", "Kim", "kim\0", "kim\ud800", "kim\ufffd", "k%", "x" * 9000 + "1", "x" * 9000 + "2"]
    events.append(store, "w", 1, [row(user=user, request_id=str(n)) for n, user in enumerate(users)])
    for n, user in enumerate(users):
        (own,) = events.page(store, Filter(Scope(user)))
        assert own.request_id == str(n)
        assert events.summary(store, Filter(Scope(user))).totals["redacted"] == 1
        assert events.find(store, own.id, Scope(user)) == own == events.find(store, own.id)
        assert events.find(store, own.id, Scope(users[n - 1])) is None
        assert events.find(store, own.id, Scope()) is None
    for nobody in (Filter(user=""), Filter(agent=""), Filter(Scope("kim"), user="Kim")):
        assert (events.page(store, nobody), events.summary(store, nobody).breakdown) == ([], [])
    assert events.find(store, 10**30) is None
    assert events.page(store, offset=10**30) == []


def test_a_filter_can_name_several_outcomes(store):
    events.append(store, "w", 1, [row(outcome=outcome) for outcome in events.TOTALS])
    where = Filter(outcome=("blocked", "retracted"))
    assert [event.outcome for event in events.page(store, where)] == ["retracted", "blocked"]
    assert +Counter(events.summary(store, where).totals) == {"blocked": 2}


def test_nothing_returns_the_sample(store):
    events.append(store, "w", 1, [row(sample="canary")])
    (event,) = events.page(store)
    assert "canary" not in repr([event, *events.scan(store), events.find(store, event.id), events.summary(store)])


def test_a_batch_sent_twice_is_written_once(store):
    for writer, batch in (("w", 1), ("w", 1), ("v", 1), ("w", 2), ("w", 1)):
        events.append(store, writer, batch, [row()])
    assert len(events.page(store)) == events.summary(store).totals["redacted"] == 3


def test_racing_writers_keep_the_counts_exact(store):
    def write(writer):
        for batch in range(5):
            events.append(store, str(writer), batch, [row(agent=a) for a in random.Random(writer).sample("abcdef", 6)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert events.summary(store).totals["redacted"] == 120
    assert events.agents_seen(store) == list("abcdef")


def test_a_purge_takes_whole_old_days_with_their_counts(store, monkeypatch):
    monkeypatch.setattr(retention, "_STEP", 2)
    now = time.time()
    edge = (now // DAY_S - 30) * DAY_S
    events.append(store, "w", 1, [row(time=edge - 1)] * 5 + [row(time=edge), row()])
    assert max(retention.purge(store, 30, now)) == 2
    assert len(events.page(store)) == events.summary(store, Filter(days=365)).totals["redacted"] == 2
    list(retention.purge(store, 30, now + 40 * DAY_S))
    with store.read() as connection:
        assert not any(connection.execute(table.select()).all() for table in tables.metadata.sorted_tables)
