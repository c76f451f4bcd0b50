import asyncio

import pytest
from aiohttp import web
from pydantic import ValidationError
from standardwebhooks import Webhook

from extproc.checks import Context, Finding, NotEvaluated, Stage
from extproc.checks.hook import Hook, HookSettings
from extproc.keyring import JUDGE_PASS_HEADER
from extproc.vocabulary import Action, Caller
from tests.support.judge import FORBIDDEN, REPLACE_ME, REPLACED, ScriptedJudge


@pytest.fixture
def server():
    with ScriptedJudge() as server:
        yield server


def scan(server, text, **values):
    context = Context(Caller("bot", "kim", "c1"), judge_pass="1.abc")
    return asyncio.run(Hook(HookSettings(url=server.hook_url, **values)).scan(text, Stage.OUTPUT, context))


def test_it_posts_the_text_and_the_caller_and_nothing_else(server):
    assert scan(server, "é🙂") == []
    (call,) = server.calls
    assert call.body == {
        "stage": "output",
        "text": "é🙂",
        "agent": "bot",
        "user": "kim",
        "conversation": "c1",
    }
    assert call.headers["content-type"] == "application/json"
    assert not {JUDGE_PASS_HEADER, "authorization", "webhook-signature"} & call.headers.keys()


def test_reject_has_no_span_and_replace_spans_everything_and_never_blocks(server):
    assert scan(server, FORBIDDEN) == [Finding("REJECTED")]
    assert scan(server, f"🙂 {REPLACE_ME}") == [Finding("REPLACED", 0, 12, f"🙂 {REPLACED}", at_most=Action.REDACT)]
    assert Hook.actions() == {Action.FLAG, Action.REDACT, Action.BLOCK}


def test_the_same_text_is_no_replacement_and_an_empty_one_is(server):
    server.script = lambda call: (
        {"action": "replace", "text": ""} if call.text == "go" else call.body | {"action": "replace"}
    )
    assert scan(server, "é" * 1_000_000) == []
    assert scan(server, "go")[0].mask == ""


def test_calls_are_signed_each_with_its_own_id(server, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "plain words")
    for _ in range(2):
        scan(server, "hello", secret_env="HOOK_SECRET")
    assert all(Webhook(b"plain words").verify(call.raw, call.headers) for call in server.calls)
    assert len({call.headers["webhook-id"] for call in server.calls}) == 2


@pytest.mark.parametrize("secret", [None, "", "whsec_!"])
def test_a_missing_or_malformed_secret_stops_the_start(server, monkeypatch, secret):
    if secret is not None:
        monkeypatch.setenv("HOOK_SECRET", secret)
    with pytest.raises(ValueError, match="secret"):
        scan(server, "hello", secret_env="HOOK_SECRET")
    assert server.calls == []


@pytest.mark.parametrize("url", ["", "/hook", "file:///hook", "http://", "http://a b/", "http://[::1"])
def test_the_url_is_http(url):
    with pytest.raises(ValidationError, match="http:// or https://"):
        HookSettings(url=url)


@pytest.mark.parametrize(
    "reply",
    [
        {},
        {"action": "canary"},
        {"action": "replace"},
        {"action": "replace", "text": 7},
        web.Response(status=204),
        web.Response(text="canary"),
        web.json_response({"action": "allow"}, status=500),
        web.Response(status=307, headers={"location": "/hook"}),
    ],
)
def test_any_other_reply_is_not_evaluated(server, reply):
    server.script = lambda call: reply
    with pytest.raises(NotEvaluated) as failure:
        scan(server, "canary")
    assert "canary" not in str(failure.value)
    assert len(server.calls) == 1
