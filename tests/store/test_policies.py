from concurrent.futures import ThreadPoolExecutor

import pytest

from extproc.store import policies
from extproc.store.policies import SavedPolicy


def test_versions_rollback_and_deletion(store):
    first = {"z": "\0\ud83d", "a": 10**30}
    assert (policies.revision(store), policies.latest(store)) == (0, {})
    policies.save(store, "bot", first, author="kim")
    policies.save(store, "bot", {})
    assert policies.latest(store) == {"bot": SavedPolicy("bot", 2, {})}

    assert policies.delete(store, "bot")
    assert not policies.delete(store, "bot")
    assert policies.latest(store) == {}
    assert [policies.rollback(store, "bot", version) for version in (0, 3, 4, 10**30)] == [None] * 4

    assert policies.rollback(store, "bot", 1, author="lee") == SavedPolicy("bot", 4, first)
    assert list(policies.latest(store)["bot"].config.items()) == list(first.items())
    history = [(each.version, each.config, each.author) for each in policies.history(store, "bot")]
    assert history == [(4, first, "lee"), (3, None, ""), (2, {}, ""), (1, first, "kim")]
    assert policies.revision(store) == 4


def test_a_stale_save_is_refused(store):
    policies.save(store, "bot", {"n": 1}, replaces=0)
    policies.save(store, "bot", {"n": 2}, replaces=1)
    for stale in (0, 1):
        with pytest.raises(policies.Conflict):
            policies.save(store, "bot", {"n": 3}, replaces=stale)
    assert policies.latest(store)["bot"].config == {"n": 2}


def test_racing_saves_each_get_a_version(store):
    with ThreadPoolExecutor(6) as pool:
        versions = pool.map(lambda n: policies.save(store, "bot", {"n": n}).version, range(24))
        assert sorted(versions) == list(range(1, 25))
