"""Saving, versions, the catalog, import and export."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.console.drafts import as_yaml
from extproc.policy import parse_policy
from extproc.store import policies
from tests.console.admin import AdminPort

INVALID = "Invalid config: one or more guardrail controls failed validation."
PII = {"check": "pii", "stage": "input", "action": "redact"}


def test_versions_history_and_rollback(store, tmp_path):
    port = AdminPort(store, tmp_path)
    first, second = {"controls": [PII]}, {"mode": "monitor_only"}
    port.save("bot", first)
    port.save("bot", second)
    assert port.policy.current.agents["bot"].monitor_only
    assert port.admin.get("agents/bot").json() == second
    assert port.admin.get("agents/bot?inherited=true").json()["timeout_ms"] == 2000
    back = port.admin.post("rollback/bot", json={"version": 1})
    assert (back.json(), back.headers["etag"]) == (first, '"3"')
    assert not port.policy.current.agents["bot"].monitor_only
    assert port.admin.delete("agents/bot").status_code == 204
    assert port.admin.get("agents/bot").status_code == 404
    versions = port.admin.get("history/bot").json()["versions"]
    assert [(each["version"], each["config"]) for each in versions] == [
        (4, None),
        (3, first),
        (2, second),
        (1, first),
    ]
    assert port.admin.post("rollback/bot", json={"version": 4}).status_code == 404
    assert port.admin.post("rollback/bot", json={"version": 2}).json() == second


def test_a_save_over_a_newer_version_is_refused(port):
    def put(version):
        return port.admin.put("agents/bot", json={}, headers={"if-match": version}).status_code

    assert [put('"0"'), put('"0"'), put('"1"'), put('"1"'), put("2"), put("soon")] == [
        200,
        412,
        200,
        412,
        200,
        400,
    ]


def test_an_agent_in_the_file_is_read_only(make_port):
    port = make_port({"agents": {"bot": {"mode": "monitor_only"}}})
    assert port.admin.get("agents/bot").json() == {"mode": "monitor_only"}
    assert port.admin.get("agents").json()["agents"][0]["source"] == "file"
    changes = [
        port.admin.put("agents/bot", json={}),
        port.admin.delete("agents/bot"),
        port.admin.post("rollback/bot", json={"version": 1}),
    ]
    assert [reply.status_code for reply in changes] == [409, 409, 409]
    assert port.admin.put("agents/bot", json={"timeout_ms": 1}).status_code == 400


@pytest.mark.parametrize(
    ("config", "path"),
    [
        ({"controls": [{**PII, "check": "CANARY"}]}, "controls[0].check"),
        ({"controls": [{**PII, "action": "CANARY"}]}, "controls[0].action"),
        ({"controls": [{**PII, "settings": {"entities": ["CANARY"]}}]}, "controls[0].settings.entities[0]"),
        (
            {"controls": [{**PII, "check": "pattern", "settings": {"pattern": "(CANARY"}}]},
            "controls[0].settings",
        ),
        (
            {"controls": [{**PII, "check": "url", "settings": {"allow_hosts": ["CANARY x/"]}}]},
            "controls[0].settings",
        ),
        ({"controls": [{**PII, "check": "denylist"}]}, "controls[0].settings.terms"),
        ({"controls": [PII, PII]}, "controls[1].name"),
        ({"keys": ["sk-CANARY"]}, "keys[0]"),
        ({"block_message": "CANARY" * 100}, "block_message"),
        ({"floor": {}}, "floor"),
        (["CANARY"], ""),
    ],
)
def test_a_bad_policy_is_explained_and_not_echoed_or_saved(port, config, path):
    port.save("bot", {"timeout_ms": 500})
    reply = port.admin.put("agents/bot", json=config)
    assert (reply.status_code, reply.json()["error"]) == (400, INVALID)
    assert reply.json()["details"][0]["path"].startswith(path)
    assert "CANARY" not in reply.text.upper()
    assert port.admin.get("agents/bot").json() == {"timeout_ms": 500}


@pytest.mark.parametrize("content", [b"", b" \n", b'{"mode": "scan_all", "mode": "monitor_only"}', b"[" * 100_000])
def test_an_unclear_body_saves_nothing(port, content):
    assert port.admin.put("agents/bot", content=content).status_code == 400
    assert port.admin.get("agents/bot").status_code == 404


def test_a_name_may_hold_markup_and_slashes(port):
    name = "team/<b>é?#</b>"
    port.save(quote(name, safe=""), {})
    assert [agent["name"] for agent in port.admin.get("agents").json()["agents"]] == [name]
    assert len(port.admin.get(f"history/{quote(name)}").json()["versions"]) == 1
    assert port.admin.put("agents/other", json={}).status_code == 400


def test_a_control_that_no_longer_validates_is_reported(make_port):
    make_port().save("bot", {"controls": [{"check": "secrets", "stage": "input"}, PII]})
    port = make_port(checks_enabled=["secrets"])
    assert [check["name"] for check in port.admin.get("catalog").json()["checks"]] == ["secrets"]
    assert port.admin.get("agents").json()["agents"][0]["dropped"][0]["path"] == "agents.bot.controls[1].check"
    assert port.admin.post("rollback/bot", json={"version": 1}).status_code == 400
    assert len(policies.history(port.store, "bot")) == 1


def test_no_reply_holds_the_floors_settings(make_port):
    floor = {
        "timeout_ms": 31337,
        "block_message": "CANARY",
        "limits": {"daily_chars": 31337},
        "webhooks": [{"url": "http://127.0.0.1/CANARY"}],
        "controls": [{"check": "denylist", "stage": "input", "action": "block", "settings": {"terms": ["CANARY"]}}],
    }
    port = make_port({"floor": floor}, floor=floor)
    port.save("bot", {})
    claimed = port.admin.get("catalog").json()["floor"]
    assert claimed["controls"] == [{"check": "denylist", "stage": "input", "action": "block"}]
    for path in (
        "catalog",
        "schema",
        "agents",
        "agents/bot?inherited=true",
        "policy",
        "policy?agent_id=bot",
        "budgets",
    ):
        reply = port.admin.get(path)
        assert reply.status_code == 200, path
        assert "CANARY" not in reply.text
        assert "31337" not in reply.text


def test_the_catalog_describes_each_check(port):
    checks = {check["name"]: check for check in port.client_of("user", "kim").get("catalog").json()["checks"]}
    assert checks["injection"]["stages"] == ["input", "retrieval", "tool_result"]
    assert checks["injection"]["actions"] == ["flag", "block"]
    assert checks["denylist"]["settings"]["required"] == ["terms"]
    assert checks["hook"]["admin_settings"] == ["url", "secret_env"]
    assert checks["url"]["admin_settings"] == []
    assert checks["policy"]["needs"] == "GUARDRAILS_JUDGE_URL"
    assert all(check["latency_hint"] for check in checks.values())


VULNETIX = """
apiVersion: vulnetix.com/v1
kind: AiFirewallPolicy
spec: {guardrails: [{name: cap, ruleType: max_messages, pattern: "300", action: block}]}
"""
CAP = {"check": "max_messages", "stage": "input", "name": "cap", "action": "block", "settings": {"limit": 300}}


@pytest.mark.parametrize(
    ("content", "policy", "left_out"),
    [
        ("\ufeffloop:\r\n  mode: off\r\n", {"loop": {"mode": "off"}}, []),
        (json.dumps({"guardrails": {"controls": [PII]}}), {"enabled": False, "controls": [PII]}, []),
        (VULNETIX, {"controls": [CAP]}, []),
        ("{timeout_ms: 300, floor: {}, agents: {x: {}}}", {"timeout_ms": 300}, ["agents", "floor"]),
        ("{timeout_ms: 300, agents: {x: {}, bot: {timeout_ms: 400}}}", {"timeout_ms": 400}, []),
        ("agents: {x: {timeout_ms: 500, owner: ops}}", {"timeout_ms": 500}, ["owner"]),
    ],
)
def test_import_reads_each_form(port, content, policy, left_out):
    reply = port.admin.post("import?agent_id=bot", content=content.encode())
    assert reply.json() == {"policy": policy, "left_out": left_out}


def test_an_export_is_a_policy_file(port):
    config = {"controls": [PII], "loop": {"mode": "off"}}
    port.file.write_text(port.admin.post("export", json={"agent_id": "bot", "policy": config}).text)
    assert port.policy.reload()
    assert port.admin.get("agents/bot").json() == config


TRICKY = st.sampled_from(["off", "007", "1.10", "300", "null", "~", "TRUE", "tRue", "a: b", " x ", "<<", "=", "\x85"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(TRICKY | st.text(), max_size=3), TRICKY | st.text(max_size=20))
def test_any_text_survives_export_and_import(values, name):
    document = {"agents": {f"{name}1": {"allow": values}}}
    assert parse_policy(as_yaml(document)) == document
