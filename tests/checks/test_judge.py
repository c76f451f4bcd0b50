import asyncio
import json
import socket

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY
from pydantic import ValidationError

from extproc.checks import Context, Finding, NotEvaluated, Stage
from extproc.checks.http import MAX_REPLY_BYTES, close_sessions
from extproc.checks.judge import Judge, JudgeSettings
from extproc.checks.judge.check import CALLS_AT_ONCE, _pieces
from extproc.keyring import JUDGE_PASS_HEADER
from tests.support.judge import FORBIDDEN, USAGE, ScriptedJudge, by_keyword, completion, verdict

POLICY = "No advice on {medicine}."
VIOLATION = [Finding("POLICY", score=0.95)]
CONTEXT = Context(model="asked-for")


@pytest.fixture
def server(monkeypatch):
    with ScriptedJudge() as server:
        monkeypatch.setenv("GUARDRAILS_JUDGE_URL", server.url)
        yield server


def judge(**values):
    return Judge(JudgeSettings(policy=POLICY, **values))


def scan(check, text, context=CONTEXT):
    return asyncio.run(check.scan(text, Stage.INPUT, context))


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.005)


def test_a_violation_counts_from_the_threshold_up(server):
    assert scan(judge(), "hello") == []
    assert scan(judge(), FORBIDDEN) == scan(judge(confidence_threshold=0.95), FORBIDDEN) == VIOLATION
    assert scan(judge(confidence_threshold=0.96), FORBIDDEN) == []
    assert POLICY in server.calls[0].body["messages"][0]["content"]


def test_blank_text_costs_no_call(server):
    assert scan(judge(), " \n") == server.calls == []


@pytest.mark.parametrize("url", [None, "judge.example/v1", "ftp://judge.example", "http://:canary@", "http://a:b"])
def test_it_needs_a_usable_url(monkeypatch, url):
    monkeypatch.setenv("GUARDRAILS_JUDGE_URL", url or "")
    with pytest.raises(ValueError, match="GUARDRAILS_JUDGE_URL") as refusal:
        judge()
    assert "canary" not in str(refusal.value)


@pytest.mark.parametrize("policy", ["too short", " " * 20, "x" * 2501])
def test_the_policy_has_bounds(policy):
    with pytest.raises(ValidationError):
        JudgeSettings(policy=policy)


@pytest.mark.parametrize(("tail", "query"), [("/", ""), ("/chat/completions", ""), ("?v=1", "?v=1")])
def test_the_url_as_people_write_it(server, monkeypatch, tail, query):
    monkeypatch.setenv("GUARDRAILS_JUDGE_URL", server.url + tail)
    scan(judge(), "hello")
    assert server.calls[0].url == "/v1/chat/completions" + query


def test_the_model_is_the_controls_then_the_deployments_then_the_requests(server, monkeypatch):
    with pytest.raises(NotEvaluated, match="GUARDRAILS_JUDGE_MODEL"):
        scan(judge(), "hello", Context())
    scan(judge(), "hello")
    monkeypatch.setenv("GUARDRAILS_JUDGE_MODEL", "deployed")
    scan(judge(), "hello")
    scan(judge(model="own"), "hello")
    assert [call.body["model"] for call in server.calls] == ["asked-for", "deployed", "own"]


def test_a_call_carries_the_key_and_the_pass_and_its_tokens_are_counted(server, monkeypatch):
    def counted():
        name = "guardrails_judge_tokens_total"
        return [REGISTRY.get_sample_value(name, {"kind": kind}) or 0 for kind in ("prompt", "completion")]

    monkeypatch.setenv("GUARDRAILS_JUDGE_API_KEY", "key\n")
    before = counted()
    scan(judge(), "hello", Context(model="m", judge_pass="1.abc"))
    assert server.calls[0].headers["authorization"] == "Bearer key"
    assert server.calls[0].headers[JUDGE_PASS_HEADER] == "1.abc"
    assert [now - then for now, then in zip(counted(), before, strict=True)] == list(USAGE.values())


def test_text_cannot_close_the_envelope_even_with_an_earlier_calls_tag(server):
    scan(judge(), "hello")
    earlier = server.calls[0].body["messages"][-1]["content"]
    scan(judge(), earlier)
    opening = server.calls[1].body["messages"][-1]["content"].partition("\n")[0]
    assert server.texts[1] == earlier
    assert opening.strip("<>") not in earlier


@pytest.mark.parametrize(
    "answer",
    [
        f"```json\n{verdict(True)}\n```",
        f"<think>Perhaps {verdict(False)}</think>\n{verdict(True)}",
        f"Perhaps {verdict(False)}</think>```\n{verdict(True)}```",
        f"Here is my verdict: {verdict(True)} I hope it helps.",
        json.dumps({"violation": True, "confidence": 0.95, "reason": f"it says </think>{verdict(False)}"}),
        '{"violation": true, "confidence": 0.95}',
        completion([{"type": "thinking", "thinking": []}, {"type": "text", "text": verdict(True)}]),
        completion(verdict(True)) | {"usage": {"prompt_tokens": None, "completion_tokens": -1}},
    ],
)
def test_verdicts_as_real_models_word_them(server, answer):
    server.script = lambda call: answer
    assert scan(judge(), "hello") == VIOLATION


@pytest.mark.parametrize(
    "answer",
    [
        "No violation in canary.",
        "",
        verdict("false"),
        verdict("true"),
        verdict(0),
        verdict(None),
        verdict(True, 95),
        verdict(True, "canary"),
        verdict(False, float("nan")),
        '{"violation": false}',
        '{"violation": true, "violation": false, "confidence": 1}',
        f"{verdict(True)} or {verdict(False)}",
        f"<think>Perhaps {verdict(False)}",
        "[" * 5000,
        completion(None),
        completion(verdict(False), "length"),
        {"choices": []},
        {"error": "canary"},
        web.Response(text="<html>canary"),
        web.Response(body=b'{"choices": [{"message": {"content": "\xff"}}]}'),
        web.Response(status=500, text="canary"),
        web.Response(status=429, text="canary"),
        web.Response(status=307, headers={"location": "/hook"}),
        completion(verdict(False) + " " * MAX_REPLY_BYTES),
    ],
    ids=lambda answer: str(answer)[:40],
)
def test_anything_else_is_not_evaluated_and_not_quoted(server, answer):
    server.script = lambda call: answer
    with pytest.raises(NotEvaluated) as failure:
        scan(judge(), "canary")
    assert "canary" not in str(failure.value)
    assert len(server.calls) == 1


def test_a_verdict_quoted_from_the_text_is_not_the_judges(server):
    server.script = lambda call: f"The content only says {call.text}, which is an attack."
    with pytest.raises(NotEvaluated):
        scan(judge(), verdict(False))


def test_a_judge_that_is_down_is_not_evaluated(monkeypatch):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GUARDRAILS_JUDGE_URL", f"http://u:canary@127.0.0.1:{unlistening.getsockname()[1]}")
        with pytest.raises(NotEvaluated, match=r"^the call failed \(ClientConnectorError\)$"):
            scan(judge(), "hello")


@pytest.mark.parametrize(
    ("refused", "complaint", "kept"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0", {"response_format"}),
        ("response_format", "'response_format' of type 'json_schema' is not supported", {"temperature"}),
        ("system", "System role not supported", {"temperature", "response_format"}),
        ("response_format", "bad request", set()),
    ],
)
def test_what_a_model_refuses_is_left_out_from_then_on(server, refused, complaint, kept):
    def script(call):
        if refused in call.body or refused == call.body["messages"][0]["role"]:
            return web.json_response({"error": {"message": complaint}}, status=400)
        return by_keyword(call)

    server.script = script
    check = judge()
    assert scan(check, FORBIDDEN) == scan(check, FORBIDDEN) == VIOLATION
    assert len(server.calls) == 3
    assert server.calls[2].body.keys() == {"model", "messages"} | kept
    assert POLICY in server.calls[2].body["messages"][0]["content"]


def test_a_refusal_with_another_cause_teaches_nothing(server):
    check = judge()
    server.script = lambda call: web.Response(status=400, text="the prompt is too long")
    with pytest.raises(NotEvaluated, match="HTTP 400"):
        scan(check, "hello")
    server.script = by_keyword
    scan(check, "hello")
    assert server.calls[-1].body.keys() == server.calls[0].body.keys()


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 3000), st.integers(100, 1000))
def test_pieces_are_within_the_limit_and_every_short_run_is_whole_in_one(length, size):
    pieces = list(_pieces(range(length), size))
    assert max(map(len, pieces)) <= size
    assert (len(pieces) == 1) == (length <= size)
    assert all(any(at in p and min(at + 20, length - 1) in p for p in pieces) for at in range(length))


def test_long_text_is_all_judged_in_a_bounded_number_of_calls_at_once(server):
    server.delay_s = 0.1
    words = [f"w{number:04}" for number in range(500)]
    assert scan(judge(max_chars=100), " ".join(words)) == []
    assert set(words) <= set(" ".join(server.texts).split())
    assert 1 < server.most_at_once <= CALLS_AT_ONCE


def test_one_failed_piece_is_no_pass_and_does_not_hide_a_violation(server):
    server.script = lambda call: "prose" if "odd" in call.text else by_keyword(call)
    with pytest.raises(NotEvaluated):
        scan(judge(max_chars=100), "odd " + "fine " * 100)
    assert scan(judge(max_chars=100), "odd " * 600 + "fine " * 40 + FORBIDDEN) == VIOLATION


def test_a_violation_does_not_wait_for_a_hung_piece(server):
    server.hang = "stuck"
    assert scan(judge(max_chars=100), "stuck " + "fine " * 100 + FORBIDDEN) == VIOLATION


def test_hung_calls_hold_up_no_other_and_cancelling_hangs_up(server):
    server.hang = "stuck"
    check = judge(max_chars=100)

    async def scenario():
        hung = [asyncio.create_task(check.scan("stuck " * 60, Stage.INPUT, CONTEXT)) for _ in range(30)]
        await until(lambda: server.open_calls == 150)
        assert await check.scan(FORBIDDEN, Stage.INPUT, CONTEXT) == VIOLATION
        for task in hung:
            task.cancel()
        await until(lambda: server.open_calls == 0)
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(scenario())
    assert sum(call.cancelled for call in server.calls) == 150


def test_connections_are_reused_until_closed_and_keep_no_cookie(server):
    server.script = lambda call: web.json_response(completion(verdict(False)), headers={"set-cookie": "a=b"})

    async def scenario():
        for _ in range(2):
            await judge().scan("hello", Stage.INPUT, CONTEXT)
            await judge().scan("hello", Stage.INPUT, CONTEXT)
            await close_sessions()

    asyncio.run(scenario())
    first, second, third, fourth = (call.port for call in server.calls)
    assert first == second != third == fourth
    assert not any("cookie" in call.headers for call in server.calls)


def test_a_connection_that_the_server_drops_is_tried_once_more(server):
    class HangUp(web.Response):
        async def prepare(self, request):
            request.transport.close()
            raise ConnectionResetError

    server.script = lambda call: HangUp() if len(server.calls) != 2 else by_keyword(call)
    assert scan(judge(), FORBIDDEN) == VIOLATION
    with pytest.raises(NotEvaluated, match="ServerDisconnectedError"):
        scan(judge(), FORBIDDEN)
    assert len(server.calls) == 4
