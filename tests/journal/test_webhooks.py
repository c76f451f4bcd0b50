import base64
import os
import time

import pytest
import standardwebhooks

from extproc.journal import Journal, webhooks
from extproc.settings import Settings
from extproc.store import Store
from extproc.vocabulary import Notice, Webhook
from tests.support.journal import counted
from tests.support.receiver import Receiver
from tests.support.stack import eventually


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(webhooks, "RETRY_AFTER_S", (0.01, 0.01))


@pytest.fixture
def journal():
    opened = Journal(None, Settings())
    yield opened
    opened.close(0)


def notice(*urls, key="halt-1", secret_env=None):
    return Notice("loop.halted", key, {"agent": "bot\ud800"}, tuple(Webhook(url, secret_env) for url in urls))


def test_the_reference_library_verifies_each_attempt(journal, monkeypatch):
    secret = "whsec_" + base64.b64encode(os.urandom(24)).decode()
    monkeypatch.setenv("HOOK_SECRET", secret)
    delivered = counted("webhooks_total", result="delivered")
    with Receiver(503, 429) as receiver:
        journal.notify(notice(receiver.url, secret_env="HOOK_SECRET"))
        eventually(delivered)
    assert len(receiver.deliveries) == 3
    assert len({each.headers["webhook-id"] for each in receiver.deliveries}) == 1
    for each in receiver.deliveries:
        event = standardwebhooks.Webhook(secret).verify(each.body, each.headers)
        assert (event["type"], event["data"]) == ("loop.halted", {"agent": "bot\ud800"})


@pytest.mark.parametrize(("statuses", "attempts"), [([302], 1), ([307], 1), ([400], 1), ([500] * 9, 3)])
def test_it_follows_no_redirect_and_gives_up_without_logging_the_path(journal, caplog, statuses, attempts):
    failed = counted("webhooks_total", result="failed")
    with Receiver(*statuses) as receiver:
        journal.notify(notice(receiver.url + "/canary"))
        eventually(lambda: "not delivered" in caplog.text)
    assert [each.path for each in receiver.deliveries] == ["/hook/canary"] * attempts
    assert failed() == 1
    assert "canary" not in caplog.text


def test_nothing_is_sent_when_the_secret_is_missing(journal, caplog):
    with Receiver() as receiver:
        journal.notify(notice(receiver.url, secret_env="NO_SUCH_SECRET"))
        journal.close()
    assert receiver.deliveries == []
    assert "NO_SUCH_SECRET" in caplog.text


def test_one_key_is_one_event_across_workers(store):
    workers = [Journal(store, Settings()) for _ in range(3)]
    with Receiver() as receiver:
        for key in ("a", "a", "b", "a"):
            for worker in workers:
                worker.notify(notice(receiver.url, receiver.url, key=key))
        for worker in workers:
            worker.close()
    assert len(receiver.deliveries) == len({each.headers["webhook-id"] for each in receiver.deliveries}) == 2


def test_a_key_is_a_new_event_after_the_quiet_time(journal, monkeypatch):
    monkeypatch.setattr(webhooks, "QUIET_S", 0.05)
    with Receiver() as receiver:
        journal.notify(notice(receiver.url))
        time.sleep(0.06)
        journal.notify(notice(receiver.url))
        journal.close()
    assert len({each.headers["webhook-id"] for each in receiver.deliveries}) == 2


def test_it_is_sent_when_the_store_is_down(tmp_path):
    (tmp_path / "file").touch()
    journal = Journal(Store(tmp_path / "file" / "store.db"), Settings())
    with Receiver() as receiver:
        journal.notify(notice(receiver.url))
        journal.notify(notice(receiver.url))
        journal.close()
    assert len(receiver.deliveries) == 1


def test_a_hung_receiver_delays_no_other_and_its_queue_is_bounded(journal, monkeypatch):
    monkeypatch.setattr(webhooks, "MAX_WAITING", 20)
    monkeypatch.setattr(webhooks, "ATTEMPT_S", 300)
    dropped, failed, delivered = (counted("webhooks_total", result=r) for r in ("dropped", "failed", "delivered"))
    with Receiver(*[None] * 99) as hung, Receiver() as healthy:
        for n in range(1, 26):
            journal.notify(notice(hung.url, healthy.url, key=str(n)))
            eventually(lambda n=n: delivered() == n)
        journal.close(0.1)
    assert (len(healthy.deliveries), dropped(), failed()) == (25, 5, 20)


def test_an_attempt_that_hangs_is_made_again(journal, monkeypatch):
    monkeypatch.setattr(webhooks, "ATTEMPT_S", 0.5)
    delivered = counted("webhooks_total", result="delivered")
    with Receiver(None) as receiver:
        journal.notify(notice(receiver.url))
        eventually(delivered)
    assert len(receiver.deliveries) >= 2
