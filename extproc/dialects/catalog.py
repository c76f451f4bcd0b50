"""Which dialect a request speaks."""

import posixpath
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from extproc.dialects.anthropic import Anthropic
from extproc.dialects.base import Dialect
from extproc.dialects.generic import Generic
from extproc.dialects.openai_chat import OpenAIChat

#: In the order in which their paths are tried.
DIALECTS: dict[str, type[Dialect]] = {dialect.name: dialect for dialect in (OpenAIChat, Anthropic, Generic)}

_PATHS = [(re.compile(rf"(?:{dialect.paths})\Z"), dialect) for dialect in DIALECTS.values() if dialect.paths]


def plain_path(target: str) -> str:
    """Return a request's path as a lenient server would route it."""
    return _plain(target.partition("?")[0])


@lru_cache(maxsize=256)
def _plain(path: str) -> str:
    return posixpath.normpath("/" + re.sub(r";[^/]*|#.*", "", unquote(path)).lstrip("/")).lower()


@lru_cache(maxsize=256)
def _by_path(path: str) -> type[Dialect] | None:
    return next((dialect for pattern, dialect in _PATHS if pattern.search(path)), None)


def by_request(path: str, headers: Mapping[str, str]) -> type[Dialect] | None:
    return _by_path(path) or next((each for each in DIALECTS.values() if each.claims_headers(headers)), None)


def by_body(body: Any) -> type[Dialect] | None:
    return next((each for each in DIALECTS.values() if each.claims_body(body)), None)
