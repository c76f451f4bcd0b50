"""Tokens, sizes, headers, and a store that is down."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import extproc.console
from extproc.console.access import admin_token
from extproc.console.gate import MAX_REQUEST_BYTES
from extproc.store import Store
from tests.console.admin import ADMIN, API, AdminPort

ROOT = "http://testserver"


def routes(port):
    paths = port.app.openapi()["paths"]
    return [
        (method.upper(), re.sub(r"\{\w+\}", "1", path.removeprefix(API)))
        for path, methods in paths.items()
        for method in methods
        if path.startswith(API)
    ]


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", f"Basic {ADMIN}", ADMIN, b"Bearer \xe9"])
def test_every_route_needs_a_token(port, header):
    client = port.client()
    every = [*routes(port), ("GET", "openapi.json"), ("GET", "no-such-route"), ("GET", f"{ROOT}/")]
    assert len(every) > 20
    for method, path in every:
        headers = {"authorization": header} if header else {}
        reply = client.request(method, path, params={"token": ADMIN}, content=b"{not json", headers=headers)
        assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer"), path


def test_the_sign_in_page_is_the_body_of_the_401_and_holds_no_data(make_port):
    port = make_port({"agents": {"payroll-bot": {}}})
    refused, admitted = port.client().get(f"{ROOT}/"), port.admin.get(f"{ROOT}/")
    assert (refused.status_code, admitted.status_code) == (401, 200)
    assert "Sign in" in refused.text
    assert refused.text == admitted.text
    assert "payroll-bot" not in refused.text


def test_pages_load_nothing_from_elsewhere(port):
    policy = port.client().get(f"{ROOT}/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    folder = Path(extproc.console.__file__).parent
    for file in [*folder.glob("static/*"), *folder.glob("templates/*")]:
        assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)", file.read_text()), file.name
    assert port.admin.get(f"{ROOT}/docs").status_code == 404
    assert port.admin.get("events").headers["cache-control"] == "no-store"


def test_the_open_folder_leads_nowhere_else(port):
    assert port.client().get(f"{ROOT}/static/main.js").headers["content-type"].startswith("text/javascript")
    for path in ("%2e%2e/app.py", "%2e%2e/api/guardrails/events"):
        assert port.client().get(f"{ROOT}/static/{path}").status_code == 404


def test_the_probes_are_open(port):
    client = port.client()
    assert client.get(f"{ROOT}/healthz").status_code == client.get(f"{ROOT}/readyz").status_code == 200
    assert "guardrails_policy_info" in client.get(f"{ROOT}/metrics").text
    port.ready = False
    assert client.get(f"{ROOT}/readyz").status_code == 503


def test_the_first_admin_token_is_made_once_and_yields_to_the_setting(make_port):
    first, second = make_port(admin_token=None), make_port(admin_token=None)
    made = admin_token(first.store, first.settings)
    assert second.client(made).get("me").json() == {"role": "admin", "name": "admin"}
    configured = make_port(admin_token="from a file\n")
    assert configured.client(made).get("me").status_code == 401
    assert configured.client("from a file").get("me").status_code == 200


def test_a_token_is_shown_once_and_fails_on_every_replica_when_revoked(make_port):
    port, replica = make_port(), make_port()
    made = port.admin.post("tokens", json={"role": "owner", "subject": " ops ", "label": "laptop"}).json()
    holder = replica.client(made["token"])
    assert holder.get("me").json() == {"role": "owner", "name": "ops"}
    listed = port.admin.get("tokens")
    assert [token["label"] for token in listed.json()["tokens"]] == ["laptop"]
    assert made["token"] not in listed.text
    assert holder.post("tokens", json={"role": "admin", "subject": "ops"}).status_code == 403
    assert holder.delete(f"tokens/{made['id']}").status_code == holder.get("tokens").status_code == 403
    assert port.admin.delete(f"tokens/{made['id']}").status_code == 204
    assert holder.get("me").status_code == 401
    assert port.admin.delete(f"tokens/{made['id']}").status_code == 404


def test_a_large_body_is_refused_with_or_without_a_length(port):
    large = b" " * (MAX_REQUEST_BYTES + 1)
    for content in (large, iter([large[:100], large[100:]])):
        reply = port.admin.put("agents/bot", content=content)
        assert (reply.status_code, reply.json()["error"]) == (413, "The request is larger than 2 MiB.")


def test_a_store_that_is_down_gives_503_and_then_recovers(postgres, tmp_path):
    store = Store(postgres.new_database())
    port = AdminPort(store, tmp_path)
    user = port.client_of("user", "kim")
    postgres.stop()
    try:
        replies = [user.get("me"), port.admin.put("agents/bot", json={})]
        replies += [port.admin.get(path) for path in ("events", "summary", "events/export")]
        assert {(reply.status_code, reply.json()["error"]) for reply in replies} == {
            (503, "The store is unavailable. Try again shortly.")
        }
        assert port.admin.get("catalog").status_code == 200
        assert port.client().get(f"{ROOT}/readyz").status_code == 200
    finally:
        postgres.start()
    assert user.get("events").status_code == 200
    store.close()


def test_the_probes_answer_while_every_api_thread_waits_for_the_store(port, monkeypatch):
    entered, released = threading.Semaphore(0), threading.Event()
    read = port.store.read

    def hanging():
        entered.release()
        released.wait()
        return read()

    monkeypatch.setattr(port.store, "read", hanging)
    with port.admin as client, ThreadPoolExecutor(45) as pool:
        waiting = [pool.submit(client.get, "events") for _ in range(45)]
        try:
            assert all(entered.acquire(timeout=20) for _ in range(40))
            statuses = [client.get(f"{ROOT}/{path}").status_code for path in ("healthz", "readyz", "metrics")]
        finally:
            released.set()
        assert statuses == [200, 200, 200]
        assert {each.result().status_code for each in waiting} == {200}


KEYS = [
    "text",
    "policy",
    "agent_id",
    "agents",
    "controls",
    "check",
    "stage",
    "settings",
    "allow",
    "keys",
    "owner",
]
KEYS += ["role", "subject", "version", "agent", "conversation", "member", "message_id", "seconds", "reason"]
TEXT = st.sampled_from(["bot", "pii", "input", "user", "", "\0", "\ud83d", "é🙂", "a" * 300])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS) | TEXT, inner, max_size=3),
    max_leaves=6,
)


def test_no_body_makes_a_route_fail(port):
    port.save("bot", {"owner": "ops"})
    port.save("1", {"owner": "ops"})
    writing = [(method, path) for method, path in routes(port) if method in ("POST", "PUT")]

    @settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.dictionaries(st.sampled_from(KEYS) | TEXT, VALUES, max_size=3) | VALUES)
    def holds(body):
        for method, path in writing:
            reply = client.request(method, path, content=json.dumps(body), headers={"content-type": "application/json"})
            assert reply.status_code < 500, path

    with port.admin as client:
        holds()


def test_the_manual_names_every_route(port):
    manual = (Path(__file__).parents[2] / "docs/console.md").read_text()
    paths = [path.removeprefix(API) for path in port.app.openapi()["paths"] if path.startswith(API)]
    assert [path for path in paths if f"{path}`" not in manual] == []
