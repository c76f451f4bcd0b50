"""Column types that take any string. PostgreSQL refuses NUL, and both drivers refuse lone surrogates."""

import hashlib
import json
import re
from typing import Any

from sqlalchemy import BigInteger, Dialect, Integer, Text, TypeDecorator

#: Three names in one index stay under PostgreSQL's limit of 2,704 bytes an entry.
MAX_NAME = 200

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")

#: SQLite numbers rows by itself only for a key declared as INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


def storable_name(value: str) -> str:
    """Names that differ stay different, so that one user never gets another's rows or budget."""
    if len(value) <= MAX_NAME and not _UNSTORABLE.search(value):
        return value
    digest = hashlib.sha256(value.encode("utf-8", "surrogatepass")).hexdigest()[:32]
    return _UNSTORABLE.sub("\ufffd", value[: MAX_NAME - 33]) + "~" + digest


class Name(TypeDecorator[str]):
    """An identifier, which a client may have chosen."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable_name(str(value))


class Prose(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _UNSTORABLE.sub("\ufffd", value)


class Json(TypeDecorator[Any]):
    """Kept as ASCII text, so that every value, and the order of keys, comes back as it went in."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)
