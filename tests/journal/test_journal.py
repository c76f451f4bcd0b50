import logging
import time
from contextlib import closing

import pytest
from sqlalchemy import select

from extproc.journal import Journal, writer
from extproc.settings import Settings
from extproc.store import Store, StoreUnavailable, events, tables
from extproc.store.tables import DAY_S
from extproc.vocabulary import Caller
from tests.support.journal import counted, decision, report, row
from tests.support.stack import eventually


def started(store, **settings):
    journal = Journal(store, Settings(**settings))
    journal.start()
    return closing(journal)


def test_each_decision_is_a_row_and_a_count(store):
    requests = counted("requests_total", dialect="chat", outcome="redacted")
    shadowed = counted("decisions_total", agent="bot", stage="input", check="url", outcome="redacted", enforced="false")
    with started(store) as journal:
        journal.record(report())
        journal.record(
            report(decision(score=0.5, detail="why", fingerprint="fp:1"), decision(check="url", enforced=False))
        )
        second, first = eventually(lambda: events.page(store))
    assert first[2:] == (
        *("request-1", "bot", "kim", "room", "v1", "chat", "input", "pii", "pii-input", "redact", "redacted"),
        *(True, ["EMAIL"], 0.5, 1, "why", "fp:1"),
    )
    assert (second.check, second.enforced, requests(), shadowed()) == ("url", False, 1, 1)


def test_without_a_store_it_only_counts():
    requests = counted("requests_total", dialect="chat", outcome="redacted")
    with started(None) as journal:
        journal.record(report(decision()))
        assert journal.flush()
    assert requests() == 1


@pytest.mark.parametrize(("keep", "expected"), [(False, None), (True, "s" * 200)])
def test_a_sample_is_kept_only_when_asked_for(store, keep, expected):
    with started(store, store_scanned_text=keep) as journal:
        journal.record(report(decision(sample="s" * 500)))
    with store.read() as connection:
        assert connection.scalars(select(tables.events.c.sample)).all() == [expected]


def test_no_row_poisons_its_batch(store, caplog):
    caplog.set_level(logging.DEBUG)
    lost, odd = counted("journal_lost_total"), "a\0\ud800" + "".join(map(chr, range(0x20000, 0x21000)))
    with started(store, store_scanned_text=True) as journal:
        strange = decision(control=odd, detail=odd, sample=odd, categories=(odd,), score=float("nan"))
        journal.record(report(strange, caller=Caller(odd, odd, odd), request_id=odd))
        bad = [decision(match_count=10**30, sample="canary"), decision(control=None, sample="canary")]
        journal.record(report(decision(), *bad, decision(categories=(object(),)), decision()))
    assert (len(events.page(store)), lost()) == (3, 3)
    assert "canary" not in caplog.text


def test_rows_wait_out_an_outage(postgres, caplog):
    lost, backlog = counted("journal_lost_total"), counted("journal_backlog")
    with closing(Store(postgres.new_database())) as store, started(store) as journal:
        journal.record(report(decision()))
        assert journal.flush(20)
        postgres.stop()
        for n in range(600):
            journal.record(report(decision(), request_id=str(n)))
        assert not journal.flush(0.3)
        assert backlog() == 600
        postgres.start()
        assert journal.flush(20)
        assert [e.request_id for e in events.scan(store)][::-1] == ["request-1", *map(str, range(600))]
    assert (lost(), backlog()) == (0, 0)
    assert caplog.text.count("keeps its rows") == 1
    assert postgres.password not in caplog.text


def test_a_commit_whose_reply_was_lost_is_not_written_twice(store, monkeypatch):
    append, failures = events.append, [StoreUnavailable("the connection was cut")]

    def append_then_fail(*args):
        append(*args)
        if failures:
            raise failures.pop()

    monkeypatch.setattr(events, "append", append_then_fail)
    with started(store) as journal:
        journal.record(report(decision()))
    assert (len(events.page(store)), failures) == (1, [])


def test_every_row_that_is_not_written_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_BACKLOG", 10)
    (tmp_path / "file").touch()
    lost, backlog = counted("journal_lost_total"), counted("journal_backlog")
    with started(Store(tmp_path / "file" / "store.db")) as journal:
        for _ in range(25):
            journal.record(report(decision()))
        assert (lost(), backlog()) == (15, 10)
        journal.close(0.2)
        journal.record(report(decision()))
    assert (lost(), backlog()) == (26, 0)


def test_old_rows_are_purged(store):
    events.append(store, "w", 1, [row(time=time.time() - 9 * DAY_S), row(request_id="new")])
    with started(store, events_retention_days=7):
        eventually(lambda: len(events.page(store)) == 1)
    assert events.page(store)[0].request_id == "new"
