"""Agents' policies saved through the API. Every version is kept, so any can be brought back."""

import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from extproc.store.database import Store
from extproc.store.tables import policies

_MAX_VERSION = 2**31 - 1


class SavedPolicy(NamedTuple):
    name: str
    version: int
    config: dict[str, Any]


class PolicyVersion(NamedTuple):
    name: str
    version: int
    #: None where this version is a deletion.
    config: dict[str, Any] | None
    author: str
    saved: float


class Conflict(Exception):
    """Someone else saved the policy after it was read."""


#: Every process asks a few times a second, so it is built once.
_REVISION = select(func.count()).select_from(policies)


def revision(store: Store) -> int:
    """A number that rises with every change to any policy."""
    with store.read() as connection:
        return connection.execute(_REVISION).scalar_one()


def latest(store: Store) -> dict[str, SavedPolicy]:
    other = policies.alias()
    newest = select(func.max(other.c.version)).where(other.c.name == policies.c.name).scalar_subquery()
    query = select(*policies.c["name", "version", "config"]).where(
        policies.c.version == newest, policies.c.config.is_not(None)
    )
    with store.read() as connection:
        return {row.name: SavedPolicy(*row) for row in connection.execute(query.order_by(policies.c.name))}


def history(store: Store, name: str, limit: int = 100) -> list[PolicyVersion]:
    """Newest first."""
    query = select(policies).where(policies.c.name == name).order_by(policies.c.version.desc()).limit(limit)
    with store.read() as connection:
        return [PolicyVersion(*row) for row in connection.execute(query)]


def find(store: Store, name: str, version: int) -> SavedPolicy | None:
    if not 0 < version <= _MAX_VERSION:
        return None
    query = select(policies.c.config).where(policies.c.name == name, policies.c.version == version)
    with store.read() as connection:
        config = connection.scalar(query)
    return None if config is None else SavedPolicy(name, version, config)


def save(
    store: Store, name: str, config: dict[str, Any], *, author: str = "", replaces: int | None = None
) -> SavedPolicy:
    """With `replaces`, raise Conflict unless that is the version in force; 0 stands for none."""
    with store.write("policies") as connection:
        last, in_force = _last(connection, name)
        if replaces is not None and replaces != (last if in_force else 0):
            raise Conflict(f"The policy has changed since it was read: it is now at version {last}.")
        _add(connection, name, last + 1, config, author)
    return SavedPolicy(name, last + 1, config)


def rollback(store: Store, name: str, version: int, *, author: str = "") -> SavedPolicy | None:
    """Save an old version as the newest. Return None if there is no such version."""
    old = find(store, name, version)
    return old and save(store, name, old.config, author=author)


def delete(store: Store, name: str, *, author: str = "") -> bool:
    with store.write("policies") as connection:
        last, in_force = _last(connection, name)
        if in_force:
            _add(connection, name, last + 1, None, author)
    return in_force


def _last(connection: Connection, name: str) -> tuple[int, bool]:
    query = select(policies.c.version, policies.c.config.is_not(None)).where(policies.c.name == name)
    row = connection.execute(query.order_by(policies.c.version.desc()).limit(1)).first()
    return (row[0], bool(row[1])) if row else (0, False)


def _add(connection: Connection, name: str, version: int, config: dict[str, Any] | None, author: str) -> None:
    connection.execute(
        policies.insert().values(name=name, version=version, config=config, author=author, saved=time.time())
    )
