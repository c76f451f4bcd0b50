import os
import subprocess
import sys

import pytest

from extproc.policy import PolicyError, Route, built_in_controls, load_policy
from extproc.settings import Settings
from extproc.vocabulary import Action, Part, Stage, Traffic, Webhook
from tests.support.policies import compiled, controls, key_hash

PII = {"check": "pii", "stage": "input", "action": "redact"}
SECRETS = {"check": "secrets", "stage": "output", "action": "block"}


def actions(agent, traffic, check):
    found = [control for control in agent.controls[traffic] if control.check.name == check]
    return {(control.stage, part): control.action for control in found for part in control.parts}


def everywhere(action, *stages):
    return {(stage, part): action for stage in stages for part in Part}


def test_defaults():
    policy = load_policy(None, Settings())
    default = policy.default
    assert (default.enabled, default.monitor_only, default.fail_open) == (True, False, True)
    assert (default.timeout_ms, default.block_message) == (2000, "Sorry, I can't help with that request.")
    assert (default.loop.mode, default.loop.depth_limit, default.loop.max_repeats) == ("prod", 500, 4)
    assert default.retrieval_tags == ("document", "documents", "context")
    assert (policy.routes, policy.uses_metadata, dict(policy.agents)) == ((), False, {})


@pytest.mark.parametrize("check", ["secrets", "pii"])
def test_the_built_in_set_masks_only_where_nothing_is_damaged(check):
    default = compiled({}).default
    assert actions(default, Traffic.MODEL, check) == {
        **everywhere("pseudonymize", "input", "retrieval", "tool_result"),
        **everywhere("redact", "output"),
        ("output", "tool_args"): "flag",
    }
    assert actions(default, Traffic.MESSAGES, check) == everywhere("redact", "output")
    assert actions(default, Traffic.OTHER, check) == everywhere("flag", *Stage)


def test_the_rest_of_the_built_in_set():
    default = compiled({}).default
    assert actions(default, Traffic.MODEL, "injection") == everywhere("flag", "retrieval", "tool_result")
    assert actions(default, Traffic.MESSAGES, "injection") == everywhere("flag", "input")
    named = {control.name: control for control in default.controls[Traffic.MODEL]}
    assert len(named) == len(default.controls[Traffic.MODEL])
    cap = named["limit-max-turns"]
    assert (cap.action, cap.priority, cap.check.settings.limit) == ("flag", 90, 200)
    assert not named["secrets-input"].check.settings.generic
    assert set(named["pii-input"].check.settings.entities) == {"CREDIT_CARD", "US_SSN", "IBAN"}


def test_the_built_in_set_can_be_written_out():
    written, default = compiled({"controls": built_in_controls()}).default, compiled({}).default
    assert all(controls(written, traffic) == controls(default, traffic) for traffic in Traffic)


def test_the_built_in_set_leaves_out_disallowed_checks():
    default = compiled({}, checks_enabled=["secrets"]).default
    assert {control.check.name for control in default.controls[Traffic.MODEL]} == {"secrets"}


def test_a_control_with_its_defaults_and_without():
    own = {"name": "mine", "priority": -3, "shadow": True, "parts": "prose", "traffic": ["model"]}
    document = {
        "controls": [
            {"check": "pii", "stage": ["input", "output"]},
            SECRETS | own,
            PII | {"name": "off", "enabled": False},
        ]
    }
    default = compiled(document).default
    plain, _, mine = default.controls[Traffic.MODEL]
    assert controls(default, Traffic.OTHER) == [
        ("pii-input", "input", "flag"),
        ("pii-output", "output", "flag"),
    ]
    assert (plain.priority, plain.enforced, plain.parts, plain.floor) == (0, True, set(Part), False)
    assert (mine.name, mine.priority, mine.enforced, mine.parts) == ("mine", -3, False, {Part.PROSE})


def test_monitor_only_enforces_nothing():
    default = compiled({"mode": "monitor_only", "floor": {"controls": [SECRETS]}}).default
    assert {control.enforced for control in default.controls[Traffic.MODEL]} == {False}
    assert default.loop.mode == "shadow"
    assert compiled({"mode": "monitor_only", "loop": {"mode": "off"}}).default.loop.mode == "off"


def test_an_agent_inherits_what_it_leaves_out():
    policy = compiled(
        {
            "mode": "monitor_only",
            "controls": [PII],
            "loop": {"rule": "strict"},
            "limits": {"burst": 9},
            "retrieval": {"tools": ["search"]},
            "webhooks": [{"url": "https://ops.example/hook"}],
            "agents": {
                "heir": None,
                "own": {
                    "mode": "scan_all",
                    "controls": [],
                    "loop": {"max_repeats": 7},
                    "limits": {"depth": 2},
                },
            },
        }
    )
    heir, own = policy.agents["heir"], policy.agents["own"]
    assert heir.controls is policy.default.controls
    assert (heir.monitor_only, heir.loop.mode, heir.version) == (True, "shadow", policy.version)
    assert (own.monitor_only, own.loop.mode, controls(own)) == (False, "prod", [])
    assert (own.loop.rule, own.loop.max_repeats, own.limits.burst, own.limits.depth) == ("strict", 7, 9, 2)
    assert (own.retrieval_tools, own.webhooks) == ({"search"}, (Webhook("https://ops.example/hook"),))


def test_the_deployments_loop_limits_are_defaults(monkeypatch):
    monkeypatch.setenv("ACE_MULTI_AGENT_MAX_DEPTH", "12")
    monkeypatch.setenv("ACE_MULTI_AGENT_MAX_REPEATS", "6")
    policy = compiled({"loop": {"rule": "strict"}, "agents": {"deep": {"loop": {"max_depth": 90}}}})
    assert (policy.default.loop.depth_limit, policy.default.loop.max_repeats) == (12, 6)
    assert (policy.agents["deep"].loop.depth_limit, policy.agents["deep"].loop.max_repeats) == (90, 6)


def test_allow_adds_up_and_spares_the_floor():
    document = {
        "allow": ["a@example.org"],
        "controls": [
            PII | {"settings": {"allow": ["b@example.org"]}},
            {"check": "injection", "stage": "input"},
        ],
        "floor": {"controls": [SECRETS]},
        "agents": {"bot": {"allow": ["fp:00"]}},
    }
    floor, pii, _ = compiled(document).agents["bot"].controls[Traffic.MODEL]
    assert set(pii.check.settings.allow) == {"a@example.org", "b@example.org", "fp:00"}
    assert not floor.check.settings.allow


def test_routes():
    routes = [
        {"path": "/say", "dialect": "messages", "fields": {"text": "body"}},
        {"path": "/a/*", "dialect": "none"},
    ]
    assert compiled({"routes": routes}).routes == (
        Route("/say", "messages", {"text": "body"}),
        Route("/a/*", "none", {}),
    )


def test_equal_checks_are_built_once_across_controls_agents_and_reloads():
    def first(agent):
        return agent.controls[Traffic.MODEL][0].check

    spelled_out = SECRETS | {"stage": "input", "settings": {"generic": True}}
    different = SECRETS | {"settings": {"generic": False}}
    policy = compiled(
        {"controls": [SECRETS], "agents": {"a": {"controls": [spelled_out]}, "b": {"controls": [different]}}}
    )
    assert first(policy.default) is first(policy.agents["a"]) is first(compiled({"controls": [SECRETS]}).default)
    assert first(policy.default) is not first(policy.agents["b"])


def test_the_version_follows_the_content_alone():
    version = compiled("mode: monitor_only\ntimeout_ms: 300").version
    assert version == compiled('{"timeout_ms": 300, "mode": "monitor_only"}').version
    assert version != compiled("mode: monitor_only\ntimeout_ms: 301").version
    assert version != compiled("mode: monitor_only\ntimeout_ms: 300", floor={"fail_open": False}).version
    program = (
        "from tests.support.policies import compiled;"
        "print(compiled({'mode': 'monitor_only', 'timeout_ms': 300}).version)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip() == version


def test_what_is_shown_as_written_holds_nothing_of_the_floor():
    floor = {
        "timeout_ms": 7777,
        "controls": [{"check": "denylist", "stage": "input", "settings": {"terms": ["canary"]}}],
    }
    policy = compiled({"fail_open": False, "floor": floor, "agents": {"bot": {"owner": "ops"}}})
    assert (policy.written(), policy.written("bot"), policy.written("new")) == (
        {"fail_open": False},
        {"owner": "ops"},
        {},
    )
    whole = policy.written("bot", inherited=True)
    assert (whole["fail_open"], whole["timeout_ms"], whole["controls"]) == (False, 2000, built_in_controls())
    assert "canary" not in str([whole, policy.written(inherited=True), policy.floor_claims, policy.floor_keys])
    assert policy.floor_claims == (("denylist", Stage.INPUT, Action.FLAG),)
    assert controls(policy.compile_agent("copy", whole)) == controls(policy.agents["bot"])


def test_a_draft_is_compiled_under_the_top_level_and_the_floor():
    policy = compiled({"timeout_ms": 300, "floor": {"controls": [SECRETS]}, "agents": {"a": {"keys": [key_hash("k")]}}})
    draft = policy.compile_agent("b", {"controls": [PII]})
    assert (draft.timeout_ms, [name for name, _, _ in controls(draft)]) == (
        300,
        ["secrets-output", "pii-input"],
    )
    for config, path in [
        ({"controls": [{"check": "pii"}]}, "controls[0].stage"),
        ({"keys": [key_hash("k")]}, "keys[0]"),
        ([], ""),
    ]:
        with pytest.raises(PolicyError) as raised:
            policy.compile_agent("b", config)
        assert [problem.path for problem in raised.value.errors] == [path]


def test_the_file_wins_over_a_saved_agent():
    policy = compiled({"agents": {"a": {"timeout_ms": 300}}})
    merged = policy.with_saved({"a": {"timeout_ms": 400}, "b": {"timeout_ms": 500}})
    assert {name: agent.timeout_ms for name, agent in merged.agents.items()} == {"a": 300, "b": 500}
    assert merged.file_agents == {"a"}
    assert merged.default.version == merged.version != policy.version == merged.with_saved({}).version


def test_what_no_longer_validates_in_a_saved_agent_is_dropped_alone():
    unstartable = {
        "check": "hook",
        "stage": "input",
        "settings": {"url": "http://127.0.0.1:1/", "secret_env": "UNSET"},
    }
    config = {"controls": [PII, SECRETS, unstartable], "timeout_ms": 5, "fail_open": False}
    policy = compiled({}, checks_enabled=["secrets", "hook"]).with_saved({"bot": config, "other": {}, "odd": 3})
    bot = policy.agents["bot"]
    assert (controls(bot), bot.timeout_ms, bot.fail_open) == (
        [("secrets-output", "output", "block")],
        2000,
        False,
    )
    assert {problem.path for problem in policy.dropped} == {
        "agents.bot.controls[0].check",
        "agents.bot.controls[2].settings",
        "agents.bot.timeout_ms",
        "agents.other",
        "agents.odd",
    }
    assert (list(policy.agents), policy.written("bot")) == (["bot"], config)


def test_a_saved_agent_takes_no_other_agents_key():
    policy = compiled({"identity": {"agent": {"header": "x-agent"}}, "agents": {"filed": {"keys": [key_hash("a")]}}})
    merged = policy.with_saved(
        {
            "thief": {"keys": [key_hash("a"), key_hash("b")]},
            "rival": {"keys": [key_hash("b"), key_hash("c")]},
            "broken": {"keys": ["not a hash"]},
        }
    )
    labels = {key: merged.identify({"x-api-key": key, "x-agent": "thief"}, {})[0].label for key in "abc"}
    assert labels == {"a": "filed", "b": "other", "c": "rival"}
    assert merged.identify({"x-agent": "broken"}, {})[0].label == "other"
    assert len(merged.dropped) == 4
