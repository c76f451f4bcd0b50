"""Judges, hooks and models as a policy runs them."""

import asyncio

import pytest

from extproc.checks import Stage
from extproc.engine.trial import try_text
from extproc.keyring import Keyring
from extproc.policy import PolicyError, policy_from
from extproc.settings import Settings
from extproc.vocabulary import Outcome, Traffic
from tests.support.judge import FORBIDDEN, REPLACE_ME, REPLACED, ScriptedJudge


@pytest.fixture
def server(monkeypatch):
    with ScriptedJudge() as server:
        monkeypatch.setenv("GUARDRAILS_JUDGE_URL", server.url)
        yield server


def control(check, action, name=None, **settings):
    return {"check": check, "stage": "input", "action": action, "name": name or check, "settings": settings}


def judge(name=None):
    return control("policy", "block", name, policy="Nothing forbidden.", model="m")


def trial(text, *controls, **options):
    compiled = policy_from({"controls": list(controls)}, Settings()).default.controls[Traffic.MODEL]
    return asyncio.run(try_text(compiled, text, Stage.INPUT, keyring=Keyring("test"), **options))


def test_a_judge_without_a_url_makes_the_policy_invalid(monkeypatch):
    monkeypatch.delenv("GUARDRAILS_JUDGE_URL", raising=False)
    with pytest.raises(PolicyError, match="GUARDRAILS_JUDGE_URL"):
        trial("hello", judge())


def test_eight_judges_are_asked_at_once_and_see_masked_text(server):
    server.delay_s = 0.4
    result = trial("mail kim@example.org", control("pii", "redact"), *(judge(f"j{n}") for n in range(8)))
    assert result.outcome == Outcome.REDACTED
    assert (server.most_at_once, server.texts) == (8, ["mail [EMAIL]"] * 8)


@pytest.mark.parametrize(("fail_open", "outcome"), [(True, Outcome.NOT_EVALUATED), (False, Outcome.BLOCKED)])
def test_a_hung_judge_is_never_a_pass(server, fail_open, outcome):
    server.hang = True
    assert trial("hello", judge(), fail_open=fail_open, timeout_ms=100).outcome == outcome


@pytest.mark.parametrize("action", ["redact", "block"])
def test_a_hook_replaces_under_either_action_and_what_it_rejects_goes_no_further(server, action):
    hook = control("hook", action, url=server.hook_url)
    replaced = trial(f"é🙂 {REPLACE_ME}!", hook)
    assert (replaced.outcome, replaced.text) == (Outcome.REDACTED, f"é🙂 {REPLACED}!")
    assert FORBIDDEN not in trial(f"so {FORBIDDEN}", hook).text


def test_names_are_masked_beside_patterns_and_before_a_judge_sees_them(server, tmp_path):
    pytest.importorskip("onnxruntime")
    from tests.support.onnx_models import word_list_model

    model = word_list_model(tmp_path, ["O", "PER"], {"Kim": [0, 9]}, per_token=True)
    pii = control("pii", "redact", entities=["EMAIL", "PERSON"], model=model)
    masked = "[PERSON] is at [EMAIL]"
    assert trial("Kim is at lee@example.org", pii, judge()).text == masked
    assert server.texts == [masked]
