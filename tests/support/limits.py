"""A conversation before a real limiter, on a clock that the test moves."""

import itertools
import subprocess
from dataclasses import dataclass

from extproc.keyring import Keyring
from extproc.limits.limiter import Limiter
from extproc.limits.message import Message
from extproc.limits.settings import AgentLimits
from extproc.store import tables
from extproc.store.tables import DAY_S
from extproc.vocabulary import Caller, Webhook

KEYRING = Keyring("tests")
NOON = 20_000.5 * DAY_S
#: So that a test meets only the limit that it sets.
LOOSE = dict.fromkeys(("root_messages", "depth", "burst", "daily_messages", "daily_chars"), 10**12)


@dataclass
class Rules:
    limits: AgentLimits
    monitor_only: bool = False
    fail_open: bool = True
    block_message: str = "No."
    webhooks: tuple = (Webhook("http://127.0.0.1/unused"),)
    owner: str = "ops"


class Room:
    def __init__(self, store, **limits):
        self.now = NOON
        self.rules = Rules(AgentLimits(**LOOSE | limits))
        self.limiter = Limiter(store, KEYRING, lambda: self.now)
        self._texts = map("text {}".format, itertools.count())

    def message(self, caller, text=None, conversation="room", **fields):
        return Message(caller, next(self._texts) if text is None else text, conversation=conversation, **fields)

    def agent(self, text=None, name="a", **fields):
        return self.limiter.admit(self.message(Caller(name, label=name), text, **fields), self.rules)

    def person(self, text=None, name="kim", **fields):
        return self.limiter.admit(self.message(person(name), text, **fields), self.rules)


def person(name="kim"):
    return Caller("hash of a key", name, is_person=True)


def stopped_by(admission):
    return admission.refusal and admission.refusal.blocked_by


def dump(store):
    """Every row, and for SQLite every byte on disk as well."""
    with store.read() as connection:
        rows = repr([connection.execute(table.select()).all() for table in tables.metadata.sorted_tables])
    if not store.is_sqlite:
        return rows
    # Another process reads them: closing a file here would drop this one's locks on it.
    files = subprocess.run(["cat", store.location, store.location + "-wal"], capture_output=True, check=True)
    return rows + files.stdout.decode("latin-1")
