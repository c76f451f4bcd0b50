"""What a moderator can do: hear a report, silence a member, remove a message."""

import secrets
import time
from collections.abc import Collection
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from extproc.limits import feed, history
from extproc.limits.listing import among, listed
from extproc.limits.state import MEMORY_S, conversation_lock
from extproc.store import Store, tables
from extproc.store.columns import Name
from extproc.store.database import insert
from extproc.store.tables import DAY_S
from extproc.vocabulary import Notice, Webhook

MAX_SILENCE_S = 365 * DAY_S
MAX_REASON_CHARS = 500
#: A silence in this conversation holds in all of them.
EVERYWHERE = ""

_REMOVED_FOR_S = 100 * 365 * DAY_S
_SILENCED_UNTIL = select(func.max(tables.silences.c.expires)).where(
    tables.silences.c.member == bindparam("member"),
    tables.silences.c.conversation.in_([EVERYWHERE, bindparam("conversation", type_=Name)]),
)


class Silence(NamedTuple):
    member: str
    conversation: str
    by: str
    expires: float


class MessageReport(NamedTuple):
    id: str
    conversation: str
    message_id: str
    #: None if the message did not pass through the sidecar.
    sender: str | None
    reporter: str
    reason: str
    time: float
    resolution: str | None
    resolved_by: str | None


def silence(
    store: Store,
    member: str,
    conversation: str | None,
    seconds: float,
    *,
    by: str = "",
    now: float | None = None,
) -> Silence:
    """Silence a person or an agent in one conversation, or with None in all, in place of any earlier time."""
    if not 0 < seconds <= MAX_SILENCE_S:
        raise ValueError(f"A silence lasts more than 0 seconds and at most {MAX_SILENCE_S}.")
    record = Silence(member, conversation or EVERYWHERE, by, (now or time.time()) + seconds)
    with store.write() as connection:
        add = insert(connection.dialect.name, tables.silences).values(record._asdict())
        renew = {"by": add.excluded.by, "expires": add.excluded.expires}
        connection.execute(add.on_conflict_do_update(index_elements=tables.silences.primary_key, set_=renew))
    return record


def unsilence(store: Store, member: str, conversation: str | None) -> bool:
    statement = tables.silences.delete().filter_by(member=member, conversation=conversation or EVERYWHERE)
    with store.write() as connection:
        return connection.execute(statement).rowcount > 0


def silences(store: Store, members: Collection[str] | None = None, *, now: float | None = None) -> list[Silence]:
    table = tables.silences
    in_force = table.c.expires > (now or time.time())
    return listed(store, Silence, table, in_force, among(table.c.member, members), by=table.c.expires)


def silenced_until(connection: Connection, member: str, conversation: str) -> float:
    return connection.scalar(_SILENCED_UNTIL, {"member": member, "conversation": conversation}) or 0


def senders(store: Store, conversation: str, message_id: str) -> list[str]:
    """Who sent a message with this id: no one if it is unknown, and several if the id was reused."""
    with store.read() as connection:
        return history.senders_of(connection, conversation, message_id)


def report(
    store: Store,
    conversation: str,
    message_id: str,
    reporter: str,
    reason: str = "",
    *,
    now: float | None = None,
) -> MessageReport:
    """Reporting a message again returns the reporter's first report."""
    if len(reason) > MAX_REASON_CHARS:
        raise ValueError(f"A report's reason is at most {MAX_REASON_CHARS} characters.")
    now = now or time.time()
    key = {"conversation": conversation, "message_id": message_id, "reporter": reporter}
    with store.write(conversation_lock(conversation)) as connection:
        sender = next(iter(history.senders_of(connection, conversation, message_id)), None)
        row = {"id": secrets.token_hex(8), "sender": sender, "reason": reason, "time": now, **key}
        add = insert(connection.dialect.name, tables.reports).values(**row, expires=now + MEMORY_S)
        connection.execute(add.on_conflict_do_nothing())
        stored = connection.execute(select(*tables.reports.c[MessageReport._fields]).filter_by(**key))
        return MessageReport._make(stored.one())


def reports(
    store: Store,
    senders: Collection[str] | None = None,
    *,
    reporter: str | None = None,
    only_open: bool = True,
) -> list[MessageReport]:
    """Newest first."""
    table = tables.reports
    chosen = [
        among(table.c.sender, senders),
        among(table.c.reporter, None if reporter is None else [reporter]),
    ]
    if only_open:
        chosen.append(table.c.resolution.is_(None))
    return listed(store, MessageReport, table, *chosen, by=table.c.time.desc())


def dismiss(store: Store, report_id: str, senders: Collection[str] | None = None, *, by: str = "") -> bool:
    """Return False unless the report is open and is about one of `senders`."""
    with store.write() as connection:
        return _resolve(connection, "dismissed", by, senders, id=report_id) > 0


def remove(
    store: Store,
    conversation: str,
    message_id: str,
    *,
    by: str = "",
    webhooks: tuple[Webhook, ...] = (),
    now: float | None = None,
) -> Notice | None:
    """Return the notice that tells the backend, or None if the message had been removed already."""
    now = now or time.time()
    with store.write(conversation_lock(conversation)) as connection:
        _resolve(connection, "removed", by, None, conversation=conversation, message_id=message_id)
        if history.is_removed(connection, conversation, message_id):
            return None
        history.mark(connection, conversation, message_id, [history.REMOVED], now + _REMOVED_FOR_S)
        sender = next(iter(history.senders_of(connection, conversation, message_id)), None)
        data = {"agent": sender, "conversation": conversation, "id": message_id, "by": by}
        return feed.publish(connection, feed.MESSAGE_REMOVED, data, now, webhooks)


def _resolve(
    connection: Connection,
    resolution: Literal["dismissed", "removed"],
    by: str,
    senders: Collection[str] | None,
    **which: str,
) -> int:
    chosen = tables.reports.update().filter_by(resolution=None, **which).where(among(tables.reports.c.sender, senders))
    return connection.execute(chosen.values(resolution=resolution, resolved_by=by)).rowcount
