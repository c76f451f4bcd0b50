"""Open breakers and today's budgets, for an operator; and `reset_guard`."""

import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select

from extproc.limits import feed
from extproc.limits.listing import among, listed
from extproc.limits.state import MODEL_CALLS, Member, agent_lock, conversation_lock
from extproc.store import Store
from extproc.store.tables import DAY_S, budgets, members


class Breaker(NamedTuple):
    agent: str
    conversation: str
    reason: str
    open_until: float


class Spending(NamedTuple):
    agent: str
    messages: int
    chars: int
    tokens: int


def open_breakers(store: Store, agents: Collection[str] | None = None, *, now: float | None = None) -> list[Breaker]:
    is_open = members.c.open_until > (now or time.time())
    return listed(store, Breaker, members, is_open, among(members.c.agent, agents), by=members.c.open_until.desc())


def spending(store: Store, agents: Collection[str] | None = None, *, now: float | None = None) -> list[Spending]:
    """Today's, the busiest agent first."""
    today = budgets.c.day == int((now or time.time()) // DAY_S)
    return listed(store, Spending, budgets, today, among(budgets.c.agent, agents), by=budgets.c.messages.desc())


def reset_guard(store: Store, agent: str, conversation: str | None = None, *, now: float | None = None) -> int:
    """Close the agent's breaker in one conversation, or in all, and return how many were open.

    What it last said there is forgotten. Budgets stay as they are.
    """
    now = now or time.time()
    if conversation is not None:
        keys = [conversation, conversation + MODEL_CALLS]
    else:
        query = select(members.c.conversation).where(members.c.agent == agent, members.c.reason != "")
        with store.read() as connection:
            keys = list(connection.scalars(query))
    return sum(_reset(store, agent, key, now) for key in keys)


def reset_conversation(store: Store, conversation: str, agents: Collection[str] | None = None) -> int:
    """`reset_guard` for each of `agents` whose breaker has opened there."""
    there = members.c.conversation.in_([conversation, conversation + MODEL_CALLS])
    query = select(members.c.agent).where(there, members.c.reason != "", among(members.c.agent, agents))
    with store.read() as connection:
        stopped = set(connection.scalars(query))
    return sum(reset_guard(store, agent, conversation) for agent in stopped)


def _reset(store: Store, agent: str, key: str, now: float) -> bool:
    conversation = key.removesuffix(MODEL_CALLS)
    with store.write(agent_lock(agent), conversation_lock(conversation)) as connection:
        member = Member.load(connection, now, agent=agent, conversation=key)
        was_open = member.open_until > now
        if member.expires:
            member.open_until, member.reason, member.recent = 0, "", []
            member.save(connection)
        if was_open:
            data = {"agent": agent, "conversation": conversation, "state": "active", "reason": "reset"}
            feed.publish(connection, feed.AGENT_STATE, data, now)
    return was_open
