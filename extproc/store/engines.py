"""From what the operator wrote after `--store` to an engine on which nothing waits for ever."""

import logging
import os
import re
import sqlite3
import stat
import tempfile
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from extproc.store.errors import StoreError

log = logging.getLogger(__name__)

WAIT_S = 5
STATEMENT_TIMEOUT_S = 15

_FORMS = "Give a file's path, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE."
_CONNECTION_STRING = re.compile(r"(^|\s)(host|dbname|password)\s*=|^postgres(ql)?:", re.IGNORECASE)
_POSTGRES_DEFAULTS = {
    "application_name": "extproc",
    "client_encoding": "utf8",
    "connect_timeout": str(WAIT_S),
    # These end a connection whose peer has vanished, which no setting on the server can do.
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_POOL: dict[str, Any] = {"pool_size": 8, "max_overflow": 8, "pool_timeout": WAIT_S, "hide_parameters": True}


def default_path() -> Path:
    """In the user's state folder. One who can't have that, as in many containers, gets a temporary folder."""
    chosen = os.environ.get("XDG_STATE_HOME")
    path = Path(os.path.expanduser(chosen or "~/.local/state"), "extproc", "store.db")
    if chosen or os.path.exists(path) or (path.is_absolute() and _can_be_made(path)):
        return path
    folder = Path(tempfile.gettempdir(), f"extproc-state-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    # Anyone can make a folder of this name first, and the store holds the admin token.
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode != stat.S_IFDIR | 0o700 | (found.st_mode & stat.S_ISGID):
        raise StoreError(f"There is no writable home folder, and {folder} is not private. Name a store with --store.")
    log.warning("There is no writable home folder, so the store is in %s. Name a lasting one with --store.", folder)
    return folder / path.name


def _can_be_made(path: Path) -> bool:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(path.parent, os.W_OK)


def parse(written: str | os.PathLike[str] | None) -> URL:
    """Errors never quote what was written, which may hold a password."""
    text = os.fspath(written or "").strip() or str(default_path())
    if "://" not in text:
        if _CONNECTION_STRING.search(text):
            raise StoreError(f"The store is neither a path nor a URL. {_FORMS}")
        return _file(text)
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        raise StoreError(f"The store's URL can't be read. {_FORMS}") from None
    family = url.drivername.lower().partition("+")[0]
    if family == "sqlite":
        return _file(url.database or ":memory:")
    if family not in ("postgres", "postgresql"):
        raise StoreError(f"The store must be SQLite or PostgreSQL. {_FORMS}")
    if "@" in f"{url.host}{url.database}":
        raise StoreError("The store's URL has a second @. In a password, write it as %40.")
    return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})


def describe(url: URL) -> str:
    if url.drivername == "sqlite":
        return str(url.database)
    return URL.create("postgresql", host=url.host, port=url.port, database=url.database).render_as_string()


def open_engine(url: URL) -> Engine:
    if url.drivername == "sqlite":
        engine = create_engine(url, connect_args={"timeout": WAIT_S, "isolation_level": None}, **_POOL)
        event.listen(engine, "do_connect", lambda *_: _create_private(Path(str(url.database))))
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    # Prepared statements would not survive a pooler such as PgBouncer.
    engine = create_engine(url, connect_args={"prepare_threshold": None}, pool_pre_ping=True, **_POOL)
    event.listen(engine, "connect", _prepare_postgres)
    return engine


def _file(path: str) -> URL:
    if path == ":memory:":
        raise StoreError(f"Workers can't share a store in memory. {_FORMS}")
    file = Path(os.path.expanduser(path)).absolute()
    if os.path.isdir(file):
        raise StoreError(f"The store {file} is a folder. Name a file, such as {file / 'store.db'}.")
    return URL.create("sqlite", database=str(file))


def _create_private(path: Path) -> None:
    """The file holds the stand-ins' key. SQLite gives its side files the same mode."""
    # Closing any descriptor of a file drops the process's locks on it, so an existing one is never opened.
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    deadline = time.monotonic() + WAIT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # Two processes that convert a new file together are not queued by the busy timeout.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = NORMAL")
    # A held message or a purged sample must not linger in a free page.
    connection.execute("PRAGMA secure_delete = ON")


def _prepare_postgres(connection: Any, _record: object) -> None:
    connection.execute(
        f"SET statement_timeout = '{STATEMENT_TIMEOUT_S}s'; SET lock_timeout = '{WAIT_S}s';"
        f"SET idle_in_transaction_session_timeout = '{STATEMENT_TIMEOUT_S}s'; SET jit = off;"
        # Statements that follow a lock must see what its last holder wrote.
        "SET default_transaction_isolation = 'read committed'"
    )
    connection.commit()
