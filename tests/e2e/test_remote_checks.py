"""Judges and hooks on live traffic. Order and overlap are shown by gates and counts, never by timing."""

import json
import threading

import pytest

from tests.support.client import Call, post
from tests.support.judge import FORBIDDEN, REPLACE_ME, REPLACED, ScriptedJudge
from tests.support.play import (
    CHAT,
    DONE,
    SSN,
    assistant,
    call_deltas,
    chat,
    chat_answer,
    chat_stream,
    control,
    every,
    policy,
    streamed_arguments,
    streamed_text,
    tool_turn,
)
from tests.support.ports import free_port
from tests.support.stack import Stack, eventually
from tests.support.upstream import stream, whole

SENTENCES = [f"Sentence {n} " + "rambles on " * 40 + "and stops. " for n in range(4)]


@pytest.fixture(scope="module")
def running(shared_upstream):
    with ScriptedJudge() as judge, Stack(shared_upstream, env={"GUARDRAILS_JUDGE_URL": judge.url}) as stack:
        yield judge, stack


@pytest.fixture
def judge(running, upstream):
    judge = running[0]
    judge.calls.clear()
    judge.delay_s, judge.hang, judge.most_at_once = 0, False, 0
    upstream.default = whole(chat_answer("ok"))
    return judge


@pytest.fixture
def url_for(running):
    def with_policy(*controls, **keys):
        running[1].set_policy(policy(*controls, **keys))
        return running[1].url + CHAT

    return with_policy


@pytest.fixture
def judged(request):
    """A rule of the test's own, so that no verdict is remembered from another."""

    def make(stage, action="block", n=0):
        return control("policy", stage, action, policy=f"Rule {n} of {request.node.name}") | {"name": f"judge-{n}"}

    return make


def test_eight_judges_run_together_and_a_ninth_is_not_evaluated(judge, url_for, judged, running):
    judge.delay_s = 0.4
    url = url_for(*(judged("input", n=n) for n in range(9)))
    before = running[1].metric("guardrails_decisions_total", outcome="not_evaluated")
    assert post(url, chat({"role": "system", "content": "Be kind."}, "hello")).status == 200
    assert (len(judge.calls), judge.most_at_once) == (8, 8)
    assert running[1].metric("guardrails_decisions_total", outcome="not_evaluated") == before + 1


@pytest.mark.parametrize(
    ("action", "fail_open", "status"), [("block", True, 200), ("block", False, 403), ("flag", False, 200)]
)
def test_a_hung_judge_is_cancelled_and_fail_open_decides(judge, url_for, judged, action, fail_open, status):
    judge.hang = True
    assert post(url_for(judged("input", action), timeout_ms=500, fail_open=fail_open), chat("hi")).status == status
    eventually(lambda: judge.calls[0].cancelled)


def test_a_hung_judge_holds_up_nobody_else_and_is_cancelled_when_the_client_leaves(judge, url_for, judged, upstream):
    judge.hang = "stuck"
    url = url_for(judged("output"), timeout_ms=60_000)
    upstream.reply(stream(*chat_stream("stuck")), stream(*chat_stream("free")))
    waiting = Call(url, chat("hi"))
    eventually(lambda: judge.calls)
    assert streamed_text(post(url, chat("hi")).body) == "free"
    assert waiting.read_until(b"\n\n\n") and b"stuck" not in waiting.body and b"\n:" not in waiting.body
    waiting.close()
    eventually(lambda: judge.calls[0].cancelled)


def test_turn_fifty_sends_only_what_is_new_and_masked(judge, url_for, judged):
    url = url_for(judged("input"), control("pii", "input", "redact"))
    history = []
    for turn in range(50):
        history += [assistant(f"answer {turn}")] * bool(turn) + [f"question {turn} {SSN}"]
        assert post(url, chat(*history)).status == 200
    assert (len(judge.calls), judge.calls[-1].text) == (50, "answer 49\n\nquestion 49 [US_SSN]")


def test_a_violation_is_traced_to_its_text(judge, url_for, judged, upstream):
    url = url_for(judged(["input", "tool_result"]))
    assert post(url, chat("a", assistant("b"), FORBIDDEN)).status == 403
    assert post(url, chat("a", assistant("b"), FORBIDDEN, "c", *tool_turn("t", {}, f"{FORBIDDEN}!"))).status == 200
    contents = [message.get("content") for message in upstream.last.json()["messages"]]
    assert [("withheld" in (content or "")) for content in contents] == [False, False, True, False, False, True]


def test_passages_are_judged_side_by_side_and_released_in_order(judge, url_for, judged, upstream):
    judge.delay_s = lambda call: 0.5 if "Sentence 0" in call.text else 0
    frames = chat_stream(*(piece for sentence in SENTENCES for piece in every(8, sentence)))
    upstream.reply(stream(*frames))
    reply = Call(url_for(judged("output")), chat("hi")).read_until(b"Sentence")
    assert all(call.answered_at for call in judge.calls)
    assert reply.finish().body == b"".join(frames)
    assert sorted(call.text for call in judge.calls) == SENTENCES


def test_no_passage_leaves_before_its_verdict(judge, url_for, judged, upstream):
    judge.delay_s = lambda call: 0.5 if FORBIDDEN in call.text else 0
    text = [SENTENCES[0], f"{FORBIDDEN} {SENTENCES[1]}", SENTENCES[2]]
    upstream.reply(stream(*chat_stream(*(piece for sentence in text for piece in every(8, sentence)))))
    reply = post(url_for(judged("output")), chat("hi"))
    assert (streamed_text(reply.body), reply.trailers) == (SENTENCES[0], {"x-guardrails-retract": "policy"})
    assert DONE not in reply.body


@pytest.mark.parametrize(("action", "keys"), [("flag", {}), ("block", {"mode": "monitor_only"})])
def test_a_judge_that_only_watches_holds_nothing_and_is_still_journalled(
    judge, url_for, judged, upstream, running, action, keys
):
    answered = threading.Event()
    script, judge.script = judge.script, lambda call: answered.wait(10) and script(call)
    url = url_for(judged("output", action), timeout_ms=20_000, **keys)
    before = running[1].metric("guardrails_decisions_total", check="policy")
    upstream.reply(stream(*chat_stream(FORBIDDEN)))
    assert streamed_text(post(url, chat("hi"), timeout=8).body) == FORBIDDEN
    answered.set()
    eventually(lambda: running[1].metric("guardrails_decisions_total", check="policy") == before + 1)
    judge.script = script


def test_a_hook_replaces_text_and_arguments_stay_json(judge, url_for, upstream):
    url = url_for(control("hook", ["input", "output"], "block", url=judge.hook_url))
    calls = call_deltas("t", *every(4, json.dumps({"a": REPLACE_ME})))
    upstream.reply(stream(*chat_stream(*every(4, f"so {REPLACE_ME}"), *calls)))
    body = post(url, chat(f"say {REPLACE_ME}")).body
    assert upstream.last.json() == chat(f"say {REPLACED}")
    assert (streamed_text(body), json.loads(streamed_arguments(body))) == (f"so {REPLACED}", {"a": REPLACED})


def test_a_judges_own_call_through_envoy_is_not_judged_again(upstream, judged):
    port = free_port()
    upstream.default = whole(chat_answer('{"violation": false, "confidence": 1, "reason": ""}'))
    env = {"GUARDRAILS_JUDGE_URL": f"http://127.0.0.1:{port}/v1"}
    with Stack(
        upstream, policy(judged("input"), fail_open=False), env=env, args=["--listen", f"127.0.0.1:{port}"]
    ) as stack:
        assert post(stack.url + CHAT, chat("hi")).status == 200
    assert len(upstream.requests) == 2
    assert "x-guardrails-judge" not in upstream.requests[0].headers
