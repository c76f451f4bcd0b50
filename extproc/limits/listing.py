"""Lists of rows as named tuples, narrowed to what the reader may see."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, select, true

from extproc.store import Store


def among(column: ColumnElement[Any], names: Collection[str] | None) -> ColumnElement[bool]:
    """None stands for everyone, and an empty collection for no one."""
    return true() if names is None else column.in_(names)


def listed[Record: NamedTuple](
    store: Store,
    record: type[Record],
    table: Table,
    *conditions: ColumnElement[bool],
    by: ColumnElement[Any],
    limit: int = 500,
) -> list[Record]:
    query = select(*table.c[record._fields]).where(*conditions).order_by(by).limit(limit)
    with store.read() as connection:
        return [record._make(row) for row in connection.execute(query)]
