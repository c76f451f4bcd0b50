"""The store: connections, transactions and locks. All that differs between the databases is here."""

import hashlib
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, cast

from sqlalchemy import Connection, Table, exc, func, select

from extproc.store import engines, migrations, tables
from extproc.store.errors import StoreError, StoreUnavailable, ValueRefused

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

#: What a failure is raised as. The first match counts.
_FAILURES: tuple[tuple[type[StoreError], tuple[type[Exception], ...]], ...] = (
    (
        StoreUnavailable,
        (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError, OSError),
    ),
    (ValueRefused, (exc.DataError, exc.IntegrityError, OverflowError)),
    (StoreError, (exc.DBAPIError,)),
    (ValueRefused, (exc.StatementError,)),
)


class Store:
    """Synchronous and thread-safe. It connects, and migrates, when it is first used."""

    def __init__(self, url: str | os.PathLike[str] | None = None) -> None:
        self._url = engines.parse(url)
        self.engine = engines.open_engine(self._url)
        self.is_sqlite = self.engine.name == "sqlite"
        #: Where the store is, with no credentials.
        self.location = engines.describe(self._url)
        self._migrated = False
        self._writer = threading.Lock()

    def __repr__(self) -> str:
        return f"Store({self.location!r})"

    def migrate(self) -> None:
        """Bring the tables up to date. Any number of processes may do so at once."""
        with self._connect() as connection:
            current = migrations.is_current(connection)
        if not current:
            with self._transaction() as connection:
                if not self.is_sqlite:
                    connection.exec_driver_sql("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '10min'")
                lock(connection, "migrations")
                migrations.upgrade(connection)
        self._migrated = True

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        if not self._migrated:
            self.migrate()
        with self._connect() as connection:
            yield connection

    @contextmanager
    def write(self, *locks: str) -> Iterator[Connection]:
        """One transaction. Those that name the same lock run one at a time, across every replica."""
        if not self._migrated:
            self.migrate()
        with self._transaction() as connection:
            lock(connection, *locks)
            yield connection

    def secret(self, name: str) -> str:
        """Return the random value kept under `name`, which the first caller makes."""
        find = select(tables.secrets.c.value).where(tables.secrets.c.name == name)
        with self.write() as connection:
            new = insert(connection.dialect.name, tables.secrets).values(name=name, value=secrets.token_urlsafe(32))
            connection.execute(new.on_conflict_do_nothing())
            return str(connection.scalar(find))

    def scrub(self) -> None:
        """Drop the copies of deleted rows that SQLite keeps in its log, unless a reader still needs them."""
        if self.is_sqlite:
            with self._turn(), self._connect() as connection:
                connection.exec_driver_sql("PRAGMA busy_timeout = 100")
                try:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {int(1000 * engines.WAIT_S)}")

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.StatementError, exc.TimeoutError, OSError, OverflowError) as error:
            kind = next(kind for kind, causes in _FAILURES if isinstance(error, causes))
            raise kind(f"The store {self.location} failed: {self._reason(error)}") from None

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._turn(), self._connect() as connection, connection.begin():
            if self.is_sqlite:
                # A transaction that reads first and asks for the write lock later fails rather than waits.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Queue this process's writers, which SQLite would leave to sleep and poll."""
        if not self.is_sqlite:
            yield
            return
        if not self._writer.acquire(timeout=engines.WAIT_S):
            raise StoreUnavailable(f"The store {self.location} is busy.")
        try:
            yield
        finally:
            self._writer.release()

    def _reason(self, error: Exception) -> str:
        # The lines after the first quote the statement and the row.
        reason = str(getattr(error, "orig", None) or error).partition("\n")[0]
        for password in (self._url.password, *self._url.normalized_query.get("password", ())):
            if password:
                reason = reason.replace(password, "***")
        return reason


def lock(connection: Connection, *names: str) -> None:
    """Hold the named locks until the transaction ends. SQLite has one writer, and needs none."""
    if names and connection.dialect.name == "postgresql":
        digests = (hashlib.sha256(name.encode("utf-8", "surrogatepass")).digest() for name in names)
        # Taken in one order, they can't deadlock.
        keys = sorted(int.from_bytes(digest[:8], signed=True) for digest in digests)
        connection.execute(select(*map(func.pg_advisory_xact_lock, keys)))


def insert(database: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can take ON CONFLICT. The other database's dialect is never loaded, which saves memory."""
    dialect = import_module(f"sqlalchemy.dialects.{database}")
    return cast("sqlite.Insert | postgresql.Insert", dialect.insert(table))
