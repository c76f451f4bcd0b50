"""Alembic migrations. Alembic itself, which costs a worker memory, is imported only when one is due."""

import threading
from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from extproc.store.errors import StoreError

VERSION_TABLE = "guardrails_schema"

_FOLDER = Path(__file__).parent
# Alembic keeps the running migration in module globals.
_running = threading.Lock()


def revisions() -> list[str]:
    """A migration's file is named for its revision: `0001_first_tables.py`."""
    return sorted(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))


def is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    found = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    known = revisions()
    if found is not None and found not in known:
        raise StoreError(
            f"The store was written by a newer release: its schema is {found}, and this release knows up to "
            f"{known[-1]}. Upgrade extproc-guardrails, or use another store."
        )
    return bool(found == known[-1])


def upgrade(connection: Connection) -> None:
    """Run inside the caller's transaction, under its lock."""
    if is_current(connection):
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    with _running:
        command.upgrade(config, "head")
