"""The admin port in this process, with a real store, policy and journal."""

import json
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from fastapi.testclient import TestClient

from extproc.console.app import create_app
from extproc.journal import Journal
from extproc.keyring import Keyring
from extproc.limits import holds
from extproc.limits.limiter import Limiter
from extproc.limits.message import Message
from extproc.policy import LivePolicy
from extproc.settings import Settings
from extproc.store import tokens
from extproc.vocabulary import Action, Caller, Decision, Outcome, Report, Stage
from tests.support.stack import eventually

ADMIN = "the-admin-token"
API = "/api/guardrails/"


class AdminPort:
    def __init__(self, store, folder, policy=None, **settings):
        self.store = store
        self.file = folder / "policy.json"
        self.file.write_text(json.dumps(policy or {}))
        self.settings = Settings(**{"admin_token": ADMIN, **settings})
        self.keyring = Keyring("a key for tests")
        self.policy = LivePolicy(self.file, self.settings, store)
        self.ready = True
        self.app = create_app(
            store=store,
            policy=self.policy,
            settings=self.settings,
            keyring=self.keyring,
            ready=lambda: self.ready,
        )
        self.admin = self.client(ADMIN)

    def client(self, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return TestClient(self.app, base_url=f"http://testserver{API}", headers=headers)

    def token(self, role, subject):
        return tokens.create(self.store, role, subject)[1]

    def client_of(self, role, subject):
        return self.client(self.token(role, subject))

    def save(self, name, config):
        reply = self.admin.put(f"agents/{name}", json=config)
        assert reply.status_code == 200, reply.text

    def record(self, *reports):
        journal = Journal(self.store, self.settings)
        journal.start()
        for each in reports:
            journal.record(each)
        journal.close()

    @contextmanager
    def serving(self):
        """Yield the URL of a real server, for a browser or a stream."""
        server = uvicorn.Server(uvicorn.Config(self.app, log_config=None, timeout_graceful_shutdown=1))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            eventually(lambda: server.started)
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()


def report(agent="bot", user=None, check="pii", outcome="redacted", stage="input", enforced=True, **more):
    more = {"categories": ("EMAIL",), "match_count": 1, **more}
    control = more.pop("control", f"{check}-{stage}")
    decision = Decision(Stage(stage), check, control, Action.REDACT, Outcome(outcome), enforced, **more)
    return Report("request-1", "openai_chat", Outcome(outcome), Caller(agent, user, "room"), "v1", [decision])


def say(port, agent, text, conversation="room", **fields):
    policy = port.policy.current
    message = Message(Caller(agent, label=agent), text, conversation=conversation, **fields)
    return Limiter(port.store, port.keyring).admit(message, policy.agents.get(agent, policy.default))


def trip(port, agent, conversation="room"):
    """Open the agent's breaker."""
    assert [say(port, agent, "again", conversation) for _ in range(3)][-1].refusal


def hold(port, hold_id, agent, text, tool=None):
    now = time.time()
    holds.begin(port.store, holds.Hold(hold_id, agent, None, "room", "request-1", tool, text, now, now + 120))
