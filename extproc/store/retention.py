"""Deletes what has outlived its use, in steps short enough that no other writer waits long."""

import time
from collections.abc import Iterator

from sqlalchemy import ColumnElement, Table, bindparam, select

from extproc.store import tables
from extproc.store.database import Store
from extproc.store.tables import DAY_S

_STEP = 250


def purge(store: Store, retention_days: int, now: float | None = None) -> Iterator[int]:
    """Yield the number of rows that each step deleted. The caller does its other work in between."""
    now = time.time() if now is None else now
    # Whole days go, so that the counts agree with the rows.
    first_day = max(0, int(now // DAY_S) - retention_days)
    yield from _delete(store, tables.events, tables.events.c.time < first_day * DAY_S)
    yield from _delete(store, tables.event_counts, tables.event_counts.c.day < first_day)
    for table in tables.metadata.sorted_tables:
        if "expires" in table.c:
            yield from _delete(store, table, table.c.expires <= now)


def _delete(store: Store, table: Table, old: ColumnElement[bool]) -> Iterator[int]:
    key = table.primary_key.columns
    # `old` is asked again of each row, in case another transaction has just renewed it.
    delete = table.delete().where(old, *(column == bindparam(column.name) for column in key))
    while True:
        # The search can be long, so it is made before the write lock is taken.
        with store.read() as connection:
            keys = [row._asdict() for row in connection.execute(select(*key).where(old).limit(_STEP))]
        if keys:
            with store.write() as connection:
                connection.execute(delete, keys)
            yield len(keys)
        if len(keys) < _STEP:
            return
