"""A conversation's event stream: `agent.state` and `message.removed`."""

import secrets
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from extproc.limits import history
from extproc.limits.listing import among, listed
from extproc.limits.state import MEMORY_S
from extproc.store import Store
from extproc.store.tables import conversation_events as events
from extproc.vocabulary import Notice, Webhook

AGENT_STATE = "agent.state"
MESSAGE_REMOVED = "message.removed"


class Event(NamedTuple):
    id: int
    conversation: str
    agent: str | None
    type: str
    data: dict[str, Any]
    time: float


def publish(
    connection: Connection, kind: str, data: dict[str, Any], now: float, webhooks: tuple[Webhook, ...] = ()
) -> Notice:
    """The caller holds the conversation's lock, so its events commit in the order of their ids."""
    row = {"conversation": data["conversation"], "agent": data["agent"], "type": kind, "data": data}
    connection.execute(events.insert().values(**row, time=now, expires=now + MEMORY_S))
    # Only one transaction ever raises this event, so it needs no key to be merged by.
    return Notice(kind, secrets.token_hex(16), data, webhooks)


def after(store: Store, conversation: str, event_id: int = 0, limit: int = 100) -> list[Event]:
    """Oldest first."""
    later = events.c.id > min(max(0, event_id), 2**63 - 1)
    return listed(store, Event, events, events.c.conversation == conversation, later, by=events.c.id, limit=limit)


def last_id(store: Store, conversation: str) -> int:
    with store.read() as connection:
        return connection.scalar(select(func.max(events.c.id)).where(events.c.conversation == conversation)) or 0


def recent(store: Store, agents: Collection[str] | None = None, limit: int = 100) -> list[Event]:
    """From every conversation, newest first."""
    return listed(store, Event, events, among(events.c.agent, agents), by=events.c.id.desc(), limit=limit)


def takes_part(store: Store, conversation: str, names: Collection[str]) -> bool:
    """Whether any of these people or agents has sent a message with an id there, or is named by an event."""
    named = select(events.c.id).where(events.c.conversation == conversation, events.c.agent.in_(names))
    with store.read() as connection:
        return bool(connection.scalar(named.limit(1))) or history.wrote_in(connection, conversation, names)
