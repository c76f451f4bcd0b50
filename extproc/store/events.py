"""The journal's rows: written in batches, read in pages, and summed from daily counts."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Executable, Table, false, func, or_, select, tuple_

from extproc.store.database import Store, insert
from extproc.store.tables import DAY_S, event_counts, events, writers

#: The total that each outcome counts toward.
TOTALS = {
    "blocked": "blocked",
    "retracted": "blocked",
    "redacted": "redacted",
    "flagged": "flagged",
    "not_evaluated": "not_evaluated",
    "halted": "halted",
}
_KIND = ("check", "stage", "outcome", "enforced")
#: Where a row stands in the journal: its time and its id.
_Key = tuple[float, int]


class Event(NamedTuple):
    """A row as anyone may read it: all but the sample."""

    id: int
    time: datetime
    request_id: str
    agent: str | None
    user: str | None
    conversation: str | None
    policy_version: str
    dialect: str
    stage: str
    check: str
    control: str
    action: str
    outcome: str
    enforced: bool
    categories: list[str]
    score: float | None
    match_count: int
    detail: str
    fingerprint: str | None


class Scope(NamedTuple):
    """The rows that a token may read: its subject's own, and those of the agents that it owns."""

    user: str | None = None
    agents: Collection[str] = ()


@dataclass(frozen=True, slots=True)
class Filter:
    """Each field that is not None narrows the rows."""

    scope: Scope | None = None
    agent: str | None = None
    user: str | None = None
    check: str | None = None
    stage: str | None = None
    outcome: str | tuple[str, ...] | None = None
    enforced: bool | None = None
    #: UTC days, today being the last.
    days: int | None = None


EVERYTHING = Filter()


class Tally(NamedTuple):
    check: str
    stage: str
    outcome: str
    enforced: bool
    total: int


class Summary(NamedTuple):
    totals: dict[str, int]
    #: Largest first.
    breakdown: list[Tally]
    #: Each day's totals, oldest first, with no day left out.
    series: dict[date, dict[str, int]]


def append(store: Store, writer: str, batch: int, rows: Sequence[dict[str, Any]]) -> None:
    """Write rows and count them.

    A writer's batch numbers rise, so a batch that is sent again after a lost reply is written once.
    """
    counts: Counter[tuple[Any, ...]] = Counter()
    for row in rows:
        kind = (int(row["time"] // DAY_S), *(row[name] for name in _KIND))
        counts["all", "", "", *kind] += 1
        if row["agent"]:
            counts["agent", "", row["agent"], *kind] += 1
        if row["user"]:
            counts["user", row["user"], row["agent"] or "", *kind] += 1
    # Replicas that update the counts in one order can't deadlock.
    added = [dict(zip(event_counts.c.keys(), (*key, n), strict=True)) for key, n in sorted(counts.items())]
    with store.write() as connection:
        advance, add_rows, add_counts = _appending(connection.dialect.name)
        if connection.scalar(advance, {"id": writer, "batch": batch, "expires": time.time() + 30 * DAY_S}) is not None:
            connection.execute(add_rows, rows)
            connection.execute(add_counts, added)


@cache
def _appending(database: str) -> tuple[Executable, ...]:
    """Building these statements costs more than running them."""
    mark, count = insert(database, writers), insert(database, event_counts)
    moved = {"batch": mark.excluded.batch, "expires": mark.excluded.expires}
    advance = mark.on_conflict_do_update(index_elements=["id"], set_=moved, where=writers.c.batch < mark.excluded.batch)
    summed = {"count": event_counts.c.count + count.excluded.count}
    add_counts = count.on_conflict_do_update(index_elements=event_counts.primary_key, set_=summed)
    return advance.returning(writers.c.id), events.insert(), add_counts


def page(store: Store, where: Filter = EVERYTHING, *, limit: int = 100, offset: int = 0) -> list[Event]:
    """Newest first."""
    with store.read() as connection:
        return _read(connection, _among(_keys(connection, where, offset + limit)[offset:]))


def scan(store: Store, where: Filter = EVERYTHING, *, step: int = 2000) -> Iterator[Event]:
    """Every matching row, newest first, in bounded memory and with no transaction left open."""
    older: list[ColumnElement[bool]] = []
    while True:
        with store.read() as connection:
            keys = _keys(connection, where, step, *older)
            found = _read(connection, _among(keys))
        yield from found
        if len(keys) < step:
            return
        older = [tuple_(events.c.time, events.c.id) < keys[-1]]


def find(store: Store, event_id: int, scope: Scope | None = None) -> Event | None:
    if not 0 < event_id < 2**63:
        return None
    visible = or_(false(), *(_all_of(events, part) for part in _parts(Filter(scope))))
    with store.read() as connection:
        return next(iter(_read(connection, events.c.id == event_id, visible)), None)


def summary(store: Store, where: Filter = EVERYTHING) -> Summary:
    days = where.days or 30
    first = _first_day(days)
    series = {day: dict.fromkeys(TOTALS.values(), 0) for day in range(first, first + days)}
    totals = dict.fromkeys(TOTALS.values(), 0)
    kinds: Counter[tuple[Any, ...]] = Counter()
    group = event_counts.c["day", *_KIND]
    query = select(*group, func.sum(event_counts.c.count).label("total")).group_by(*group)
    query = query.where(event_counts.c.day.between(first, first + days - 1), *_of_kind(event_counts, where))
    with store.read() as connection:
        for part in _parts(where):
            level = "user" if part.user else "all" if part.agents is None else "agent"
            chosen = [event_counts.c.level == level, _all_of(event_counts, part)]
            if level == "agent":
                chosen.append(event_counts.c.user == "")
            for row in connection.execute(query.where(*chosen)):
                kinds[row[1:-1]] += int(row.total)
                if name := TOTALS.get(row.outcome):
                    totals[name] += int(row.total)
                    series[row.day][name] += int(row.total)
    breakdown = [Tally._make((*kind, n)) for kind, n in sorted(kinds.items(), key=lambda x: (-x[1], x[0]))]
    return Summary(totals, breakdown, {_moment(day * DAY_S).date(): sums for day, sums in series.items()})


def agents_seen(store: Store, days: int = 30, limit: int = 200) -> list[str]:
    """The agents with the most rows, for a filter's choices."""
    counts = event_counts.c
    query = select(counts.agent).where(counts.level == "agent", counts.day >= _first_day(days))
    query = query.group_by(counts.agent).order_by(func.sum(counts.count).desc(), counts.agent).limit(limit)
    with store.read() as connection:
        return list(connection.scalars(query))


class _Part(NamedTuple):
    """Rows that one index finds in order. The parts of a filter never overlap."""

    user: str | None
    agents: Collection[str] | None
    other_than: Collection[str] = ()


def _parts(where: Filter) -> list[_Part]:
    # The counts use "" for no one, so that name must match nothing.
    if "" in (where.user, where.agent):
        return []
    named = None if where.agent is None else [where.agent]
    if where.scope is None:
        return [_Part(where.user, named)]
    owned = [agent for agent in where.scope.agents if agent and where.agent in (None, agent)]
    parts = [_Part(where.user, owned)] if owned else []
    if where.scope.user and where.user in (None, where.scope.user) and not (named and owned):
        parts.append(_Part(where.scope.user, named, owned))
    return parts


def _all_of(table: Table, part: _Part) -> ColumnElement[bool]:
    condition: ColumnElement[bool] = ~false()
    if part.user is not None:
        condition &= table.c.user == part.user
    if part.agents is not None:
        condition &= table.c.agent.in_(part.agents)
    if part.other_than:
        condition &= table.c.agent.is_(None) | table.c.agent.not_in(part.other_than)
    return condition


def _of_kind(table: Table, where: Filter) -> list[ColumnElement[bool]]:
    chosen = [(table.c[name], value) for name in _KIND if (value := getattr(where, name)) is not None]
    return [column.in_(value) if isinstance(value, tuple) else column == value for column, value in chosen]


def _keys(connection: Connection, where: Filter, limit: int, *more: ColumnElement[bool]) -> list[_Key]:
    """The newest matches, from the indexes alone."""
    query = select(events.c.time, events.c.id).where(*_of_kind(events, where), *more)
    if where.days is not None:
        query = query.where(events.c.time >= _first_day(where.days) * DAY_S)
    query = query.order_by(events.c.time.desc(), events.c.id.desc()).limit(min(limit, 2**62))
    parts = (connection.execute(query.where(_all_of(events, part))) for part in _parts(where))
    return sorted((tuple(row) for rows in parts for row in rows), reverse=True)[:limit]


def _among(keys: list[_Key]) -> ColumnElement[bool]:
    return events.c.id.in_([event_id for _, event_id in keys])


def _read(connection: Connection, *conditions: ColumnElement[bool]) -> list[Event]:
    query = select(*events.c[Event._fields]).where(*conditions)
    rows = connection.execute(query.order_by(events.c.time.desc(), events.c.id.desc()))
    return [Event(row.id, _moment(row.time), *row[2:]) for row in rows]


def _first_day(days: int) -> int:
    return max(0, int(time.time() // DAY_S) - days + 1)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
