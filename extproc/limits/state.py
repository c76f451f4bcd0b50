"""What the limits remember, and how it is read and written. A row is only touched under its lock."""

from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Self, TypedDict

from sqlalchemy import Connection, Select, Table, Update, bindparam, select

from extproc.limits.settings import AgentLimits
from extproc.store import tables
from extproc.store.columns import storable_name
from extproc.store.tables import DAY_S

#: How long a conversation, a message and its flags are remembered.
MEMORY_S = 30 * DAY_S
#: The same for a conversation whose start can't be seen: a run of model calls, or messages in none.
SHORT_MEMORY_S = 1800

#: Model calls keep their state under the conversation's name plus this. If they shared it with messages,
#: an agent could renew its root there by calling a model.
MODEL_CALLS = " (model calls)"

#: Messages still on their way to the backend may be taken back, so a little more than is needed is kept.
_SPARE = 16


def agent_lock(agent: str) -> str:
    """Guards the agent's budgets and its place in every conversation."""
    return f"agent:{storable_name(agent)}"


def conversation_lock(conversation: str) -> str:
    return f"conversation:{storable_name(conversation)}"


@dataclass(kw_only=True)
class _Row:
    """The fields are the table's columns."""

    table: ClassVar[Table]
    expires: float = 0

    @classmethod
    def load(cls, connection: Connection, now: float, **key: Any) -> Self:
        """A row that is missing or has expired starts afresh."""
        row = connection.execute(_statements(cls.table)[0], _bound(cls.table, key)).first()
        return cls(**row._asdict()) if row and row.expires > now else cls(**key)

    def save(self, connection: Connection, keep_until: float = 0) -> None:
        self.expires = max(self.expires, keep_until)
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        changes = {name: value for name, value in values.items() if name not in self.table.primary_key.c}
        if not connection.execute(_statements(self.table)[1], changes | _bound(self.table, values)).rowcount:
            connection.execute(self.table.insert(), values)


@cache
def _statements(table: Table) -> tuple[Select[Any], Update]:
    key = [column == bindparam(f"key_{column.name}") for column in table.primary_key]
    return select(table).where(*key), table.update().where(*key)


def _bound(table: Table, values: dict[str, Any]) -> dict[str, Any]:
    return {f"key_{column.name}": values[column.name] for column in table.primary_key}


class Root(TypedDict):
    key: str
    spent: int
    #: Its `agent.state` has been sent.
    stopped: bool
    #: The backend rejected the person's message, so what was spent here counts under the root before.
    void: bool


@dataclass(kw_only=True)
class Conversation(_Row):
    table = tables.conversations
    conversation: str
    has_agents: bool = False
    #: Oldest first.
    roots: list[Root] = field(default_factory=list)
    #: Of the latest message.
    depth: int = 0

    def begin_root(self, key: str) -> None:
        """Make `key` the root. A model call may come back to one that it left, and finds it as it was."""
        root = self._find(key) or Root(key=key, spent=0, stopped=False, void=False)
        self.roots = [*[other for other in self.roots if other is not root][-_SPARE:], root]

    def current_root(self) -> tuple[Root, int]:
        """Return the root and how many messages are under it. Before any person speaks, it is the start."""
        spent = 0
        for root in reversed(self.roots):
            spent += root["spent"]
            if not root["void"]:
                return root, spent
        self.roots.insert(0, Root(key="", spent=0, stopped=False, void=False))
        return self.roots[0], spent

    def spend(self) -> str:
        self.roots[-1]["spent"] += 1
        return self.roots[-1]["key"]

    def give_back(self, key: str) -> None:
        if root := self._find(key):
            root["spent"] = max(0, root["spent"] - 1)

    def void(self, key: str) -> None:
        if root := self._find(key):
            root["void"] = True
            if not root["spent"]:
                self.roots.remove(root)

    def _find(self, key: str) -> Root | None:
        return next((root for root in self.roots if root["key"] == key), None)


@dataclass(kw_only=True)
class Member(_Row):
    table = tables.members
    agent: str
    conversation: str
    #: How much of the burst was in use at `drawn_at`.
    drawn: float = 0
    drawn_at: float = 0
    #: The ticket and the keyed hash of each of its last messages, oldest first.
    recent: list[list[str]] = field(default_factory=list)
    open_until: float = 0
    reason: str = ""

    def wait_s(self, limits: AgentLimits, now: float) -> float:
        """How long until the rate allows another message."""
        # To the millisecond: whoever waits exactly as long as they were told is not refused by rounding.
        return max(0, round((self._drawn(limits, now) + 1 - limits.burst) / limits.per_second, 3))

    def draw(self, limits: AgentLimits, now: float) -> None:
        if not self.wait_s(limits, now):
            self.drawn, self.drawn_at = self._drawn(limits, now) + 1, max(now, self.drawn_at)

    def times_said(self, digest: str, limits: AgentLimits, ticket: str) -> int:
        """Count `digest` in the window that ends with the message of `ticket`, that message included."""
        earlier = [said for sent, said in self.recent if sent != ticket]
        return earlier[max(0, len(earlier) - limits.repeat_window + 1) :].count(digest) + 1

    def remember(self, digest: str, limits: AgentLimits, ticket: str) -> None:
        self.forget(ticket)
        self.recent = [*self.recent[-(limits.repeat_window + _SPARE) :], [ticket, digest]]

    def forget(self, ticket: str) -> None:
        self.recent = [entry for entry in self.recent if entry[0] != ticket]

    def _drawn(self, limits: AgentLimits, now: float) -> float:
        # Another replica's clock may be a little ahead of ours.
        return max(0, min(self.drawn, limits.burst) - max(0, now - self.drawn_at) * limits.per_second)


@dataclass(kw_only=True)
class Budget(_Row):
    table = tables.budgets
    day: int
    agent: str
    messages: int = 0
    chars: int = 0
    tokens: int = 0

    def add(self, connection: Connection, *, messages: int = 0, chars: int = 0, tokens: int = 0) -> None:
        self.messages = max(0, self.messages + messages)
        self.chars = max(0, self.chars + chars)
        # The figure is the provider's, and must fit the column whatever it is.
        self.tokens = min(self.tokens + max(0, tokens), 2**62)
        self.save(connection, (self.day + 2) * DAY_S)
