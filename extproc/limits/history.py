"""What is known of earlier messages: their ids, senders, depths and marks. Never their text."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from extproc.limits.message import Ticket
from extproc.store.database import insert
from extproc.store.tables import marks, messages

#: The mark of a removed message. Every other mark is a flag.
REMOVED = "(removed)"

_DEPTH = select(func.max(messages.c.depth)).where(
    messages.c.conversation == bindparam("conversation"), messages.c.id == bindparam("id")
)
_MARKS = select(marks.c.mark).where(marks.c.id == bindparam("id")).distinct()
_REMOVED = select(marks.c.id).where(
    marks.c.id == bindparam("id"), marks.c.mark == REMOVED, marks.c.conversation == bindparam("conversation")
)
_ADD = messages.insert()


def add(connection: Connection, ticket: Ticket, expires: float) -> None:
    if ticket.message.id:
        connection.execute(_ADD, _key(ticket) | {"sender": ticket.message.sender, "expires": expires})


def take_back(connection: Connection, ticket: Ticket) -> None:
    if ticket.message.id:
        connection.execute(messages.delete().filter_by(**_key(ticket)))


def depth_of(connection: Connection, conversation: str, message_id: str) -> int | None:
    """Where an id was used twice, the deeper use counts."""
    depth: int | None = connection.scalar(_DEPTH, {"conversation": conversation, "id": message_id})
    return depth


def senders_of(connection: Connection, conversation: str, message_id: str) -> list[str]:
    """More than one if the id was reused, the first to use it coming first."""
    query = select(messages.c.sender).filter_by(conversation=conversation, id=message_id)
    return list(connection.scalars(query.group_by(messages.c.sender).order_by(func.min(messages.c.expires))))


def wrote_in(connection: Connection, conversation: str, senders: Collection[str]) -> bool:
    query = select(messages.c.id).filter_by(conversation=conversation).where(messages.c.sender.in_(senders))
    return connection.scalar(query.limit(1)) is not None


def marks_of(connection: Connection, message_id: str) -> set[str]:
    """From every conversation: a clean message given the same id elsewhere must not hide them."""
    return set(connection.scalars(_MARKS, {"id": message_id}))


def is_removed(connection: Connection, conversation: str, message_id: str) -> bool:
    return connection.scalar(_REMOVED, {"conversation": conversation, "id": message_id}) is not None


def mark(connection: Connection, conversation: str, message_id: str, names: Iterable[str], expires: float) -> None:
    rows = [{"id": message_id, "mark": name, "conversation": conversation, "expires": expires} for name in names]
    if rows:
        add = insert(connection.dialect.name, marks)
        renew = {"expires": add.excluded.expires}
        connection.execute(add.on_conflict_do_update(index_elements=marks.primary_key, set_=renew), rows)


def _key(ticket: Ticket) -> dict[str, Any]:
    message = ticket.message
    return {"conversation": message.place, "id": message.id, "depth": ticket.depth, "ticket": ticket.id}
