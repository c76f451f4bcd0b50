import asyncio
import time
from contextlib import closing

import pytest
from pydantic import ValidationError

from extproc.checks import registry
from extproc.checks.base import Context, NotEvaluated
from extproc.engine.control import Control
from extproc.engine.trial import try_text
from extproc.limits import approval, holds
from extproc.limits.approval import Approval, ApprovalSettings
from extproc.store import Store, retention
from extproc.vocabulary import Action, Author, Caller, Stage
from tests.support.limits import KEYRING, dump
from tests.support.stack import eventually

TEXT = "canary \0\ud800 <b>"


@pytest.fixture(autouse=True)
def unbound_afterwards(monkeypatch):
    monkeypatch.setattr(approval, "POLL_S", 0.01)
    yield
    Approval.bind(None)


def ask(**settings):
    context = Context(Caller("bot", "kim", "room"), tool_name="deploy")
    return asyncio.ensure_future(Approval(ApprovalSettings(**settings)).scan(TEXT, Stage.OUTPUT, context))


async def held(store):
    (hold,) = await asyncio.to_thread(eventually, lambda: holds.pending(store))
    return hold


@pytest.mark.parametrize(("approved", "found"), [(True, []), (False, [("APPROVAL_REJECTED", "rejected by ops")])])
def test_another_replica_decides_and_the_text_is_gone_at_once(store, store_url, approved, found):
    async def scenario(console):
        asked = ask()
        hold = await held(console)
        assert (hold.agent, hold.user, hold.conversation, hold.tool, hold.text) == (
            "bot",
            "kim",
            "room",
            "deploy",
            TEXT,
        )
        assert holds.pending(console, ["other"]) == []
        assert not holds.decide(console, hold.id, True, ["other"])
        assert holds.decide(console, hold.id, approved, ["bot"], by="ops")
        assert not holds.decide(console, hold.id, not approved)
        assert "canary" not in dump(console)
        return [(each.category, each.detail) for each in await asked]

    Approval.bind(store)
    with closing(Store(store_url)) as console:
        assert asyncio.run(scenario(console)) == found


def test_no_answer_is_a_refusal_that_comes_before_the_engines_deadline(store):
    async def scenario():
        return await asyncio.wait_for(ask(timeout_s=0.1), Approval(ApprovalSettings(timeout_s=0.1)).timeout_s)

    Approval.bind(store)
    assert [each.category for each in asyncio.run(scenario())] == ["APPROVAL_TIMED_OUT"]
    assert "canary" not in dump(store)


@pytest.mark.parametrize("once_listed", [True, False])
def test_a_client_that_leaves_takes_its_text_along(store, once_listed):
    async def scenario():
        asked = ask()
        await (held(store) if once_listed else asyncio.sleep(0))
        asked.cancel()
        # This one ends after everything that the first left to be done.
        await ask(timeout_s=0.01)

    Approval.bind(store)
    asyncio.run(scenario())
    assert "canary" not in dump(store)


def test_a_dead_workers_hold_cannot_be_decided_and_is_purged(store):
    holds.begin(store, holds.Hold("h", "bot", None, None, "r", None, TEXT, 100, 220))
    assert [len(holds.pending(store, now=now)) for now in (219, 220)] == [1, 0]
    assert not holds.decide(store, "h", True, now=220)
    list(retention.purge(store, 30, 300))
    assert holds.pending(store, now=219) == []


def test_a_store_that_is_down_or_hangs_is_a_refusal(tmp_path, monkeypatch):
    async def scenario():
        return [each.category for each in await ask(timeout_s=0.05)]

    (tmp_path / "file").touch()
    Approval.bind(Store(tmp_path / "file" / "store.db"))
    assert asyncio.run(scenario()) == ["APPROVAL_UNAVAILABLE"]

    monkeypatch.setattr(approval, "STORE_GRACE_S", 0.05)
    store = Store(tmp_path / "store.db")
    Approval.bind(store)
    with store.write():
        assert asyncio.run(scenario()) == ["APPROVAL_UNAVAILABLE"]
    eventually(lambda: not holds.pending(store, now=time.time() - 60))


def test_past_the_most_that_may_wait_it_refuses_at_once(tmp_path, monkeypatch):
    async def scenario():
        return [found[0].category for found in await asyncio.gather(*(ask(timeout_s=0.05) for _ in range(3)))]

    monkeypatch.setattr(approval, "MAX_WAITING", 2)
    store = Store(tmp_path / "store.db")
    store.migrate()
    Approval.bind(store)
    assert asyncio.run(scenario()) == ["APPROVAL_TIMED_OUT"] * 2 + ["APPROVAL_UNAVAILABLE"]


@pytest.mark.parametrize(("approved", "outcome"), [(True, "passed"), (False, "blocked"), (None, "blocked")])
def test_the_engine_waits_past_its_own_deadline_and_fail_open_lets_nothing_by(tmp_path, approved, outcome):
    async def scenario():
        check = Approval(ApprovalSettings(timeout_s=0.3 if approved is None else 30))
        control = Control("ask", check, Stage.INPUT, Action.BLOCK)
        trial = asyncio.ensure_future(try_text([control], "hello", Stage.INPUT, keyring=KEYRING, timeout_ms=100))
        if approved is not None:
            await asyncio.sleep(0.2)
            assert holds.decide(store, (await held(store)).id, approved)
        return (await trial).outcome

    store = Store(tmp_path / "store.db")
    Approval.bind(store)
    assert asyncio.run(scenario()) == outcome


def test_outside_a_worker_nothing_is_held_or_called_clean():
    with pytest.raises(NotEvaluated):
        asyncio.run(Approval(ApprovalSettings()).scan("text", Stage.INPUT, Context()))


def test_it_applies_to_messages_or_to_the_named_tools():
    def applies(**settings):
        check = Approval(ApprovalSettings(**settings))
        return [check.applies(Stage.OUTPUT, Author.MODEL, tool) for tool in (None, "Deploy_prod", "search")]

    assert applies() == [True, False, False]
    assert applies(tools=["deploy*"]) == [False, True, False]
    assert registry.known()["approval"] is Approval
    for bad in (
        {"timeout_s": 0},
        {"timeout_s": True},
        {"timeout_s": 3601},
        {"tools": "deploy"},
        {"tools": [""]},
    ):
        with pytest.raises(ValidationError):
            ApprovalSettings(**bad)
