import contextlib
import copy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.policy import PolicyError, parse_policy
from tests.support.policies import compiled, errors, key_hash

EXAMPLES = Path(__file__).parents[2] / "examples" / "policies"


def control(check="pii", stage="input", **keys):
    return {"controls": [{"check": check, "stage": stage, **keys}]}


@pytest.mark.parametrize(
    ("document", "path", "cause"),
    [
        ({"fail_opn": True}, "fail_opn", "did you mean `fail_open`?"),
        ({"Mode": "scan_all"}, "Mode", "did you mean `mode`?"),
        ({"agents": {"loop": {"loop": {"rul": 1}}}}, "agents.loop.loop.rul", "did you mean `rule`?"),
        ({"agents": {"a b": {"floor": {}}}}, 'agents["a b"].floor', "unknown key"),
        (control(settings={"entitys": []}), "controls[0].settings.entitys", "did you mean `entities`?"),
        (control("secret"), "controls[0].check", "did you mean `secrets`?"),
        (control("injection", "output"), "controls[0].stage", "runs only at input, retrieval, tool_result"),
        (control(stage=[]), "controls[0].stage", "at least 1"),
        (control(stage=["input", "out"]), "controls[0].stage[1]", "must be 'input'"),
        ({"controls": [{"check": "pii"}]}, "controls[0].stage", "is required"),
        (control("injection", action="redact"), "controls[0].action", "can only flag or block"),
        (control(stage=["input", "output"], action="pseudonymize"), "controls[0].action", "use `redact`"),
        (control("max_messages"), "controls[0].settings.limit", "is required"),
        (control("injection", settings={"min_hits": 11}), "controls[0].settings.min_hits", "10"),
        (control("pattern", settings={"pattern": "(?<=a)"}), "controls[0].settings.pattern", "RE2"),
        (control("policy", settings={"policy": "No medical advice."}), "controls[0]", "GUARDRAILS_JUDGE_URL"),
        ({"controls": control()["controls"] * 2}, "controls[1].name", "`pii-input` is an earlier"),
        ({"controls": control()["controls"] * 51}, "controls", "at most 50"),
        ({"timeout_ms": 99}, "timeout_ms", "100"),
        ({"timeout_ms": 60_001}, "timeout_ms", "60000"),
        ({"block_message": "x" * 501}, "block_message", "at most 500 characters"),
        ({"retrieval": {"tags": ["<doc>"]}}, "retrieval.tags[0]", "without < and >"),
        ({"retrieval": {"tools": "search"}}, "retrieval.tools", "must be a list"),
        ({"webhooks": [{"url": "ops.example"}]}, "webhooks[0].url", "http:// or https://"),
        ({"routes": [{"path": "/x", "dialect": "antropic"}]}, "routes[0].dialect", "`anthropic`"),
        ({"routes": [{"path": "x", "dialect": "mcp"}]}, "routes[0].path", "begin with /"),
        ({"routes": [{"path": "/x", "dialect": "mcp"}] * 2}, "routes[1].path", "earlier route"),
        (
            {"routes": [{"path": "/", "dialect": "mcp", "fields": {"id": "n"}}]},
            "routes[0].fields",
            "`messages`",
        ),
        ({"identity": {"user": {}}}, "identity.user", "either"),
        ({"identity": {"user": {"metadata": "sub"}}}, "identity.user.metadata", "namespace:key"),
        ({"identity": {"agent": {"header": "X-Api-Key"}}}, "identity.agent.header", "holds a secret"),
        ({"agents": {"other": {}}}, "agents.other", "kept for callers"),
        ({"agents": {name: {"keys": [key_hash("k")]} for name in "ab"}}, "agents.b.keys[0]", "another agent"),
        ({"floor": control(shadow=True)}, "floor.controls[0].shadow", "can't be disabled or shadowed"),
    ],
)
def test_an_error_has_its_key_path_and_cause(document, path, cause):
    found = errors(document)
    assert list(found) == [path]
    assert cause in found[path]


def test_limits_hold_at_their_edges():
    stages = ["input", "retrieval", "tool_result", "output"]
    fifty = [{"check": "pii", "stage": stages, "name": f"c{n}"} for n in range(50)]
    policy = compiled({"controls": fifty, "timeout_ms": 60_000, "block_message": "x" * 500})
    assert {len(controls) for controls in policy.default.controls.values()} == {200}


def test_one_run_reports_every_error():
    document = {"mode": "x", "typo": 1, **control("nope"), "agents": {"a": control("max_messages")}}
    assert set(errors(document)) == {
        "mode",
        "typo",
        "controls[0].check",
        "agents.a.controls[0].settings.limit",
    }


def test_a_flood_of_errors_is_cut_short():
    found = errors({f"key{n}": n for n in range(1200)})
    assert (len(found), found[""]) == (201, "and 1,000 more errors")


def test_a_disallowed_check_is_refused():
    assert "GUARDRAILS_CHECKS_ENABLED" in errors(control(), checks_enabled=["secrets"])["controls[0].check"]
    assert "GUARDRAILS_CHECKS_ENABLED" in errors({}, checks_enabled=["secrts"])[""]


def test_a_check_that_cannot_start_is_an_error_unless_it_is_disabled():
    hook = {"url": "http://127.0.0.1:1/", "secret_env": "NOT_SET_ANYWHERE"}
    assert "is not set" in errors(control("hook", settings=hook))["controls[0].settings"]
    assert not any(compiled(control("hook", settings=hook, enabled=False)).default.controls.values())


def test_no_error_quotes_a_value():
    canary = "canary-value"
    document = {
        "mode": canary,
        "timeout_ms": canary,
        "controls": [
            {"check": canary, "stage": canary},
            *control("pattern", settings={"pattern": f"({canary}"})["controls"],
        ],
        "webhooks": [{"url": canary, "secret_env": canary}],
        "agents": {"bot": {"keys": [canary]}},
        "routes": [{"path": canary, "dialect": canary}],
    }
    found = errors(document)
    assert len(found) == 10
    assert canary not in str(found)


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "pii", "\ud83d", "\x00", "a.b"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["check", "x", "\ud83d"]), inner),
    max_leaves=4,
)
DOCUMENTS = [parse_policy(path.read_bytes()) for path in sorted(EXAMPLES.iterdir())]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(DOCUMENTS), VALUES, st.data())
def test_any_value_in_any_place_compiles_or_is_a_policy_error(document, value, data):
    document = copy.deepcopy(document)
    found = list(places(document))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = value
    with contextlib.suppress(PolicyError):
        assert len(compiled(document).version) == 12
