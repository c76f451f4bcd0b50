import json

import pytest

from extproc.policy import PolicyError, load_policy
from extproc.policy.reading import MAX_BYTES, read_document
from extproc.settings import Settings
from extproc.vocabulary import Traffic
from tests.support.policies import compiled, errors

TEXT = "loop:\n  mode: off\ncontrols:\n  - {check: pattern, stage: input, settings: {pattern: 300}}\n"


def only_settings(policy):
    [control] = policy.default.controls[Traffic.MODEL]
    return control.check.settings


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        f"\n\n# note\n---\n{TEXT}\n---\n",
        f"%YAML 1.1\n---\n{TEXT}",
        TEXT.replace("input", "Input").replace("check: pattern", "check: PATTERN"),
        "\ufeff" + json.dumps(read_document(TEXT, ""), indent="\t"),
    ],
)
def test_a_file_as_people_save_it_is_read_as_meant(text):
    policy = compiled(text.encode())
    assert policy.default.loop.mode == "off"
    assert only_settings(policy).pattern == "300"


def test_unquoted_text_stays_as_written():
    terms = ["007", "1.10", "0x1F", "1e3", "no", "2024-01-01", "12:30", "300", "2.5", "1_000"]
    text = f"controls: [{{check: denylist, stage: input, settings: {{terms: [{', '.join(terms)}]}}}}]"
    assert list(only_settings(compiled(text)).terms) == terms


def test_numbers_and_switches_in_other_spellings():
    default = compiled("fail_open: no\nenabled: True\ntimeout_ms: '0500'\nlimits: {per_second: 0.50}").default
    assert (default.fail_open, default.enabled, default.timeout_ms) == (False, True, 500)
    assert default.limits.per_second == 0.5


@pytest.mark.parametrize("number", ["true", "200.000", "200,000", "2 000", ".inf"])
def test_a_doubtful_number_is_refused(number):
    assert list(errors(f"limits:\n  daily_chars: {number}")) == ["limits.daily_chars"]


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "{}", "agents:\nfloor:\nloop:\n"])
def test_every_key_is_optional(text):
    assert compiled(text).default.controls[Traffic.MODEL]


def test_controls_with_no_value_could_mean_two_things():
    assert "write []" in errors("controls:\n  # - {check: pii}\n")["controls"]


@pytest.mark.parametrize(
    "text",
    [
        "agents:\n  bot:\n    mode: scan_all\n    mode: monitor_only\n",
        '{"agents": {"bot": {"mode": 1, "mode": 2}}}',
    ],
)
def test_a_key_twice_is_named(text):
    assert "twice" in errors(text)["agents.bot.mode"]


def test_anchors_and_merges():
    policy = compiled("agents:\n  a: &base {timeout_ms: 300, fail_open: false}\n  b: {timeout_ms: 400, <<: *base}")
    assert (policy.agents["b"].timeout_ms, policy.agents["b"].fail_open) == (400, False)


@pytest.mark.parametrize("key", ["'<<'", '"<<"', "!!str <<"])
def test_only_a_plain_key_merges(key):
    assert read_document(f"{key}: {{a: 1}}\n<<: {{b: 2}}", "") == {"<<": {"a": 1}, "b": 2}


def alias_bomb(template):
    lines = [f"k{level}: &k{level} " + template.replace("@", f"*k{level - 1}") for level in range(1, 25)]
    return "\n".join(["k0: &k0 {x: y}", *lines])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(alias_bomb("[@, @, @, @, @]"), "aliases expanded", id="aliases"),
        pytest.param(alias_bomb("{<<: @, a: @, b: @, c: @}"), "aliases expanded", id="merges"),
        pytest.param(f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "aliases expanded", id="long-alias"),
        pytest.param("a: " + "[" * 100_000, "levels deep", id="deep-yaml"),
        pytest.param("[" * 100 + "]" * 100, "levels deep", id="deep-json"),
        pytest.param("#" * (MAX_BYTES + 1), "at most 1 MiB", id="large"),
        ("a: &a [*a]", "no finished anchor"),
        ("loop: {polling: [*status*]}", "quote text that begins with *"),
        ("a: !!python/object/apply:os.getpid []", "tags are not read"),
        ("mode: scan_all\n---\nmode: monitor_only", "second document"),
        ("? [a]\n: b", "key must be text"),
        ("- mode", "a policy is a mapping"),
        ("mode: scan_all".encode("utf-16"), "not UTF-8"),
        ("mode: \x00", "control character"),
        ("loop:\n\tmode: off", "line 2: not valid YAML or JSON: use spaces, not tabs"),
        ("loop:\xa0\n  mode: off", "line 1: not valid YAML or JSON: a no-break space"),
        ("```yaml\nmode: scan_all\n```", "Markdown fence"),
        ('// ours\n{\n "mode": "scan_all"\n}', "a comment begins with #"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    [message] = errors(text).values()
    assert cause in message


def test_a_syntax_error_gives_the_place_and_does_not_quote_the_line():
    [message] = errors('mode: scan_all\nblock_message: "canary" canary\n').values()
    assert message.startswith("line 2, column 25")
    assert "canary" not in message


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PolicyError, match=r"absent\.yaml: can't be read: No such file"):
        load_policy(tmp_path / "absent.yaml", Settings())
