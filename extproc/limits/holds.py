"""Text that waits for a person's approval: the only message text in the store, and only while it waits."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import select

from extproc.limits.listing import among, listed
from extproc.store import Store, StoreError
from extproc.store.tables import approvals

#: After its deadline, a decision stays this long for the worker that is waiting to read it.
_LINGER_S = 60


class Hold(NamedTuple):
    id: str
    agent: str | None
    user: str | None
    conversation: str | None
    request_id: str
    #: The tool whose arguments `text` is, or None for a message.
    tool: str | None
    text: str
    time: float
    deadline: float


class Answer(NamedTuple):
    approved: bool
    decided_by: str


def begin(store: Store, hold: Hold) -> None:
    with store.write() as connection:
        connection.execute(approvals.insert().values(**hold._asdict(), expires=hold.deadline + _LINGER_S))


def pending(store: Store, agents: Collection[str] | None = None, *, now: float | None = None) -> list[Hold]:
    """The one whose time runs out first comes first."""
    waiting = approvals.c.approved.is_(None), approvals.c.deadline > (now or time.time())
    return listed(store, Hold, approvals, *waiting, among(approvals.c.agent, agents), by=approvals.c.deadline)


def decide(
    store: Store,
    hold_id: str,
    approved: bool,
    agents: Collection[str] | None = None,
    *,
    by: str = "",
    now: float | None = None,
) -> bool:
    """Return False unless the hold is still waiting and belongs to one of `agents`."""
    chosen = approvals.update().filter_by(id=hold_id, approved=None)
    chosen = chosen.where(approvals.c.deadline > (now or time.time()), among(approvals.c.agent, agents))
    with store.write() as connection:
        decided = connection.execute(chosen.values(approved=approved, decided_by=by, text=None)).rowcount > 0
    if decided:
        _scrub(store)
    return decided


def is_decided(store: Store, hold_id: str) -> bool:
    with store.read() as connection:
        return connection.scalar(select(approvals.c.approved).filter_by(id=hold_id)) is not None


def end(store: Store, hold_id: str) -> Answer | None:
    """Delete the hold and return its answer. No one can decide it afterwards, so none is ever overlooked."""
    statement = approvals.delete().filter_by(id=hold_id).returning(approvals.c.approved, approvals.c.decided_by)
    with store.write() as connection:
        row = connection.execute(statement).first()
    if row and row.approved is not None:
        return Answer._make(row)
    _scrub(store)
    return None


def _scrub(store: Store) -> None:
    # The change is committed, and the caller must hear of that whatever happens here.
    with suppress(StoreError):
        store.scrub()
