import threading

import pytest
from prometheus_client import REGISTRY

from extproc.policy import LivePolicy, PolicyError, live
from extproc.settings import Settings
from extproc.store import Store, StoreError, policies
from tests.support.stack import eventually


def metric(name, **labels):
    return REGISTRY.get_sample_value(f"guardrails_policy_{name}", labels)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text("timeout_ms: 100")
    return path


@pytest.fixture
def follow(monkeypatch):
    monkeypatch.setattr(live, "POLL_S", 0.02)
    monkeypatch.setattr(live, "STORE_WAIT_S", 0.5)
    started = []

    def start(path, store=None, **settings):
        started.append(LivePolicy(path, Settings(**settings), store))
        started[-1].start()
        return started[-1]

    yield start
    for policy in started:
        policy.stop()


def test_a_bad_file_stops_the_start(file):
    file.write_text("timeout_ms: 1")
    with pytest.raises(PolicyError, match="timeout_ms"):
        LivePolicy(file, Settings(), None)


def test_a_change_is_followed_and_the_old_policy_is_left_whole(file, follow):
    policy = follow(file)
    before = policy.current
    file.write_text("timeout_ms: 200")
    eventually(lambda: metric("info", version=before.version) == 0)
    assert (before.default.timeout_ms, policy.current.default.timeout_ms) == (100, 200)
    eventually(lambda: metric("info", version=policy.current.version) == 1)


def test_a_slow_poll_does_not_undo_a_reload(file, monkeypatch):
    policy, read_file = LivePolicy(file, Settings()), live.read_file
    reloading = threading.Thread(target=policy.reload)

    def overtaken(path):
        content = read_file(path)
        monkeypatch.undo()
        file.write_text("timeout_ms: 200")
        reloading.start()
        reloading.join(0.3)
        return content

    monkeypatch.setattr(live, "read_file", overtaken)
    policy._poll_file()
    reloading.join()
    assert policy.current.default.timeout_ms == 200


def test_a_config_maps_symlink_swap_is_followed(tmp_path, follow):
    for name, timeout in (("..old", 100), ("..new", 200)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "policy.yaml").write_text(f"timeout_ms: {timeout}")
    (tmp_path / "..data").symlink_to("..old")
    (tmp_path / "policy.yaml").symlink_to("..data/policy.yaml")
    policy = follow(tmp_path / "policy.yaml")
    (tmp_path / "..next").symlink_to("..new")
    (tmp_path / "..next").replace(tmp_path / "..data")
    eventually(lambda: policy.current.default.timeout_ms == 200)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("timeout_ms: 1", "timeout_ms: must be"), ("", "is empty"), (None, "can't be read")],
)
def test_a_bad_reload_keeps_the_last_good_policy(file, caplog, content, cause):
    policy = LivePolicy(file, Settings(), None)
    good = policy.current
    file.unlink() if content is None else file.write_text(content)
    assert (policy.reload(), policy.reload(), policy.current, metric("reload_failed")) == (
        False,
        False,
        good,
        1,
    )
    assert cause in caplog.text
    file.write_text("timeout_ms: 100")
    assert (policy.reload(), policy.current.version, metric("reload_failed")) == (True, good.version, 0)


@pytest.mark.parametrize("bad", ["timeout_ms: 1", ""])
def test_a_replacement_worker_starts_from_the_last_good_file(file, tmp_path, follow, monkeypatch, bad):
    monkeypatch.setenv(live.LAST_GOOD_VARIABLE, str(tmp_path / "copy"))
    first = LivePolicy(file, Settings(), None)
    file.write_text("timeout_ms: 200")
    first.reload()
    file.write_text(bad)
    replacement = follow(file)
    assert (replacement.current.version, metric("reload_failed")) == (first.current.version, 1)
    file.write_text("timeout_ms: 300")
    eventually(lambda: replacement.error is None and replacement.current.default.timeout_ms == 300)


def test_saved_agents_reach_every_worker_and_outlast_a_file_reload(file, follow, store):
    policies.save(store, "first", {"fail_open": False})
    workers = [follow(file, store), follow(file, store)]
    assert all("first" in worker.current.agents for worker in workers)
    policies.save(store, "second", {})
    policies.delete(store, "first")
    eventually(lambda: all(list(worker.current.agents) == ["second"] for worker in workers))
    file.write_text("timeout_ms: 200")
    eventually(lambda: all(worker.current.agents["second"].timeout_ms == 200 for worker in workers))
    assert workers[0].current.version == workers[1].current.version


def test_a_dropped_control_is_counted_and_logged(tmp_path, follow, caplog):
    store = Store(str(tmp_path / "store.db"))
    stale = {"check": "pii", "stage": "nowhere"}
    policies.save(store, "bot", {"controls": [stale, {"check": "secrets", "stage": "input"}]})
    follow(None, store, checks_enabled=["secrets"])
    assert metric("dropped_controls") == 1
    assert "agents.bot.controls[0].check" in caplog.text


@pytest.mark.parametrize("hangs", [False, True])
def test_a_store_that_fails_holds_up_nothing_and_is_caught_up_with(file, tmp_path, follow, monkeypatch, hangs):
    store = Store(str(tmp_path / "store.db"))
    policies.save(store, "old", {})
    running = follow(file, store)
    back, revision = threading.Event(), policies.revision

    def failing(store):
        if not back.wait(30 if hangs else 0):
            raise StoreError("down")
        return revision(store)

    monkeypatch.setattr(policies, "revision", failing)
    starting = follow(file, store)
    file.write_text("timeout_ms: 200")
    eventually(lambda: running.current.default.timeout_ms == starting.current.default.timeout_ms == 200)
    assert (list(running.current.agents), list(starting.current.agents)) == (["old"], [])
    policies.save(store, "new", {})
    back.set()
    eventually(lambda: set(running.current.agents) == set(starting.current.agents) == {"old", "new"})
