"""What an owner's token may change, when saving and when trying."""

import pytest

from tests.support.judge import ScriptedJudge

KEY, OTHER_KEY = ("sha256:" + digit * 64 for digit in "12")
BOT = {"owner": "ops", "keys": [KEY]}


@pytest.fixture(scope="module")
def service():
    with ScriptedJudge() as judge:
        yield judge


@pytest.fixture
def ops(port):
    port.save("bot", BOT)
    port.save("ledger", {"owner": "finance"})
    return port.client_of("owner", "ops")


def control(check, **settings):
    return {"controls": [{"check": check, "stage": "input", "settings": settings}]}


def attempts(client, config):
    tried = client.post("try", json={"agent_id": "bot", "policy": config, "text": "hello"})
    return tried.status_code, client.put("agents/bot", json=config).status_code


def test_an_owner_manages_only_their_own_agents(port, ops):
    assert [agent["name"] for agent in ops.get("agents").json()["agents"]] == ["bot"]
    for name in ("ledger", "not-yet"):
        replies = [
            ops.get(f"agents/{name}"),
            ops.put(f"agents/{name}", json={"owner": "ops"}),
            ops.get(f"history/{name}"),
            ops.post(f"rollback/{name}", json={"version": 1}),
            ops.get(f"policy?agent_id={name}"),
            ops.post("try", json={"agent_id": name, "text": "hello"}),
            ops.get("policy"),
            ops.post("try", json={"text": "hello"}),
        ]
        assert {(reply.status_code, reply.json()["error"]) for reply in replies} == {
            (403, "This token does not manage that agent.")
        }
    assert ops.delete("agents/bot").status_code == 403
    assert port.client_of("user", "ops").get("agents/bot").status_code == 403


@pytest.mark.parametrize(
    "change", [{"owner": "finance"}, {"owner": None}, {"keys": []}, {"keys": [KEY, OTHER_KEY]}, {"keys": KEY}]
)
def test_an_owner_cannot_change_keys_or_owner(port, ops, change):
    assert attempts(ops, change) == (403, 403)
    assert port.admin.get("agents/bot").json() == BOT


def test_keys_and_owner_stay_when_an_owner_leaves_them_out_or_rolls_back(port, ops):
    assert ops.put("agents/bot", json={"timeout_ms": 500}).json() == {"timeout_ms": 500, **BOT}
    assert ops.put("agents/bot", json=ops.get("agents/bot?inherited=true").json()).status_code == 200
    port.save("bot", {**BOT, "keys": [OTHER_KEY]})
    assert ops.post("rollback/bot", json={"version": 1}).json() == {**BOT, "keys": [OTHER_KEY]}
    assert ops.get("history/bot").json()["versions"][0]["author"] == "ops"


def test_a_handover_holds_at_once_on_a_replica_that_lags(make_port, port, ops):
    replica = make_port()
    replica.save("bot", {**BOT, "owner": "finance"})
    assert port.policy.current.agents["bot"].owner == "ops"
    assert ops.put("agents/bot", json={}).status_code == 403
    finance = replica.client_of("owner", "finance")
    assert [each["version"] for each in finance.get("history/bot").json()["versions"]] == [2]
    assert finance.post("rollback/bot", json={"version": 1}).status_code == 404


def test_an_owner_cannot_name_a_host_a_variable_or_a_model(ops, service, tmp_path, monkeypatch):
    loaded = []
    for module in ("classifier", "ner"):
        monkeypatch.setattr(f"extproc.checks.{module}.load_model", lambda *args, **_: loaded.append(args))
    hook = control("hook", url=service.hook_url)
    configs = [
        hook,
        {"guardrails": {"enabled": True, **hook}},
        {"controls": [{**hook["controls"][0], "check": " Hook ", "enabled": False}]},
        control("classifier", model=str(tmp_path)),
        control("classifier"),
        control("pii", model=str(tmp_path)),
        control("pii", entities=["person"]),
        {"webhooks": [{"url": service.hook_url}]},
    ]
    service.calls.clear()
    for config in configs:
        tried, saved = attempts(ops, config)
        assert (tried, saved) == (400 if "guardrails" in config else 403, 403), config
    assert service.calls == loaded == []
    assert attempts(ops, control("url", allow_hosts=["example.org"])) == (200, 200)


def test_an_owner_keeps_what_an_admin_set_but_cannot_recombine_it(port, ops, service, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "a shared secret")
    signed = {"url": service.hook_url, "secret_env": "HOOK_SECRET"}
    plain = {"url": service.hook_url + "?plain"}
    port.save("bot", {**BOT, **control("hook", **signed), "webhooks": [plain]})
    moved = {"controls": [{"check": "hook", "stage": "output", "settings": signed}], "webhooks": [plain]}
    assert attempts(ops, moved) == (200, 200)
    assert attempts(ops, control("hook", **signed | plain)) == (403, 403)
    assert attempts(ops, {"webhooks": [signed | plain]}) == (403, 403)
    # Whether a variable is set must not show either.
    asked = [control("hook", url=service.hook_url, secret_env=name) for name in ("PATH", "NOT_SET")]
    assert len({ops.put("agents/bot", json=config).text for config in asked}) == 1
    port.save("bot", BOT)
    assert ops.post("rollback/bot", json={"version": 2}).status_code == 403


def test_an_owner_may_use_the_top_levels_hook_and_does_not_see_its_webhooks(make_port, service):
    hook = control("hook", url=service.hook_url)
    port = make_port({**hook, "webhooks": [{"url": service.hook_url + "?CANARY"}]})
    port.save("bot", {**BOT, "controls": []})
    ops = port.client_of("owner", "ops")
    assert attempts(ops, hook) == (200, 200)
    assert "CANARY" not in ops.get("policy?agent_id=bot").text + ops.get("agents/bot?inherited=true").text


def test_the_judges_model_is_the_admins_choice(make_port, service, monkeypatch):
    monkeypatch.setenv("GUARDRAILS_JUDGE_URL", service.url)
    port = make_port(judge_model="small")
    port.save("bot", BOT)
    ops = port.client_of("owner", "ops")
    assert attempts(ops, control("policy", policy="No legal advice.", model="large")) == (403, 403)
    assert attempts(ops, control("policy", policy="No legal advice.")) == (200, 200)
