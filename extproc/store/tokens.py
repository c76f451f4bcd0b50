"""Bearer tokens for the console and the API. Only a token's hash is kept."""

import hashlib
import secrets
import time
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Row, select

from extproc.store.database import Store
from extproc.store.tables import tokens


class Role(StrEnum):
    ADMIN = "admin"
    OWNER = "owner"
    USER = "user"


class Token(NamedTuple):
    id: str
    role: Role
    #: The owner's or the user's name.
    subject: str
    label: str
    created: float


_PUBLIC = select(*tokens.c[Token._fields])


def create(store: Store, role: Role | str, subject: str = "", label: str = "") -> tuple[Token, str]:
    """Return the token's record and its secret, which can't be had again."""
    token = Token(secrets.token_hex(6), Role(role), subject, label, time.time())
    if token.role is not Role.ADMIN and not subject:
        raise ValueError(f"A token with the role {token.role} needs a subject.")
    secret = "xpg_" + secrets.token_urlsafe(32)
    with store.write() as connection:
        connection.execute(tokens.insert().values(digest=_digest(secret), **token._asdict()))
    return token, secret


def look_up(store: Store, secret: str) -> Token | None:
    with store.read() as connection:
        row = connection.execute(_PUBLIC.where(tokens.c.digest == _digest(secret))).first()
    return None if row is None else _token(row)


def list_all(store: Store) -> list[Token]:
    with store.read() as connection:
        return [_token(row) for row in connection.execute(_PUBLIC.order_by(tokens.c.created))]


def revoke(store: Store, token_id: str) -> bool:
    with store.write() as connection:
        return connection.execute(tokens.delete().where(tokens.c.id == token_id)).rowcount > 0


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode("utf-8", "surrogatepass")).hexdigest()


def _token(row: Row[Any]) -> Token:
    return Token(row.id, Role(row.role), row.subject, row.label, row.created)
