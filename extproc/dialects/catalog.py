"""Which dialect a request speaks."""

import pkgutil
import posixpath
import re
from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from typing import Any
from urllib.parse import unquote

from extproc import dialects
from extproc.dialects.base import Dialect

#: Every class in this package that names a dialect, so that a new API is one file.
DIALECTS: dict[str, type[Dialect]] = {
    member.name: member
    for module in pkgutil.iter_modules(dialects.__path__, f"{dialects.__name__}.")
    for member in vars(import_module(module.name)).values()
    if module.name != __name__ and isinstance(member, type) and issubclass(member, Dialect) and "name" in vars(member)
}

_PATHS = [(re.compile(rf"(?:{dialect.paths})\Z"), dialect) for dialect in DIALECTS.values() if dialect.paths]


def plain_path(target: str) -> str:
    """Return a request's path as a lenient server would route it."""
    return _plain(target.partition("?")[0])


@lru_cache(maxsize=256)
def _plain(path: str) -> str:
    return posixpath.normpath("/" + re.sub(r";[^/]*|#.*", "", unquote(path)).lstrip("/")).lower()


@lru_cache(maxsize=256)
def _by_path(path: str) -> type[Dialect] | None:
    """The dialect that knows the most of the path wins: `/chat/completions` over `/completions`."""
    matches = [(match.start(), dialect) for pattern, dialect in _PATHS if (match := pattern.search(path))]
    return min(matches, key=lambda match: match[0])[1] if matches else None


def by_request(path: str, headers: Mapping[str, str]) -> type[Dialect] | None:
    return _by_path(path) or next((each for each in DIALECTS.values() if each.claims_headers(headers)), None)


def by_body(body: Any) -> type[Dialect] | None:
    return next((each for each in DIALECTS.values() if each.claims_body(body)), None)
