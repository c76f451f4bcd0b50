import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.limits.settings import AgentLimits
from extproc.policy import PolicyError
from extproc.vocabulary import Action, Part, Traffic
from tests.support.policies import compiled, controls


def pii(action, entities=("EMAIL",), **keys):
    return {
        "check": "pii",
        "stage": "input",
        "action": action,
        "settings": {"entities": list(entities)},
        **keys,
    }


def test_only_the_keys_that_are_written_bind():
    own = {"mode": "monitor_only", "timeout_ms": 100, "loop": {"max_repeats": 99}, "limits": {"burst": 99}}
    default = compiled(own | {"floor": {"fail_open": False, "limits": {"depth": 3}}}).default
    assert (default.fail_open, default.limits.depth) == (False, 3)
    assert (default.monitor_only, default.timeout_ms) == (True, 100)
    assert (default.loop.max_repeats, default.limits.burst) == (99, 99)


@pytest.mark.parametrize(
    ("own", "floor", "deployment", "enabled"),
    [
        (False, {}, True, False),
        (False, {"timeout_ms": 100}, True, True),
        (False, {"enabled": False, "timeout_ms": 100}, True, False),
        (True, {"enabled": False}, True, True),
        (True, {"enabled": True, "controls": [pii("block")]}, False, False),
    ],
)
def test_who_turns_guardrails_on(own, floor, deployment, enabled):
    default = compiled({"enabled": own, "floor": floor}, enabled=deployment).default
    assert (default.enabled, bool(controls(default)), default.loop.mode != "off") == (enabled,) * 3


@pytest.mark.parametrize(
    ("own", "action"),
    [
        (pii("block", ["PHONE"]), "block"),
        (pii("flag", ["PHONE"]), "redact"),
        (pii("block", enabled=False), "redact"),
        (pii("block", shadow=True), "redact"),
    ],
)
def test_the_floors_settings_stand_with_the_stronger_action(own, action):
    policy = compiled({"controls": [own], "floor": {"controls": [pii("redact", name="base")]}})
    [control] = policy.default.controls[Traffic.MODEL]
    assert (control.name, control.action, control.enforced, control.floor) == ("base", action, True, True)
    assert list(control.check.settings.entities) == ["EMAIL"]


def test_a_flagging_floor_does_not_make_the_built_in_set_mask_tool_arguments():
    default = compiled({"floor": {"controls": [{"check": "secrets", "stage": "output"}]}}).default
    found = [c for c in default.controls[Traffic.MODEL] if (c.check.name, c.stage) == ("secrets", "output")]
    assert {c.action: c.parts for c in found} == {"redact": {"prose", "reasoning"}, "flag": {"tool_args"}}


def test_the_agent_keeps_the_parts_that_the_floor_leaves():
    policy = compiled({"controls": [pii("block", ["PHONE"])], "floor": {"controls": [pii("flag", parts="prose")]}})
    floor, own = policy.default.controls[Traffic.MODEL]
    assert (floor.name, floor.parts, floor.action) == ("pii-input", {"prose"}, "block")
    assert (own.name, own.parts) == ("pii-input-2", {"reasoning", "tool_args"})
    assert list(own.check.settings.entities) == ["PHONE"]


def test_both_floors_bind():
    document = {"controls": [], "floor": {"timeout_ms": 9000, "controls": [pii("flag", ["PHONE"])]}}
    default = compiled(document, floor={"fail_open": False, "controls": [pii("block")]}).default
    assert (default.timeout_ms, default.fail_open) == (9000, False)
    assert [action for _, _, action in controls(default)] == ["block", "flag"]


def test_an_invalid_floor_names_its_variable():
    with pytest.raises(PolicyError, match=r"^GUARDRAILS_FLOOR: controls\[0\]\.stage: is required$"):
        compiled({"guardrails": {}}, floor={"controls": [{"check": "pii"}]})


def test_a_depth_ceiling_does_not_raise_a_lower_default():
    assert compiled({"floor": {"loop": {"max_depth": 900}}}).default.loop.depth_limit == 500


def some(**keys):
    return st.fixed_dictionaries({}, optional=keys)


def control_lists(**more):
    control = st.fixed_dictionaries(
        {
            "check": st.sampled_from(["pii", "secrets"]),
            "stage": st.sampled_from(["input", "tool_result", ["input", "retrieval"]]),
            "action": st.sampled_from([action.value for action in Action]),
        },
        optional={
            "settings": some(allow=st.sampled_from([["a"], ["b"]])),
            "parts": st.sampled_from(["prose", ["prose", "tool_args"]]),
            "priority": st.integers(-1, 1),
            **more,
        },
    )
    named = st.lists(control, max_size=3)
    return named.map(lambda found: [each | {"name": f"c{n}"} for n, each in enumerate(found)])


TOOLS = ["job_status", "tail_log", "bash"]
SMALL = st.integers(1, 600)
RULES = {
    "enabled": st.booleans(),
    "mode": st.sampled_from(["scan_all", "monitor_only"]),
    "fail_open": st.booleans(),
    "timeout_ms": st.integers(100, 5000),
    "loop": some(
        mode=st.sampled_from(["off", "shadow", "prod"]),
        rule=st.sampled_from(["progress", "strict"]),
        max_depth=SMALL,
        max_repeats=SMALL,
        polling=st.lists(st.sampled_from(["*", "*status*", "job_*", *TOOLS]), max_size=2),
    ),
    "limits": some(burst=SMALL, daily_tokens=SMALL, cooldown_s=SMALL, repeat_window=SMALL, model_calls=st.booleans()),
    "retrieval": some(tags=st.lists(st.sampled_from(["doc", "ctx"]), max_size=2)),
}
OWN = some(**RULES, allow=st.just(["c"]), controls=control_lists(shadow=st.booleans(), enabled=st.booleans()))


def assert_no_weaker(agent, floor):
    assert agent.enabled or not floor or floor.get("enabled") is False
    assert not (agent.monitor_only and floor.get("mode") == "scan_all")
    assert agent.fail_open <= floor.get("fail_open", True)
    assert agent.timeout_ms >= floor.get("timeout_ms", 0)
    assert set(agent.retrieval_tags) >= set(floor.get("retrieval", {}).get("tags", ()))
    for key, bound in floor.get("limits", {}).items():
        value = getattr(agent.limits, key)
        assert value >= bound if key in ("cooldown_s", "repeat_window", "model_calls") else value <= bound
    if not agent.enabled:
        return
    loop = floor.get("loop", {})
    assert agent.loop.depth_limit <= loop.get("max_depth", 600)
    assert agent.loop.max_repeats <= loop.get("max_repeats", 600)
    assert agent.loop.rule == "strict" or loop.get("rule") != "strict"
    assert agent.loop.mode != "off" or loop.get("mode", "off") == "off"
    assert agent.loop.mode == "prod" or loop.get("mode") != "prod" or agent.monitor_only
    alone = compiled({"controls": floor.get("controls", []), "loop": loop}).default
    if "polling" in loop:
        assert all(alone.loop.polls(tool) for tool in TOOLS if agent.loop.polls(tool))
    for traffic, merged in agent.controls.items():
        assert [control.floor for control in merged] == sorted((c.floor for c in merged), reverse=True)
        assert len({(control.name, control.stage) for control in merged}) == len(merged)
        for wanted, part in ((c, part) for c in alone.controls[traffic] for part in Part if part in c.parts):
            assert any(
                (control.check, control.stage, control.floor) == (wanted.check, wanted.stage, True)
                and part in control.parts
                and control.action.strength >= wanted.action.strength
                and control.enforced != agent.monitor_only
                for control in merged
            )


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    top=OWN,
    own=OWN,
    floor=some(**RULES, controls=control_lists()),
    outer=some(**RULES, controls=control_lists()),
)
def test_no_agent_is_weaker_than_the_floor(top, own, floor, outer):
    policy = compiled(top | {"floor": floor, "agents": {"filed": own}}, floor=outer).with_saved({"saved": own})
    for agent in (
        policy.default,
        policy.agents["filed"],
        policy.agents["saved"],
        policy.compile_agent("draft", own),
    ):
        assert_no_weaker(agent, floor)
        assert_no_weaker(agent, outer)


@pytest.mark.parametrize("key", AgentLimits.model_fields)
def test_every_limit_has_a_ceiling(key):
    loose, tight = (
        (1, 9) if key in ("cooldown_s", "repeat_window") else (False, True) if key == "model_calls" else (9, 1)
    )
    default = compiled({"controls": [], "limits": {key: loose}, "floor": {"limits": {key: tight}}}).default
    assert getattr(default.limits, key) == tight
