"""Work that must happen once, however many workers think of it."""

from sqlalchemy import Connection

from extproc.store.database import insert
from extproc.store.tables import claims


def claim(connection: Connection, key: str, now: float, for_s: float) -> bool:
    """Return True to the first caller with this key, and to no other until `for_s` has passed."""
    statement = insert(connection.dialect.name, claims).values(key=key, expires=now + for_s)
    taken = statement.on_conflict_do_update(
        index_elements=[claims.c.key], set_={"expires": now + for_s}, where=claims.c.expires <= now
    )
    return connection.scalar(taken.returning(claims.c.key)) is not None
