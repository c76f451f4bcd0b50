import pytest

from extproc.policy import parse_policy
from extproc.vocabulary import Traffic
from tests.support.policies import compiled, controls, errors

PII = {"check": "pii", "stage": "input", "action": "redact"}
INBOUND = ["input", "retrieval", "tool_result"]


def vulnetix(*rules, **spec):
    named = [{"name": f"r{n}", "action": "block", **rule} for n, rule in enumerate(rules)]
    return {
        "apiVersion": "vulnetix.com/v1",
        "kind": "AiFirewallPolicy",
        "spec": {"guardrails": named, **spec},
    }


def test_docsgpt_is_off_and_has_no_controls_unless_it_says_so():
    assert not compiled({"guardrails": {"controls": [PII]}}).default.enabled
    on = compiled({"guardrails": {"enabled": True, "block_message": ""}}).default
    assert (on.enabled, controls(on), on.block_message) == (
        True,
        [],
        "Sorry, I can't help with that request.",
    )
    assert controls(compiled({"guardrails": {"enabled": True, "controls": [PII]}}).default) == [
        ("pii-input", "input", "redact")
    ]


def test_vulnetix_rules_become_controls():
    document = vulnetix(
        {"ruleType": "max_messages", "pattern": "300"},
        {"ruleType": "blocked_pattern", "pattern": "a+", "priority": 10},
        {"ruleType": "pii_redact", "action": "Redact", "pattern": ""},
        {"ruleType": "pii_redact", "action": "redact", "pattern": r"E\d{6}", "baselineId": "staff-id"},
        {"ruleType": "max_messages", "pattern": 5, "enabled": False},
        baseline={"enabled": False},
        providers=[{"slug": "openai", "action": "allow"}],
        prune=True,
    )
    found = compiled(document | {"metadata": {"org": "ours"}}).default.controls[Traffic.MODEL]
    assert [(c.name, c.check.name, c.stage, c.action, c.priority) for c in found] == [
        ("r0", "max_messages", "input", "block", 90),
        *(("r1", "pattern", stage, "block", 10) for stage in INBOUND),
        *(("r2", "pii", stage, "redact", 0) for stage in INBOUND),
        *(("r3", "pattern", stage, "redact", 0) for stage in INBOUND),
    ]
    assert (found[0].check.settings.limit, found[-1].check.settings.pattern) == (300, r"E\d{6}")


def test_an_unquoted_cap_is_read_and_imported():
    text = (
        "apiVersion: vulnetix.com/v1\nkind: AiFirewallPolicy\nspec:\n  guardrails:\n"
        "    - {name: cap, ruleType: max_messages, action: block, pattern: 300}\n"
    )
    cap = {
        "check": "max_messages",
        "stage": "input",
        "name": "cap",
        "action": "block",
        "settings": {"limit": 300},
    }
    assert parse_policy(text) == {"controls": [cap]}


@pytest.mark.parametrize(
    ("document", "path"),
    [
        ({"guardrails": {"controls": [PII | {"check": "moderation"}]}}, "guardrails.controls[0].check"),
        ({"guardrails": {}, "mode": "scan_all"}, "mode"),
        ({"guardrails": []}, "guardrails"),
        (vulnetix({"ruleType": "tool_deny", "pattern": "Bash"}), "spec.guardrails[0].ruleType"),
        (vulnetix({"ruleType": "pii_redact", "action": "strip"}), "spec.guardrails[0].action"),
        (
            vulnetix({"ruleType": "max_messages", "pattern": "9", "action": "redact"}),
            "spec.guardrails[0].action",
        ),
        *(
            (vulnetix({"ruleType": "max_messages", "pattern": cap}), "spec.guardrails[0].pattern")
            for cap in ("0", -1, "ten", 2.5, True, None, "²")
        ),
        (vulnetix({"ruleType": "blocked_pattern"}), "spec.guardrails[0].pattern"),
        (vulnetix({"ruleType": "blocked_pattern", "pattern": "(?<=a)b"}), "spec.guardrails[0].pattern"),
        (vulnetix(*[{"ruleType": "pii_redact", "name": "same"}] * 2), "spec.guardrails[1].name"),
        (vulnetix(providers=[{"slug": "openai", "action": "deny"}]), "spec.providers"),
        (vulnetix(models=[{"slug": "m", "action": "allow"}]), "spec.models"),
        (vulnetix(baseline={"ref": "recommended"}), "spec.baseline"),
        (vulnetix() | {"apiVersion": "vulnetix.com/v2"}, "apiVersion"),
    ],
)
def test_what_cannot_be_enforced_is_an_error_at_the_files_own_key(document, path):
    assert list(errors(document)) == [path]
