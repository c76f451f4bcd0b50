"""Try it."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.judge import ScriptedJudge
from tests.support.stack import eventually

TEXT = "é🙂 a@example.org, Bluebird."
PII = {"check": "pii", "stage": "input", "action": "redact"}
TERMS = {"check": "denylist", "stage": "input", "settings": {"terms": ["Bluebird"]}}


def trial(client, text=TEXT, **body):
    reply = client.post("try", json={"text": text, **body})
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_a_draft_is_tried_and_nothing_is_kept(port):
    version = port.policy.current.version
    result = trial(port.admin, policy={"controls": [PII]})
    assert (result["outcome"], result["text"]) == ("redacted", "é🙂 [EMAIL], Bluebird.")
    assert [TEXT[each["start"] : each["end"]] for each in result["findings"]] == ["a@example.org"]
    assert trial(port.admin)["outcome"] == "passed"
    assert trial(port.admin, policy={"controls": [PII]}, stage="output")["tried"] == []
    assert port.policy.current.version == version
    assert port.admin.get("events").json() == {"events": []}


def test_a_top_level_draft_falls_back_on_the_defaults_not_on_the_file(make_port):
    port = make_port({"mode": "monitor_only", "controls": [PII]})
    monitored = trial(port.admin)
    assert (monitored["text"], monitored["decisions"][0]["enforced"]) == (TEXT, False)
    assert "[EMAIL]" in trial(port.admin, policy={"controls": [PII]})["text"]


def test_the_floor_runs_and_an_owner_does_not_see_where_it_matched(make_port):
    port = make_port({"floor": {"controls": [TERMS]}})
    port.save("bot", {"owner": "ops", "controls": [PII]})
    owners = trial(port.client_of("owner", "ops"), agent_id="bot")
    assert {(each["check"], each["floor"]) for each in owners["decisions"]} == {
        ("denylist", True),
        ("pii", False),
    }
    assert [each["check"] for each in owners["findings"]] == ["pii"]
    assert len(trial(port.admin, agent_id="bot")["findings"]) == 2


def test_a_remote_check_is_called_and_one_that_hangs_is_not_a_pass(port):
    with ScriptedJudge() as service:
        hook = {"check": "hook", "stage": "input", "action": "block", "settings": {"url": service.hook_url}}
        assert trial(port.admin, policy={"controls": [hook]})["outcome"] == "passed"
        assert service.texts == [TEXT]
        service.hang = True
        assert trial(port.admin, "more", policy={"controls": [hook], "timeout_ms": 100})["outcome"] == "not_evaluated"


def test_errors_do_not_echo_the_text(port):
    for body in ({"text": "CANARY" * 20_000}, {"text": "CANARY", "stage": "CANARY"}, {"text": ["CANARY"]}):
        reply = port.admin.post("try", json=body)
        assert reply.status_code == 400
        assert "CANARY" not in reply.text
    assert port.admin.post("try", json={"text": "x", "agent_id": "nobody"}).status_code == 404


def test_a_trial_asks_no_one_for_approval(port):
    result = trial(port.admin, policy={"controls": [{"check": "approval", "stage": "input", "action": "block"}]})
    assert (result["tried"], result["skipped"]) == ([], ["approval-input"])


def test_slow_trials_cannot_take_every_thread(port, monkeypatch):
    monkeypatch.setattr("extproc.console.trial._places", threading.Semaphore(1))
    with ScriptedJudge(hang=True) as service, ThreadPoolExecutor() as pool:
        hook = {"check": "hook", "stage": "input", "settings": {"url": service.hook_url}}
        slow = pool.submit(trial, port.admin, policy={"controls": [hook], "timeout_ms": 1000})
        eventually(lambda: service.calls)
        assert port.admin.post("try", json={"text": "x"}).status_code == 429
        slow.result()
    assert trial(port.admin)["outcome"] == "passed"
