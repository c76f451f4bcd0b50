"""Reading the journal, and allowing a false alarm."""

import csv
import io

import pytest

from extproc.policy import parse_policy
from tests.console.admin import AdminPort, report

AGENTS = {"agents": {"bot": {"owner": "ops"}, "ledger": {"owner": "finance"}}}
FINGERPRINT = "fp:" + "0a" * 12


def seen(client, **params):
    return sorted((row["agent"], row["user"]) for row in client.get("events", params=params).json()["events"])


def test_each_token_reads_only_its_own_rows(store, tmp_path):
    port = AdminPort(store, tmp_path, AGENTS)
    port.record(report("bot", "kim"), report("bot", "ana"), report("ledger", "ana"), report("ledger", "ops"))
    kim, ops = port.client_of("user", "kim"), port.client_of("owner", "ops")
    assert len(seen(port.admin)) == 4
    assert seen(kim) == [("bot", "kim")]
    assert seen(kim, user="ana") == seen(kim, agent_id="ledger") == []
    assert seen(ops) == [("bot", "ana"), ("bot", "kim"), ("ledger", "ops")]
    assert seen(ops, agent_id="ledger") == [("ledger", "ops")]
    assert seen(port.client_of("user", "ops")) == [("ledger", "ops")]
    assert [each.get("summary").json()["totals"]["redacted"] for each in (port.admin, ops, kim)] == [4, 3, 1]
    assert "ana" not in kim.get("events/export").text
    callers = [sorted(each.get("callers").json()["agents"]) for each in (port.admin, ops, kim)]
    assert callers == [["bot", "ledger"], ["bot"], []]


def test_filters_pages_and_totals(port):
    outcomes = ["blocked", "retracted", "flagged", "halted", "not_evaluated", "redacted"]
    port.record(*(report(user=each, outcome=each, check="url" if each == "flagged" else "pii") for each in outcomes))

    def users(**params):
        return [row["user"] for row in port.admin.get("events", params=params).json()["events"]]

    assert users() == outcomes[::-1]
    assert users(limit=2, offset=1) == ["not_evaluated", "halted"]
    assert users(check="url") == users(outcome="flagged") == ["flagged"]
    assert users(outcome=["blocked", "retracted"]) == ["retracted", "blocked"]
    assert users(agent_id="nobody") == []
    summary = port.admin.get("summary").json()
    assert summary["totals"] == {"blocked": 2, "redacted": 1, "flagged": 1, "not_evaluated": 1, "halted": 1}
    assert {"check": "url", "stage": "input", "outcome": "flagged", "enforced": True, "count": 1} in summary[
        "breakdown"
    ]
    assert len(summary["series"]) == 30
    assert sum(day["blocked"] for day in summary["series"]) == 2


@pytest.mark.parametrize(
    ("path", "name", "good", "bad"),
    [
        ("events", "limit", 1, 0),
        ("events", "offset", 0, -1),
        ("events", "outcome", "halted", "CANARY"),
        ("summary", "days", 1, 0),
    ],
)
def test_a_parameter_past_its_limit_is_named(port, path, name, good, bad):
    assert port.admin.get(path, params={name: good}).status_code == 200
    reply = port.admin.get(path, params={name: bad})
    assert reply.status_code == 400
    assert reply.json()["details"][0]["path"].startswith(name)
    assert "CANARY" not in reply.text


def test_asking_for_too_much_gives_the_most(port):
    port.record(*(report() for _ in range(501)))
    assert len(seen(port.admin, limit=10**30, days=9999)) == 500
    summary = port.admin.get("summary", params={"days": 366}).json()
    assert summary["days"] == len(summary["series"]) == 365


def test_an_empty_filter_is_none_and_letter_case_is_ignored(port):
    port.record(report("bot", "kim"))
    assert seen(port.admin, agent_id="", check="", outcome="", stage="", days="") == [("bot", "kim")]
    assert seen(port.admin, outcome="Redacted") == [("bot", "kim")]
    assert seen(port.admin, outcome="BLOCKED") == []


def test_a_stored_sample_is_in_no_reply(make_port):
    port = make_port(store_scanned_text=True)
    port.record(report(sample="CANARY"))
    with port.store.read() as connection:
        assert connection.exec_driver_sql("SELECT sample FROM guardrails_events").scalar() == "CANARY"
    for path in ("events", "summary", "events/export", "events/export?format=jsonl"):
        text = port.admin.get(path).text
        assert "pii" in text
        assert "CANARY" not in text


def test_a_detail_that_could_name_the_floors_limit_is_left_out(make_port):
    cap = {"check": "max_messages", "stage": "input", "settings": {"limit": 7}}
    port = make_port({"floor": {"controls": [cap], "loop": {"max_depth": 7}}})
    port.record(
        report(check="max_messages", detail="exceeds limit 7"),
        report(check="multi_agent_guard", detail="exceeds max 7"),
        report(check="max_messages", outcome="not_evaluated", detail="timed out"),
        report(check="agent_limits", detail="500 a day"),
    )
    assert [row["detail"] for row in port.admin.get("events").json()["events"]] == ["500 a day", "timed out", "", ""]
    assert "exceeds" not in port.admin.get("events/export").text


def test_the_export_has_every_row_and_no_formula(port):
    port.record(*[report(agent='=HYPERLINK("x")')] * 1200)
    rows = list(csv.DictReader(io.StringIO(port.admin.get("events/export").text)))
    assert len(rows) == 1200
    assert {row["agent"] for row in rows} == {'\'=HYPERLINK("x")'}


def allow(port, client=None, **row):
    port.record(report(**{"fingerprint": FINGERPRINT, **row}))
    newest = port.admin.get("events").json()["events"][0]
    return (client or port.admin).post(f"events/{newest['id']}/allow")


def shape(agent):
    return {
        traffic: [(each.name, each.stage, each.action, each.parts, each.enforced) for each in controls]
        for traffic, controls in agent.controls.items()
    }


def test_allowing_for_an_agent_that_inherits_changes_nothing_else(port):
    port.save("bot", {"owner": "ops", "timeout_ms": 900})
    before = shape(port.policy.current.agents["bot"])
    for _ in range(2):
        assert allow(port, port.client_of("owner", "ops")).json()["saved"]
    saved = port.admin.get("agents/bot")
    assert saved.json() == {"owner": "ops", "timeout_ms": 900, "allow": [FINGERPRINT]}
    assert saved.headers["etag"] == '"2"'
    assert shape(port.policy.current.agents["bot"]) == before
    assert port.policy.current.written(inherited=True)["allow"] == []


@pytest.mark.parametrize(
    ("agent", "pasted"),
    [
        ("bot", {"agents": {"bot": {"allow": ["a@example.org", FINGERPRINT]}}}),
        ("sha256:" + "0" * 64, {"allow": ["b@example.org", FINGERPRINT]}),
        (None, {"allow": ["b@example.org", FINGERPRINT]}),
    ],
)
def test_a_policy_in_the_file_gets_lines_to_paste(make_port, agent, pasted):
    port = make_port({"allow": ["b@example.org"], "agents": {"bot": {"allow": ["a@example.org"]}}})
    version = port.policy.current.version
    reply = allow(port, agent=agent).json()
    assert not reply["saved"]
    assert parse_policy(reply["paste"]) == pasted
    assert port.policy.current.version == version


def test_the_floors_decision_is_not_allowed_by_an_agent(make_port):
    control = {"check": "pii", "stage": "input", "settings": {"allow": ["CANARY"]}}
    port = make_port(floor={"controls": [control]})
    port.save("bot", {})
    reply = allow(port)
    assert not reply.json()["saved"]
    assert FINGERPRINT in reply.json()["paste"]
    assert "CANARY" not in reply.text
    assert port.admin.get("agents/bot").json() == {}
    assert allow(port, stage="output").json()["saved"]


def test_who_may_allow_what(port):
    port.save("bot", {"owner": "ops"})
    assert allow(port, port.client_of("user", "kim"), user="kim").status_code == 403
    assert allow(port, port.client_of("owner", "finance")).status_code == 404
    assert allow(port, port.client_of("owner", "finance"), user="finance").status_code == 403
    assert allow(port, check="denylist").status_code == allow(port, fingerprint=None).status_code == 409
    assert [row["allowable"] for row in port.admin.get("events?limit=3").json()["events"]] == [
        False,
        False,
        True,
    ]
    assert port.admin.get("agents/bot").json() == {"owner": "ops"}
